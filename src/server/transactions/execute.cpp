#include "cluster/errors.hpp"
#include "cluster/private_line.hpp"
#include "cluster/redirect.hpp"
#include "server/blocking.hpp"
#include "server/scripts/calls.hpp"
#include "server/session.hpp"
#include "server/transactions/transaction.hpp"
#include "server/worker.hpp"
#include "server/writes.hpp"
#include "strategies/grouped/overwrite.hpp"
#include "strategies/several_keys.hpp"

namespace keyfan::server {
namespace {

using cluster::Command;
using cluster::Slot;

/// A queued request, read again.
struct Step {
  Step(const cluster::CommandTable& commands, std::string_view request)
      : words(resp::words_of(request)), info(commands.find(words)) {
    if (info != nullptr) info->find_keys(words, keys);
  }

  std::vector<std::string_view> words;
  const cluster::CommandInfo* info;
  std::vector<cluster::KeyPosition> keys;
  /// Settled before anything is sent, since the worker's routes are those of the latest command table.
  Route route;
};

resp::Frame discarded(std::string_view error) {
  return resp::error("EXECABORT Transaction discarded because of: " + std::string{error});
}

/// Whether a reply to EXEC leaves it open that the commands ran.
bool may_have_run(std::string_view reply) {
  return resp::is_error(reply) ? cluster::says_unknown_outcome(resp::payload(reply)) : !resp::is_null(reply);
}

class Execution {
 public:
  Execution(Session& session, Transaction& transaction)
      : session_(session),
        worker_(session.worker()),
        transaction_(transaction),
        protocol_(session.protocol) {}

  Reply run() {
    co_await scripts::spell_out(worker_, transaction_.queue);
    // The rules and the commands may have changed since the first was queued.
    const auto commands = worker_.knowledge().commands;
    Reach reach;
    for (const auto& [slot, watch] : transaction_.watches) reach.add(slot);
    steps_.reserve(transaction_.queue.size());
    for (const io::Bytes& request : transaction_.queue) {
      Step& step = steps_.emplace_back(*commands, request.view());
      if (step.info == nullptr) co_return discarded(commands->unknown(step.words));
      calls_.push_back({step.info, step.words, step.keys, protocol_});
      step.route = worker_.route(calls_.back());
      reach.add(worker_, calls_.back());
    }
    if (const std::string error = strict_refusal(worker_, reach); !error.empty()) co_return discarded(error);
    Reply reply = reach.obstacle.empty() ? atomically(reach.slot) : in_order();
    auto outcome = co_await io::attempt(std::move(reply));
    for (const Call& call : calls_) count_write(worker_, call);
    if (outcome) count_keys(*outcome);
    co_return outcome ? std::move(*outcome) : resp::error(outcome.failure.message);
  }

 private:
  void count_keys(std::string_view reply) {
    if (resp::is_error(reply) || resp::is_null(reply)) return;
    const std::vector<std::string_view> replies = resp::elements(reply);
    for (std::size_t i = 0; i < replies.size(); ++i) worker_.count(transaction_.queue[i].view(), replies[i]);
  }

  [[nodiscard]] resp::Frame broken() const { return resp::Writer{protocol_}.null_array().take(); }

  Reply atomically(std::optional<Slot> slot) {
    std::vector<Call> for_node;
    for (std::size_t i = 0; i < calls_.size(); ++i) {
      if (steps_[i].route.local == nullptr) for_node.push_back(calls_[i]);
    }
    resp::Frame committed = "*0\r\n";
    if (slot || !for_node.empty()) committed = co_await commit(slot.value_or(Slot{}), for_node);
    if (resp::is_null(committed)) co_return std::move(committed);
    if (resp::is_error(committed)) {
      const std::string_view error = resp::payload(committed);
      const bool is_clear =
          may_have_run(committed) || cluster::says_not_run(error) || error.starts_with("EXECABORT ");
      co_return is_clear ? committed : discarded(error);
    }
    // A watched transaction opens with a command of keyfan's own.
    const std::vector<std::string_view> replies = resp::elements(committed);
    std::size_t next = replies.size() - for_node.size();
    resp::Writer reply;
    reply.array(calls_.size());
    for (std::size_t i = 0; i < calls_.size(); ++i) {
      if (steps_[i].route.local == nullptr) {
        reply.raw(replies[next++]);
      } else {
        reply.raw(co_await alone(i));
      }
    }
    co_return reply.take();
  }

  Reply in_order() {
    std::vector<Reply> checks;
    checks.reserve(transaction_.watches.size());
    for (const auto& [slot, watch] : transaction_.watches) checks.push_back(commit(slot, {}));
    const std::vector<resp::Frame> checked = co_await io::all(std::move(checks));
    for (const resp::Frame& check : checked) {
      if (resp::is_null(check) || resp::is_error(check)) co_return broken();
    }
    resp::Writer reply;
    reply.array(calls_.size());
    for (std::size_t i = 0; i < calls_.size(); ++i) reply.raw(co_await alone(i));
    co_return reply.take();
  }

