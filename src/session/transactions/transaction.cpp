#include "session/transactions/transaction.hpp"

#include <array>

#include "cluster/private_line.hpp"
#include "io/log.hpp"
#include "session/dispatch.hpp"
#include "session/session.hpp"
#include "session/worker.hpp"

namespace keyfan::server {
namespace {

using cluster::Command;
using cluster::PrivateLine;

/// Redis counts a transaction towards its `client-query-buffer-limit`.
constexpr std::size_t weight_limit = std::size_t{1} << 30;
/// What a command or a watched key costs beside its text.
constexpr std::size_t overhead = 128;
/// Each takes a connection.
constexpr std::size_t most_watched_slots = 64;
constexpr std::string_view too_big = "ERR keyfan refuses a transaction of more than 1 GiB: split it";

/// Why the command cannot be part of any transaction; empty if it can.
std::string refusal(Worker& worker, const Call& call) {
  const CommandSpec& info = *call.spec;
  if (info.has("no_multi")) {
    // Valkey, which flags MULTI itself so, names the command.
    const bool is_named = worker.engine().commands()->named("multi")->has("no_multi");
    return "ERR Command " + (is_named ? "'" + info.name + "' " : "") + "not allowed inside a transaction";
  }
  if (!info.is(Trait::outside_multi)) return {};
  return "ERR keyfan does not serve " + resp::upper_case(info.name) +
         " inside MULTI: send it before or after";
}

Transaction& transaction_of(Session& session) {
  if (!session.transaction) session.transaction = std::make_shared<Transaction>();
  return *session.transaction;
}

/// Has the slot's node watch more keys. Those of one slot must all be watched on one connection.
io::Task<> watch_slot(Worker& worker, std::shared_ptr<Transaction> transaction, cluster::Slot slot,
                      std::vector<std::string_view> keys, resp::Protocol protocol) {
  Transaction::Watch& watch = transaction->watches[slot];
  watch.keys.insert(keys.begin(), keys.end());
  const Command command{slot, "WATCH", keys};
  if (watch.line) {
    const resp::Frame reply = co_await watch.line->exchange(command);
    transaction->unsure |= resp::is_error(reply);
    co_return {};
  }
  for (cluster::Pursuit pursuit{worker.private_lines(), slot, protocol};;) {
    std::shared_ptr<PrivateLine> line = co_await pursuit.line();
    const resp::Frame reply = co_await line->exchange(command);
    if (!resp::is_error(reply)) {
      watch.line = std::move(line);
      co_return {};
    }
    const bool again = co_await pursuit.goes_on(*line, reply);
    worker.private_lines().give(std::move(line));
    if (!again) co_await io::fail(std::string{resp::payload(reply)});
  }
}

Reply watch(Session& session, Call call) {
  if (session.queuing) co_return resp::error("ERR WATCH inside MULTI is not allowed");
  Worker& worker = session.worker();
  const Refusal refused = resolve(call, *worker.engine().rules()).refusal;
  if (refused) co_return refuse(worker, call, refused);
  Transaction& held = transaction_of(session);
  Reach reach = held.reach;
  std::size_t weight = held.weight;
  std::size_t slots = held.watches.size();
  std::map<cluster::Slot, std::vector<std::string_view>> keys;
  for (const std::string_view key : call.words.subspan(1)) {
    const cluster::Slot slot = cluster::slot_of(key);
    const auto known = held.watches.find(slot);
    if (known == held.watches.end() && !keys.contains(slot)) ++slots;
    if (known == held.watches.end() || !known->second.keys.contains(std::string{key}))
      weight += key.size() + overhead;
    keys[slot].push_back(key);
    reach.add(slot);
  }
  if (const std::string error = strict_refusal(worker, reach); !error.empty()) co_return resp::error(error);
  if (weight > weight_limit) co_return resp::error(too_big);
  if (slots > most_watched_slots)
    co_return resp::error("ERR keyfan watches keys in at most 64 slots for one client: give them a hash tag");
  held.reach = std::move(reach);
  held.weight = weight;

  const std::shared_ptr<Transaction> transaction = session.transaction;  // RESET may drop the session's.
  std::vector<io::Task<>> steps;
  steps.reserve(keys.size());
  for (const auto& [slot, names] : keys)
    steps.push_back(watch_slot(worker, transaction, slot, names, call.protocol));
  const auto watched = co_await io::attempt(io::all(std::move(steps)));
  if (watched) co_return resp::ok();
  transaction->unsure = true;
  co_return resp::error(watched.failure.message);
}

io::Task<> release(cluster::PrivateLines& lines, std::shared_ptr<PrivateLine> line) {
  Command command{cluster::Slot{}, "UNWATCH"};
  const resp::Frame reply = co_await line->exchange(std::move(command));
  if (!resp::is_error(reply)) lines.give(std::move(line));
  co_return {};
}

/// Ends the session's transaction, and has its lines made ready for other clients.
void drop(Session& session) {
  session.queuing = false;
  const std::shared_ptr<Transaction> transaction = std::exchange(session.transaction, nullptr);
  if (!transaction) return;
  Worker& worker = session.worker();
  for (auto& [slot, watch] : transaction->watches) {
    if (watch.line) worker.spawn(release(worker.private_lines(), std::move(watch.line)));
  }
}

resp::Frame multi(Session& session, const Call& /*call*/) {
  if (std::exchange(session.queuing, true)) return resp::error("ERR MULTI calls can not be nested");
  transaction_of(session);
  return resp::ok();
}

Reply unwatch(Session& session, Call /*call*/) {
  drop(session);
  co_return resp::ok();
}

Reply discard(Session& session, Call call) {
  return session.queuing ? unwatch(session, call) : io::ready(resp::error("ERR DISCARD without MULTI"));
}

/// For an EXEC that runs nothing.
Reply run_nothing(Session& session, Call call) {
  if (!session.queuing) co_return resp::error("ERR EXEC without MULTI");
  const bool is_doomed = session.transaction->doomed;
  drop(session);
  if (is_doomed) co_return resp::error("EXECABORT Transaction discarded because of previous errors.");
  co_return resp::Writer{call.protocol}.null_array().take();
}

bool exec(Dispatch& request) {
  if (request.transaction) return execute(request, [](Session& /*session*/) {});
  const Session& client = request.session;
  if (!client.queuing || client.transaction->doomed || client.transaction->unsure)
    return request.run_alone(run_nothing);
  request.transaction = client.transaction;
  return execute(request, [](Session& session) {
    session.queuing = false;
    session.transaction = nullptr;
  });
}

constexpr std::array table{
    Local{.name = "discard", .run = discard}, Local{.name = "exec", .respond = exec},
    Local{.name = "multi", .answer = multi},  Local{.name = "unwatch", .run = unwatch},
    Local{.name = "watch", .run = watch},
};

}  // namespace

std::span<const Local> transaction_commands() { return table; }

void Reach::add(cluster::Slot other) {
  if (slot.value_or(other) != other && obstacle.empty()) obstacle = "its keys are in several slots";
  slot = other;
}

void Reach::add(const Call& call, const Plan& plan, const Local* local) {
  const CommandSpec& spec = *call.spec;
  is_plain &= local == nullptr && !call.keys.empty() && plan.rule == nullptr && !plan.may_erase_host &&
              !plan.must_be_followed && plan.action != Action::script;
  if (!obstacle.empty()) return;
  if (local != nullptr) {
    if (local->run != nullptr && (spec.has("@keyspace") || spec.has("@scripting")))
      obstacle = resp::upper_case(spec.name) + " concerns every node";
  } else if (traits_of(plan.rule).hides_keys()) {
    obstacle = "a key of its " + resp::upper_case(spec.name) + " is under rule " +
               io::quoted(plan.rule->name) + ", which may " + (form_of(*plan.rule).packs ? "pack" : "split") +
               " it";
  } else if (plan.reads_hidden_keys) {
    obstacle = "its " + resp::upper_case(spec.name) + " may read keys under a rule";
  } else {
    for (const cluster::KeyPosition& position : call.keys) {
      const std::string_view key = call.words[position.word];
      if (!slot) first_key = key;
      if (key != first_key) other_keys = (other_keys * 31 + std::hash<std::string_view>{}(key)) | 1;
      add(cluster::slot_of(key));
    }
  }
}

std::string strict_refusal(const Worker& worker, const Reach& reach) {
  if (reach.obstacle.empty() || worker.settings().transactions == config::Transactions::relaxed) return {};
  return "ERR keyfan cannot make this transaction atomic: " + reach.obstacle +
         "; `transactions: relaxed` runs it in order, without isolation";
}

resp::Frame enqueue(Session& session, const Call& call, const Plan& plan, std::string_view request) {
  Worker& worker = session.worker();
  Transaction& transaction = *session.transaction;
  if (const std::string error = refusal(worker, call); !error.empty()) return resp::error(error);
  const Local* local = worker.route(call).local;
  if (local == nullptr && plan.refusal && plan.action != Action::block)
    return refuse(worker, call, plan.refusal);
  if (!transaction.doomed) {
    if (transaction.queue.empty()) transaction.rules = worker.engine().rules();
    transaction.reach.add(call, plan, local);
    if (const std::string error = strict_refusal(worker, transaction.reach); !error.empty())
      return resp::error(error);
    transaction.weight += request.size() + overhead;
    if (transaction.weight > weight_limit) return resp::error(too_big);
    transaction.queue.push_back(io::Bytes::copy(request));
  }
  return "+QUEUED\r\n";
}

resp::Frame refuse_exec(Session& session, std::string_view error) {
  // A WATCH may still be using the lines, so they are closed and not given back.
  session.queuing = false;
  session.transaction = nullptr;
  return resp::error("EXECABORT Transaction discarded because of: " +
                     std::string{error.substr(error.find(' ') + 1)});
}

void doom(Session& session, const Call& call) {
  if (call.words.size() == 1 && call.spec != nullptr && call.spec->name == "multi" &&
      call.spec->is(Trait::skips_queue))
    return;
  session.transaction->doomed = true;
  session.transaction->queue = {};
}

}  // namespace keyfan::server
