#include "forms/splitting/splitting.hpp"

#include "engine/dialect.hpp"
#include "engine/events/announce.hpp"
#include "forms/locking/steps.hpp"
#include "forms/locking/transaction.hpp"
#include "forms/splitting/introspection.hpp"
#include "forms/splitting/keyspace.hpp"
#include "forms/splitting/plain.hpp"
#include "forms/splitting/set_options.hpp"
#include "forms/splitting/whole.hpp"
#include "parts/failures.hpp"
#include "parts/kinds.hpp"
#include "parts/through.hpp"

namespace keyfan::splitting {
namespace {

using parts::Seen;

/// Whether a command that has found its split key turned back, but unchanged, should queue for the locks that
/// it may be meeting.
bool should_queue(Engine& engine, const Call& call, const LiveRule& rule, const parts::Sighting& seen,
                  const parts::Patience& patience) {
  if (!seen.descriptor || seen.descriptor->move == 0 || engine.is_relaxed(&rule) ||
      call.spec->handler == nullptr)
    return false;
  const bool is_stable = seen.descriptor->state == parts::State::stable;
  return locking::fits_locks(call, seen.descriptor->layout.kind) &&
         seen.descriptor->layout.kind != parts::Kind::list &&
         call.spec->kind == seen.descriptor->layout.kind &&
         (is_stable ? patience.has_paused() : patience.is_wearing());
}

/// One attempt. `seen` is null if nothing hints that the key is split.
Reply try_once(Engine& engine, Call call, const LiveRule& rule, Seen seen) {
  const CommandSpec& spec = *call.spec;
  if (!seen) co_return co_await on_plain(engine, call);
  if (seen->descriptor) co_await end_if_lapsed(engine, call, seen);
  if (auto answer = keyspace::read(call, *seen)) co_return std::move(*answer);

  const bool is_other_type = seen->exists() && (!spec.kind || seen->type != type_of(*spec.kind));
  if (seen->descriptor) {
    if (introspection::covers(call)) co_return co_await introspection::of_split_key(engine, call, seen);
    if (spec.name == "dump") co_return co_await dump(engine, call, seen);
    if (spec.name == "restore") co_return co_await keyspace::restore_over(engine, call, seen);
    if (spec.is(Trait::names_patterns)) co_return co_await sort_in_proxy(engine, call, seen);
    if (spec.access == Access::keyspace) co_return co_await keyspace::change(engine, call, seen);
    if (needs_whole(call, seen->descriptor->layout.kind)) {
      co_await make_whole(engine, call, seen->key);
      co_await io::start_over();
    }
    if (!is_other_type && !engine.is_relaxed(&rule) && split_form(*spec.kind).always_locks(call))
      co_await io::fail(parts::needs_locks());
    if (!is_other_type) co_return co_await spec.handler->run(engine, call, rule, seen);
    if (is_set(call) && is_other_type) co_return co_await keyspace::overwrite(engine, call, seen);
    const bool is_stream_command = spec.access == Access::guarded || spec.access == Access::checked;
    // It must not reach a descriptor, but only Redis knows whether it faults the arguments or the type first.
    if (is_stream_command && call.words.size() <= most_guarded_words && !call.spec->has("@blocking"))
      co_return co_await on_stand_in_string(engine, call);
  }
  // Redis still gets to find fault with the arguments first.
  auto reply = co_await io::attempt(on_plain(engine, call));
  if (reply) co_return std::move(*reply);
  const bool may_be_wrong =
      seen->descriptor || spec.access == Access::native || (spec.access == Access::stores && !spec.kind);
  if (!is_other_type || !may_be_wrong || !reply.failure.is_outdated()) co_await io::fail(reply.failure);
  co_return resp::error(resp::wrong_type);
}

}  // namespace

bool should_sample(Engine& engine, const Call& call, const LiveRule& rule, const parts::Sighting* seen) {
  if (call.spec->kind && call.spec->handler == nullptr) note_whole_use(engine, call.key());
  if (call.spec->read_only) return false;
  if (!form_of(rule).splits_kind(call.spec->kind))
    return !call.spec->kind && call.spec->access == Access::stores;
  return engine.should_sample(
      call, rule, seen != nullptr && seen->descriptor ? seen->descriptor->layout.parts.size() : 0);
}

bool shortcut(Engine& engine, const Call& call, const LiveRule& rule, Shortcut& shortcut) {
  const CommandSpec& spec = *call.spec;
  const parts::Leases& leases = engine.store().leases();
  const parts::Lease* lease = leases.find(call.key());
  if (events::concern(engine, call, lease == nullptr) || needs_transaction(call)) return false;
  if (keyspace::may_restore_descriptor(call)) return false;
  if (!spec.read_only && engine.store().is_contended(call.key(), engine.recent)) return false;
  if (lease == nullptr) {
    if (!plain_shortcut(call, spec, shortcut)) return false;
  } else {
    const parts::Descriptor& descriptor = *lease->sighting->descriptor;
    if (spec.handler == nullptr || spec.handler->shortcut == nullptr || spec.kind != descriptor.layout.kind ||
        descriptor.state != parts::State::stable || !leases.holds(*lease, engine.recent)) {
      return false;
    }
    shortcut.settle = unless_wrong_type;
    shortcut.way = way(WayGroup::lease, lease->serial);
    shortcut.trusted_until = lease->sighting->asked + parts::reply_limit;
    if (!spec.handler->shortcut(call, descriptor, shortcut)) return false;
    if (lease->sighting->expires)
      split_form(descriptor.layout.kind).guard_against_lapse(engine, call, *lease->sighting, shortcut);
  }
  shortcut.may_meet_lock = !engine.is_relaxed(&rule);
  shortcut.sample = should_sample(engine, call, rule, lease == nullptr ? nullptr : lease->sighting.get());
  return true;
}

Reply execute(Engine& engine, Call call, const LiveRule& rule) {
  if (needs_transaction(call)) co_return co_await locking::run_alone(engine, call);
  if (keyspace::may_restore_descriptor(call)) co_await keyspace::refuse_descriptor(engine, call);
  parts::Store& store = engine.store();
  const std::string key{call.key()};
  parts::Patience patience{engine.sender()};
  Seen seen;
  if (const parts::Lease* hint = store.leases().find(key)) {
    // Only a command that goes on to a part, where a fence would stop it, may rely on a lease.
    const CommandSpec& spec = *call.spec;
    const auto suits_lease = [&spec](const parts::Sighting& other) {
      return spec.access == Access::native && other.descriptor && spec.kind == other.descriptor->layout.kind;
    };
    const io::Instant arrived = store.now();
    if (suits_lease(*hint->sighting)) seen = co_await store.lease(key);
    if (!seen || (!suits_lease(*seen) && seen->asked < arrived)) seen = co_await store.open(key);
  }
  for (;;) {
    auto reply = co_await io::attempt(try_once(engine, call, rule, seen));
    const bool has_met_locks =
        reply.failure.is_outdated() && seen && should_queue(engine, call, rule, *seen, patience);
    if (has_met_locks || reply.failure.kind == io::Fault::Kind::needs_locks) {
      reply = co_await io::attempt(locking::run_alone(engine, call));
      if (reply) co_return std::move(*reply);
      // A key that has ceased to be split gets a MULTI there, which a full node refuses even for a removal.
      if (!reply.failure.is_full() || call.spec->has("denyoom") || !seen) co_await io::fail(reply.failure);
      seen = co_await parts::reopen(store, seen, patience);
      continue;
    }
    if (reply) {
      if (should_sample(engine, call, rule, seen.get())) engine.sample(key);
      co_return std::move(*reply);
    }
    if (!reply.failure.is_outdated()) co_await io::fail(reply.failure);
    if (seen) {
      seen = co_await parts::reopen(store, seen, patience);
      continue;
    }
    seen = co_await store.peek(key);
    if (seen->is_locked && !engine.is_relaxed(&rule) && locking::is_lockable(*engine.rules(), call)) {
      // One that only polled could wait for ever among transactions.
      if (patience.has_paused()) co_return co_await locking::run_alone(engine, call);
      co_await patience.wait();
      seen = nullptr;
    } else if (seen->is_locked || seen->descriptor) {
      seen = co_await store.lease(key);
    }
  }
}

Reply execute_together(Engine& engine, Call call) {
  const CommandSpec& spec = *call.spec;
  std::vector<std::string> earlier;
  std::size_t destination = 0;
  Seen overwritten;
  for (parts::Patience patience{engine.sender()};;) {
    Reply step =
        overwritten ? keyspace::store_over(engine, call, destination, overwritten) : on_plain(engine, call);
    auto reply = co_await io::attempt(std::move(step));
    if (reply) {
      for (const cluster::KeyPosition& key : call.keys) {
        const LiveRule* rule = key.written ? engine.rules()->find(call.words[key.word]) : nullptr;
        if (traits_of(rule).splits_kind(spec.kind)) engine.sample(call.words[key.word]);
      }
      co_return std::move(*reply);
    }
    if (!reply.failure.is_outdated()) co_await io::fail(reply.failure);
    co_await patience.wait();

    std::vector<std::string> picture;
    overwritten = nullptr;
    bool has_other_kind = false;
    for (const cluster::KeyPosition& key : call.keys) {
      const Seen seen = co_await engine.store().open(std::string{call.words[key.word]});
      picture.push_back(seen->descriptor ? seen->stored : seen->type);
      if (!seen->descriptor) continue;
      if (call.spec->name == "msetnx") {
        co_await end_if_lapsed(engine, call, seen);
        co_return resp::integer(0);
      }
      if (spec.is(Trait::names_patterns) && key.word == 1)
        co_return co_await sort_in_proxy(engine, call, seen);
      if (spec.access == Access::stores && key.written) {
        overwritten = seen;
        destination = key.word;
      } else if (spec.kind == seen->descriptor->layout.kind) {
        co_await make_whole(engine, call, seen->key);
        co_await io::start_over();
      } else {
        has_other_kind = true;
      }
    }
    // It failed between two looks that agree. Either a key has the wrong type, or a lock came and went.
    if (picture == earlier && spec.access != Access::keyspace) {
      if (!has_other_kind) co_return co_await locking::run_alone(engine, call);
      co_return resp::error(spec.name == "lcs" ? no_strings : resp::wrong_type);
    }
    earlier = std::move(picture);
  }
}

}  // namespace keyfan::splitting
