#include "cluster/private_line.hpp"
#include "cluster/redirect.hpp"
#include "forms/splitting/whole.hpp"
#include "resp/framer.hpp"
#include "session/dispatch.hpp"
#include "session/session.hpp"
#include "session/transactions/transaction.hpp"
#include "session/worker.hpp"

namespace keyfan::server {
namespace {

using cluster::Command;
using cluster::PrivateLine;

const cluster::Script any_descriptor_script{
    "no-writes",
#include "session/transactions/any_descriptor.lua.inc"
};

/// Each takes a connection.
constexpr std::size_t most_watched_slots = 64;
constexpr std::chrono::milliseconds migration_rest{20};

/// A write to a split or packed key does not touch its name, so the key is made plain.
io::Task<> make_watchable(Engine& engine, Call call, std::string key) {
  const auto rules = engine.rules();
  const LiveRule* rule = rules->find(key);
  if (traits_of(rule).packs) co_await form_of(*rule).move_out(engine, key, *rule);
  if (!traits_of(rule).splits) co_return {};
  splitting::note_whole_use(engine, key);
  co_return co_await splitting::make_whole(engine, call, std::move(key));
}

/// Has the slot's node watch more keys. Those of one slot must all be watched on one connection.
io::Task<> watch_slot(Session& session, std::shared_ptr<Transaction> transaction, cluster::Slot slot,
                      std::vector<std::string_view> keys, resp::Protocol protocol) {
  Worker& worker = session.worker();
  Transaction::Watch& watch = transaction->watches[slot];
  watch.keys.insert(keys.begin(), keys.end());
  Command command{slot, "WATCH", keys};
  const auto may_be_split = [&worker](std::string_view key) {
    return traits_of(worker.engine().rules()->find(key)).splits;
  };
  // One that was split or locked again before the WATCH could change unseen.
  if (std::ranges::any_of(keys, may_be_split))
    command = Command::eval(any_descriptor_script, slot, keys.size(), keys).after(command);
  if (watch.line) {
    const resp::Frame reply = co_await watch.line->exchange(command);
    transaction->unsure |= resp::is_error(reply) || reply == resp::integer(1);
    co_return {};
  }
  for (cluster::Pursuit pursuit{worker.private_lines(), slot, protocol};;) {
    std::shared_ptr<PrivateLine> line = co_await pursuit.line();
    const resp::Frame reply = co_await line->exchange(command);
    if (!resp::is_error(reply)) {
      watch.line = std::move(line);
      transaction->unsure |= reply == resp::integer(1);
      co_return {};
    }
    if (cluster::is_split_by_migration(reply) && Database::of(keys[0]) != nullptr && !session.is_leaving()) {
      pursuit.renew();
      co_await io::sleep(worker.loop(), migration_rest);
    }
    const bool again = co_await pursuit.goes_on(*line, reply);
    // Only a redirect shows that the WATCH has not taken.
    if (again) worker.private_lines().give(std::move(line));
    if (!again) co_await io::fail(std::string{resp::payload(reply)});
  }
}

}  // namespace

Reply watch(Session& session, Call call) {
  if (session.queuing) co_return resp::error("ERR WATCH inside MULTI is not allowed");
  Worker& worker = session.worker();
  const Refusal refused = resolve(call, *worker.engine().rules(), {.has_stored_names = true}).refusal;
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
    reach.add(*worker.engine().rules(), key);
  }
  if (const std::string error = strict_refusal(worker, reach); !error.empty()) co_return resp::error(error);
  if (weight > weight_limit) co_return resp::error(too_big);
  if (slots > most_watched_slots)
    co_return resp::error("ERR keyfan watches keys in at most 64 slots for one client: give them a hash tag");
  held.reach = std::move(reach);
  held.weight = weight;

  const std::shared_ptr<Transaction> transaction = session.transaction;  // RESET may drop the session's.
  std::vector<io::Task<>> preparations;
  preparations.reserve(call.keys.size());
  for (const std::string_view key : call.words.subspan(1))
    preparations.push_back(make_watchable(worker.engine(), call, std::string{key}));
  const auto prepared = co_await io::attempt(io::all(std::move(preparations)));
  transaction->unsure |= !prepared;
  if (!prepared) co_return resp::error(prepared.failure.message);
  std::vector<io::Task<>> steps;
  steps.reserve(keys.size());
  for (const auto& [slot, names] : keys)
    steps.push_back(watch_slot(session, transaction, slot, names, call.protocol));
  const auto watched = co_await io::attempt(io::all(std::move(steps)));
  if (watched) co_return resp::ok();
  transaction->unsure = true;
  co_return resp::error(watched.failure.message);
}

}  // namespace keyfan::server