  /// Runs the commands as one MULTI, and drops the copies of what they wrote. Gives EXEC's reply.
  Reply commit(Slot slot, std::vector<Call> calls) {
    Transaction::Watch watch;
    if (const auto found = transaction_.watches.find(slot); found != transaction_.watches.end())
      watch = std::exchange(found->second, {});
    Command exec{slot, "EXEC"};
    exec.speaking(protocol_).after(Command{slot, "MULTI"});
    // A node sees no write to a watched key that is on another node by now. This has it say so.
    if (watch.line) exec.after(Command{slot, "EXISTS", watch.keys});
    for (const Call& call : calls) {
      const auto guarded = strategies::grouped::sparing_objects(worker_.engine(), call);
      exec.after(guarded ? *guarded : Command{slot, call.words});
    }

    Reply sending = watch.line ? send_watched(std::move(watch.line), slot, std::move(exec))
                               : cluster::frame(worker_.router(), std::move(exec));
    resp::Frame reply = co_await std::move(sending);
    if (!may_have_run(reply)) co_return std::move(reply);
    const auto settled = co_await io::attempt(after_writes(calls));
    co_return settled || resp::is_error(reply) ? std::move(reply) : resp::error(settled.failure.message);
  }

  /// It is sent on the connection that watches, or not at all.
  Reply send_watched(std::shared_ptr<cluster::PrivateLine> line, Slot slot, Command exec) {
    if (line->protocol() != protocol_) co_return broken();
    resp::Frame reply = co_await line->exchange(std::move(exec));
    const bool moved =
        cluster::redirect_in(reply, slot, line->address()) || cluster::is_split_by_migration(reply);
    if (moved || !line->has_sent()) co_return broken();
    if (!resp::is_error(reply)) worker_.private_lines().give(std::move(line));
    co_return std::move(reply);
  }

  io::Task<> after_writes(const std::vector<Call>& calls) {
    std::set<std::string_view> written;
    for (const Call& call : calls) {
      for (const cluster::KeyPosition& key : call.keys) {
        if (key.written) written.insert(call.words[key.word]);
      }
    }
    const std::vector<std::string_view> names{written.begin(), written.end()};
    std::vector<cluster::KeyPosition> keys;
    while (keys.size() < names.size()) keys.push_back({keys.size(), true});
    const Call all{nullptr, names, keys, protocol_};
    co_return co_await worker_.engine().after_write(all);
  }

  /// One command's reply. Never fails.
  Reply alone(std::size_t step) {
    auto reply = co_await io::attempt(start(calls_[step], steps_[step].route));
    co_return reply ? std::move(*reply) : resp::error(reply.failure.message);
  }

  Reply start(const Call& call, const Route& route) {
    // The client may have begun its next transaction.
    if (call.info->name == "unwatch") return io::ready(resp::ok());
    if (const Local* local = route.local) {
      if (local->answer != nullptr) return io::ready(local->answer(session_, call));
      if (local->run != nullptr) return local->run(session_, call);
      Command command{local->forward(call).slot, call.words};
      return cluster::frame(worker_.router(), std::move(command.speaking(protocol_)));
    }
    if (route.script) {
      const std::string error = scripts::refusal(worker_, call);
      return error.empty() ? scripts::run(session_, call) : io::ready(resp::error(error));
    }
    if (call.keys.empty()) return as_transaction(Slot{}, call);
    if (!route.blocks || !may_block(call)) return worker_.engine().execute(call);
    if (!strategies::is_in_one_slot(call)) return io::ready(resp::error(cluster::cross_slot));
    return blocks_on_split_keys(worker_.engine(), call) ? run_without_blocking(worker_.engine(), call)
                                                        : as_transaction(cluster::slot_of(call.key()), call);
  }

  /// Inside MULTI no command blocks.
  Reply as_transaction(Slot slot, Call call) {
    std::vector<Call> one(1, call);
    const resp::Frame reply = co_await commit(slot, std::move(one));
    co_return resp::is_error(reply) ? reply : resp::Frame{resp::open_collection(reply).body};
  }

  Session& session_;
  Worker& worker_;
  Transaction& transaction_;
  resp::Protocol protocol_;
  std::vector<Step> steps_;
  std::vector<Call> calls_;
};

}  // namespace

Reply execute(Session& session, std::shared_ptr<Transaction> transaction) {
  Execution execution{session, *transaction};
  co_return co_await execution.run();
}

}  // namespace keyfan::server
