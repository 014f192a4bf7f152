#include "cluster/owner.hpp"
#include "cluster/primaries.hpp"
#include "forms/locking/transaction.hpp"
#include "resp/framer.hpp"
#include "session/scripts/libraries.hpp"
#include "session/scripts/runs.hpp"
#include "session/scripts/texts.hpp"
#include "session/worker.hpp"

namespace keyfan::server::scripts {
namespace {

using cluster::Command;

class BareRun {
 public:
  BareRun(Worker& worker, Call call) : worker_(worker), sender_(worker.router()), call_(call) {}

  Reply to_end(bool turned_back) {
    // With no key there is no slot to wait for, nor a redirect to follow.
    if (call_.keys.empty()) {
      const auto nodes = co_await cluster::known_primaries(sender_);
      node_ = nodes.front();
    }
    Reply steps = is_function(call_) ? function(turned_back) : script();
    resp::Frame reply = co_await std::move(steps);
    const bool found = may_have_run_ && reply != no_function && !lacks_script(reply);
    if (!node_)
      worker_.engine().local<Proven>().set(sender_.topology(), call_.words[1], cluster::slot_of(call_.key()),
                                           found);
    if (!may_have_run_) co_return std::move(reply);
    const std::span<const Call> one{&call_, 1};
    co_return co_await worker_.engine().complete(one, std::move(reply));
  }

 private:
  template <class... Word>
  [[nodiscard]] Command aimed(const Word&... words) const {
    Command command =
        node_ ? Command::on_node(*node_, words...) : Command{cluster::slot_of(call_.key()), words...};
    return std::move(command.speaking(call_.protocol));
  }

  Reply transact(const std::vector<Command>& commands) {
    Command transaction = aimed("EXEC");
    transaction.after(aimed("MULTI"));
    for (const Command& command : commands) transaction.after(command);
    return cluster::frame(sender_, std::move(transaction));
  }

  Reply transact_guarded(std::vector<Command> commands) {
    locking::Transaction transaction{
        .calls = {&call_, 1}, .protocol = call_.protocol, .requests = std::move(commands)};
    auto reply = co_await io::attempt(locking::run(worker_.engine(), std::move(transaction)));
    co_return reply ? std::move(*reply) : resp::error(reply.failure.message);
  }

  /// The script's reply. If there is a `first` command, it runs just before, and its reply is kept.
  Reply send(Command script, std::optional<Command> first = std::nullopt) {
    std::vector<Command> commands;
    if (first) commands.push_back(*first);
    commands.push_back(script);
    const bool guarded = hiding_rule(call_, *worker_.engine().rules()) != nullptr;
    Reply sending = guarded ? transact_guarded(std::move(commands)) : transact(commands);
    resp::Frame reply = co_await std::move(sending);
    if (resp::fault_of(reply).is_full() && !guarded) {
      may_have_run_ = true;
      co_return co_await cluster::frame(sender_, std::move(script));
    }
    may_have_run_ = !resp::is_error(reply) || !resp::fault_of(reply).did_not_run();
    if (resp::is_error(reply)) co_return std::move(reply);
    const auto replies = resp::elements(reply);
    if (first) first_reply_ = replies[replies.size() - 2];
    co_return resp::Frame{replies.back()};
  }

  Reply script() {
    if (!is_by_digest(call_)) co_return co_await send(aimed(call_.words));
    resp::Frame reply = co_await send(aimed(call_.words), aimed("SCRIPT", "EXISTS", call_.words[1]));
    if (first_reply_ != "*1\r\n:0\r\n") co_return std::move(reply);
    may_have_run_ = false;
    const Body body = worker_.shared().scripts.find(call_.words[1]);
    if (!body) co_return std::move(reply);
    const auto unflushed = co_await usable(worker_, call_.words.subspan(1, 1));
    if (!unflushed[0]) co_return std::move(reply);
    const std::string_view eval = call_.spec->read_only ? "EVAL_RO" : "EVAL";
    co_return co_await send(aimed(eval, *body, call_.words.subspan(2)));
  }

  Reply function(bool turned_back) {
    if (!turned_back) {
      resp::Frame reply = co_await send(aimed(call_.words));
      if (reply != no_function) co_return std::move(reply);
    }
    may_have_run_ = true;
    const auto code = co_await library_with(sender_, call_.words[1]);
    // No command asks a node cheaply for one function, so the error may be the function's own.
    const auto spells_it = [](std::string_view text) {
      return text.find("Function not found") != std::string_view::npos;
    };
    if (!code || spells_it(*code) || std::ranges::any_of(call_.words, spells_it))
      co_return resp::Frame{no_function};
    // Together, they also follow a redirect to a node that owns no slot yet.
    co_return co_await send(aimed(call_.words), aimed("FUNCTION", "LOAD", *code));
  }

  Worker& worker_;
  cluster::Sender& sender_;
  Call call_;
  std::optional<config::Address> node_;
  resp::Frame first_reply_;
  bool may_have_run_ = false;
};

}  // namespace

Reply run_bare(Worker& worker, Call call, bool turned_back) {
  BareRun steps{worker, call};
  co_return co_await steps.to_end(turned_back);
}

void Proven::set(const cluster::Topology& map, std::string_view name, cluster::Slot slot, bool ran) {
  constexpr std::size_t most_marks = 65536;
  if (seen_.size() >= most_marks) seen_.clear();
  if (ran) {
    seen_.insert(mark(map, name, slot));
  } else {
    seen_.erase(mark(map, name, slot));
  }
}

std::size_t Proven::mark(const cluster::Topology& map, std::string_view name, cluster::Slot slot) {
  const std::hash<std::string_view> hash;
  const config::Address* node = cluster::owner_address(map, slot);
  return node == nullptr ? 0 : (hash(name) * 31 + hash(node->host)) * 31 + node->port;
}

}  // namespace keyfan::server::scripts
