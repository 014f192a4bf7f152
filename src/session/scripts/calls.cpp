#include "session/scripts/calls.hpp"

#include <array>
#include <map>
#include <unordered_set>

#include "cluster/owner.hpp"
#include "cluster/primaries.hpp"
#include "engine/exchange.hpp"
#include "io/log.hpp"
#include "resp/framer.hpp"
#include "session/dispatch.hpp"
#include "session/scripts/libraries.hpp"
#include "session/scripts/while_plain.hpp"
#include "session/session.hpp"
#include "session/worker.hpp"

namespace keyfan::server::scripts {
namespace {

using cluster::Command;

constexpr std::string_view multi = "*1\r\n$5\r\nMULTI\r\n";
constexpr std::string_view exec = "*1\r\n$4\r\nEXEC\r\n";
/// How EXEC's reply starts: for a script alone, and after SCRIPT EXISTS.
constexpr std::string_view alone = "*1\r\n";
constexpr std::string_view present = "*2\r\n*1\r\n:1\r\n";
constexpr std::string_view absent = "*2\r\n*1\r\n:0\r\n";
constexpr std::string_view no_function = "-ERR Function not found\r\n";
constexpr std::string_view no_script = "-NOSCRIPT No matching script. Please use EVAL.\r\n";

bool is_by_digest(const Call& call) { return call.spec->name.starts_with("evalsha"); }
bool is_function(const Call& call) { return call.spec->name.starts_with("fcall"); }
std::string_view eval_for(std::string_view evalsha) {
  return resp::is(evalsha, "evalsha") ? "EVAL" : "EVAL_RO";
}
/// Which scripts and functions this thread has seen run on which node. Only those are pipelined: were one
/// loaded halfway through a pipeline, the second half would overtake the first.
class Proven {
 public:
  bool contains(const cluster::Topology& map, const Call& call) const {
    return seen_.contains(mark(map, call));
  }
  void set(const cluster::Topology& map, const Call& call, bool ran) {
    if (seen_.size() >= most_marks) seen_.clear();
    if (ran) {
      seen_.insert(mark(map, call));
    } else {
      seen_.erase(mark(map, call));
    }
  }

 private:
  static constexpr std::size_t most_marks = 65536;

  static std::size_t mark(const cluster::Topology& map, const Call& call) {
    const std::hash<std::string_view> hash;
    if (call.keys.empty()) return 0;
    const config::Address* node = cluster::owner_address(map, cluster::slot_of(call.key()));
    if (node == nullptr) return 0;
    return (hash(call.words[1]) * 31 + hash(node->host)) * 31 + node->port;
  }

  std::unordered_set<std::size_t> seen_;
};

bool settle_script(io::Bytes& reply, resp::Protocol /*protocol*/) {
  const std::string_view frame = reply.view();
  if (resp::fault_of(frame).is_full() || frame.starts_with(absent)) return false;
  if (!resp::is_error(frame)) reply.remove_prefix(frame.starts_with(alone) ? alone.size() : present.size());
  return true;
}

bool settle_function(io::Bytes& reply, resp::Protocol protocol) {
  return settle_script(reply, protocol) && reply.view() != no_function;
}

io::Bytes joined(std::initializer_list<std::string_view> pieces) {
  std::size_t size = 0;
  for (const std::string_view piece : pieces) size += piece.size();
  io::Bytes whole = io::Bytes::uninitialised(size);
  char* end = whole.data();
  for (const std::string_view piece : pieces) end = std::ranges::copy(piece, end).out;
  return whole;
}

/// One script, with nothing else of its client's in flight on its slot.
class Run {
 public:
  Run(Worker& worker, Call call) : worker_(worker), sender_(worker.router()), call_(call) {}

