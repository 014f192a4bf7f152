#include "cluster/private_line.hpp"
#include "cluster/redirect.hpp"
#include "engine/exchange.hpp"
#include "session/blocking.hpp"
#include "session/dispatch.hpp"
#include "session/scripts/calls.hpp"
#include "session/session.hpp"
#include "session/transactions/transaction.hpp"
#include "session/worker.hpp"

namespace keyfan::server {
namespace {

using cluster::Command;
using cluster::Slot;

/// A queued request, read again.
struct Step {
  Step(const Commands& commands, std::string_view request)
      : words(resp::words_of(request)), info(commands.find(words)) {
    if (info != nullptr) info->find_keys(words, keys);
  }

  std::vector<std::string_view> words;
  const CommandSpec* info;
  std::vector<cluster::KeyPosition> keys;
  /// Settled before anything is sent, since the worker's routes are those of the latest command table.
  Route route;
};

resp::Frame discarded(std::string_view error) {
  return resp::error("EXECABORT Transaction discarded because of: " + std::string{error});
}

/// Whether a reply to EXEC leaves it open that the commands ran.
bool may_have_run(std::string_view reply) {
  return resp::is_error(reply) ? resp::fault_of(reply).may_have_run() : !resp::is_null(reply);
}

/// The client's reply for an error in place of EXEC's.
resp::Frame as_exec_error(std::string_view frame) {
  const std::string_view error = resp::payload(frame);
  return io::Fault::of(error).is_outage() || error.starts_with("EXECABORT ") ? resp::Frame{frame}
                                                                             : discarded(error);
}

/// A transaction that takes more than one request to one node.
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
      reach.add(calls_.back(), plan_of(calls_.back()), step.route.local);
    }
    if (const std::string error = strict_refusal(worker_, reach); !error.empty()) co_return discarded(error);
    Reply reply = reach.obstacle.empty() ? atomically(reach.slot) : in_order();
    co_return co_await std::move(reply);
  }

 private:
  [[nodiscard]] Plan plan_of(const Call& call) const {
    return resolve(call, *worker_.engine().rules(), {.is_in_transaction = true});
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
    if (resp::is_error(committed)) co_return as_exec_error(committed);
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
      const auto guarded = host_guard().guarded(call, *worker_.engine().rules());
      exec.after(guarded ? *guarded : Command{slot, call.words});
    }

    Reply sending = watch.line ? send_watched(std::move(watch.line), slot, std::move(exec))
                               : cluster::frame(worker_.router(), std::move(exec));
    resp::Frame reply = co_await std::move(sending);
    if (!may_have_run(reply)) co_return std::move(reply);
    co_return co_await worker_.engine().complete(calls, std::move(reply));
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

  /// One command's reply. Never fails.
  Reply alone(std::size_t step) {
    auto reply = co_await io::attempt(start(calls_[step], steps_[step].route));
    co_return reply ? std::move(*reply) : resp::error(reply.failure.message);
  }

  Reply start(const Call& call, const Route& route) {
    // The client may have begun its next transaction.
    if (call.spec->name == "unwatch") return io::ready(resp::ok());
    if (const Local* local = route.local) {
      if (local->answer != nullptr) return io::ready(local->answer(session_, call));
      if (local->run != nullptr) return local->run(session_, call);
      Command command{local->forward(call).slot, call.words};
      return cluster::frame(worker_.router(), std::move(command.speaking(protocol_)));
    }
    const Plan plan = plan_of(call);
    if (plan.action == Action::refuse) return io::ready(refuse(worker_, call, plan.refusal));
    if (plan.action == Action::script) return scripts::run(session_, call);
    if (call.keys.empty()) return as_transaction(Slot{}, call);
    if (plan.action != Action::block) return worker_.engine().execute(call);
    if (!call.is_in_one_slot()) return io::ready(resp::error(resp::cross_slot));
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

Reply in_steps(Session& session, std::shared_ptr<Transaction> transaction) {
  Execution execution{session, *transaction};
  co_return co_await execution.run();
}

bool settle_exec(io::Bytes& reply, resp::Protocol /*protocol*/) {
  if (resp::is_error(reply.view())) reply = io::Bytes::copy(as_exec_error(reply.view()));
  return true;
}

io::Bytes wire_of(const Transaction& transaction) {
  constexpr std::string_view multi = "*1\r\n$5\r\nMULTI\r\n";
  constexpr std::string_view exec = "*1\r\n$4\r\nEXEC\r\n";
  std::size_t size = multi.size() + exec.size();
  for (const io::Bytes& request : transaction.queue) size += request.size();
  io::Bytes wire = io::Bytes::uninitialised(size);
  char* end = std::ranges::copy(multi, wire.data()).out;
  for (const io::Bytes& request : transaction.queue) end = std::ranges::copy(request.view(), end).out;
  std::ranges::copy(exec, end);
  return wire;
}

}  // namespace

bool execute(Dispatch& request, void (*release)(Session& session)) {
  const Transaction& transaction = *request.transaction;
  const Reach& reach = transaction.reach;
  const bool is_one_request = !request.failed_way && reach.is_plain && reach.obstacle.empty() && reach.slot &&
                              transaction.watches.empty() && transaction.rules == request.engine.rules();
  if (!is_one_request) {
    if (!request.may_start(Footprint::alone)) return false;
    release(request.session);
    return request.run(Footprint::alone, [&session = request.session, own = request.transaction](
                                             Call /*exec*/) { return in_steps(session, own); });
  }

  Shortcut shortcut{.slot = *reach.slot, .line = line_for(request.call.protocol), .settle = settle_exec};
  request.plan.footprint = {.slot = *reach.slot, .key = reach.first_key};
  if (reach.other_keys != 0) {
    // A migrating slot turns back those on the same keys alike.
    request.plan.footprint.key = {};
    shortcut.way =
        std::uint64_t{3} << 62 | (reach.other_keys ^ std::hash<std::string>{}(reach.first_key)) >> 3;
    shortcut.patient = false;
  }
  if (!request.may_start(shortcut.way)) return false;
  release(request.session);
  shortcut.wire = wire_of(transaction);
  shortcut.preamble = static_cast<std::uint32_t>(transaction.queue.size() + 1);
  return request.send(shortcut);
}

void count_commands(Worker& worker, const Transaction& transaction, std::string_view reply) {
  if (reply.empty() || resp::is_error(reply) || resp::is_null(reply)) return;
  const std::vector<std::string_view> replies = resp::elements(reply);
  for (std::size_t i = 0; i < replies.size(); ++i) worker.count(transaction.queue[i].view(), replies[i]);
}

}  // namespace keyfan::server