  Reply to_end(bool turned_back) {
    // With no key there is no slot to wait for, nor a redirect to follow.
    if (call_.keys.empty()) {
      const auto nodes = co_await cluster::known_primaries(sender_);
      node_ = nodes.front();
    }
    Reply steps = is_function(call_) ? function(turned_back) : script();
    resp::Frame reply = co_await std::move(steps);
    const bool found = may_have_run_ && reply != no_function && reply != no_script;
    worker_.engine().local<Proven>().set(sender_.topology(), call_, found);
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

  /// The script's reply. If there is a `first` command, it runs just before, and its reply is kept.
  Reply send(Command script, std::optional<Command> first = std::nullopt) {
    std::vector<Command> commands;
    if (first) commands.push_back(*first);
    commands.push_back(script);
    const bool guarded = hiding_rule(call_, *worker_.engine().rules()) != nullptr;
    Reply sending = guarded ? run_while_plain(worker_, call_, std::move(commands)) : transact(commands);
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
    co_return co_await send(aimed(eval_for(call_.words[0]), *body, call_.words.subspan(2)));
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

Reply run_steps(Worker& worker, Call call, bool turned_back) {
  Run steps{worker, call};
  co_return co_await steps.to_end(turned_back);
}

/// Fills in the plan's footprint. True, with the shortcut filled in, if the script can be pipelined.
bool shortcut_for(Worker& worker, const Call& call, Plan& plan, Shortcut& shortcut) {
  Footprint& footprint = plan.footprint = {};
  const bool by_name = is_by_digest(call) || is_function(call);
  if (!by_name) worker.shared().scripts.learn(call.words[1], Book::Source::evaluated);
  // An EVAL that is still in flight to another node may be what defines the script.
  footprint.everything = call.keys.empty() || (by_name && !worker.engine().local<Proven>().contains(
                                                              worker.router().topology(), call));
  if (footprint.everything) return false;
  // The whole slot, since scripts often derive further names from a hash tag.
  footprint.slot = shortcut.slot = cluster::slot_of(call.key());
  if (plan.must_be_followed ||
      (plan.rule != nullptr && (!call.spec->read_only || form_of(*plan.rule).hides_keys())))
    return false;

  const std::array<std::string_view, 3> exists{"SCRIPT", "EXISTS", call.words[1]};
  const io::Bytes probe = is_by_digest(call) ? resp::request(exists) : io::Bytes{};
  shortcut.wire = joined({multi, probe.view(), shortcut.wire.view(), exec});
  shortcut.preamble = probe.empty() ? 2 : 3;
  shortcut.settle = is_function(call) ? settle_function : settle_script;
  // A node turns back all calls of one script or none, unless they have several keys and their slot migrates.
  const std::size_t name = by_name ? std::hash<std::string_view>{}(call.words[1]) : 0;
  shortcut.way = call.keys.size() > 1 ? Footprint::alone : std::uint64_t{1} << 63 | name >> 2;
  return true;
}

Reply run_again(Session& session, Call call) { return run_steps(session.worker(), call, true); }

}  // namespace

bool respond(Dispatch& request) {
  if (request.failed_way) {
    request.plan.footprint = {.slot = request.plan.footprint.slot};
    return request.run_alone(run_again);
  }
  Shortcut shortcut{.wire = request.wire, .line = line_for(request.call.protocol)};
  const bool has_one = shortcut_for(request.session.worker(), request.call, request.plan, shortcut);
  return has_one ? request.send(shortcut) : request.run_alone(run);
}

Reply run(Session& session, Call call) { return run_steps(session.worker(), call, false); }

io::Task<std::vector<bool>> usable(Worker& worker, resp::Words digests) {
  std::vector<std::string_view> words{"SCRIPT", "EXISTS"};
  words.insert(words.end(), digests.begin(), digests.end());
  auto nodes = co_await cluster::known_primaries(worker.router());
  const auto replies = co_await cluster::on_nodes(worker.router(), std::move(nodes), words);
  if (std::ranges::all_of(replies, resp::is_error)) co_await io::fail(std::string{resp::payload(replies[0])});
  std::vector<std::size_t> holders(digests.size());
  for (const resp::Frame& reply : replies) {
    const resp::Value found = resp::Value::parse(reply);
    for (std::size_t i = 0; i < digests.size(); ++i) holders[i] += found[i].integer;
  }
  // A script that no node has was flushed, perhaps through another proxy.
  std::vector<bool> result(digests.size());
  for (std::size_t i = 0; i < digests.size(); ++i)
    result[i] = holders[i] == replies.size() || (holders[i] > 0 && worker.shared().scripts.find(digests[i]));
  co_return std::move(result);
}

io::Task<> spell_out(Worker& worker, std::vector<io::Bytes>& requests) {
  Book& book = worker.shared().scripts;
  std::map<std::string, std::vector<io::Bytes*>> calls;
  resp::RequestParser::Parsed parsed;
  const auto& words = parsed.words;
  for (io::Bytes& request : requests) {
    resp::RequestParser{}.parse(request.view(), parsed);
    if (words.size() < 3) continue;
    if (resp::is(words[0], "eval") || resp::is(words[0], "eval_ro"))
      book.learn(words[1], Book::Source::evaluated);
    if ((resp::is(words[0], "evalsha") || resp::is(words[0], "evalsha_ro")) && book.find(words[1]))
      calls[std::string{words[1]}].push_back(&request);
  }
  if (calls.empty()) co_return {};

  std::vector<std::string_view> digests;
  digests.reserve(calls.size());
  for (const auto& call : calls) digests.emplace_back(call.first);
  auto unflushed = co_await io::attempt(usable(worker, digests));
  for (std::size_t i = 0; unflushed && i < digests.size(); ++i) {
    const Body body = book.find(digests[i]);
    if (!body || !(*unflushed)[i]) continue;
    for (io::Bytes* request : calls[std::string{digests[i]}]) {
      resp::RequestParser{}.parse(request->view(), parsed);
      const std::array<std::string_view, 2> head{eval_for(words[0]), *body};
      *request = resp::request(head, resp::Words{words}.subspan(2));
    }
  }
  co_return {};
}

}  // namespace keyfan::server::scripts
