#include "forms/splitting/keyspace.hpp"

#include "forms/splitting/evictable.hpp"
#include "forms/splitting/set_options.hpp"
#include "forms/splitting/split_form.hpp"
#include "parts/evictable.hpp"
#include "parts/failures.hpp"
#include "parts/lifecycle.hpp"
#include "resp/framer.hpp"

namespace keyfan::keyspace {
namespace {

using cluster::Command;
using parts::NodeTime;

const cluster::Script dumps_descriptor_script{
    "",
#include "forms/splitting/dumps_descriptor.lua.inc"
};

Reply expire(Engine& engine, Call call, parts::Seen seen) {
  // Redis judges the arguments, on a key that is not there.
  const std::string nothing = parts::never_key(cluster::slot_of(seen->key));
  if (!is_sound_expire(call))
    co_await cluster::call(engine.sender(), Command::on_key(call.words[0], nothing, call.words.subspan(2)));

  const std::string& name = call.spec->name;
  const Expiring wanted = read_expire(call, *seen);
  if (!wanted.at) co_return resp::error("ERR invalid expire time in '" + name + "' command");
  if (!wanted.is_stopped) co_await set_expiry(engine, seen, wanted.at, !name.ends_with("at"));
  co_return resp::integer(wanted.is_stopped ? 0 : 1);
}

/// After a key without a TTL has got one.
io::Task<> follow_first_expiry(Engine& engine, parts::Seen changed) {
  // Other proxies learn of the TTL when their leases end.
  const bool may_lapse =
      co_await split_form(changed->descriptor->layout.kind).may_lapse_soon(engine, changed);
  if (may_lapse) co_await io::sleep(engine.sender().clock(), parts::lease_time);
  co_return {};
}

/// After an expiry was brought forward to within a lease. Other proxies go on using the parts until their
/// leases end, so the reply waits: until the `ttl` that is left ends with them, or for a date, until the key
/// is gone.
io::Task<> outlast_leases(parts::Store& store, parts::Seen changed, parts::Millis ttl, bool is_span) {
  if (!changed->expires) co_return {};
  const parts::Millis left = *changed->expires - changed->now;
  co_await io::sleep(store.sender().clock(), is_span ? left - ttl : left + parts::Millis{1});
  if (!is_span) co_await store.open(changed->key);
  co_return {};
}

/// Runs `words`, with a staged key as word `word`, and makes that key's value the split key's successor.
Reply replace(Engine& engine, parts::Seen seen, std::vector<std::string_view> words, std::size_t word,
              parts::Expiry expiry) {
  parts::Store& store = engine.store();
  parts::Layout layout = store.new_layout(seen->key, parts::Kind::string, seen->descriptor->layout.rule);
  layout.parts = parts::PartSet::first(1);
  parts::Draft draft = co_await parts::Draft::begin(store, seen, layout);
  const std::string staged = layout.name(0);
  words[word] = staged;
  Command command{layout.start, words};
  const resp::Frame reply = co_await cluster::frame(engine.sender(), std::move(command));
  if (!resp::is_error(reply)) {
    const bool installed = co_await parts::install(store, seen, draft, expiry, true);
    if (installed) co_return reply;
  }
  co_await io::attempt(draft.discard());
  if (!resp::is_error(reply) || resp::is_wrong_type(reply)) co_await io::start_over();
  co_await io::fail(std::string{resp::payload(reply)});
  co_return {};
}

/// Serves the commands up to one that would end the key within a lease.
io::Task<> try_expiries(Engine& engine, std::span<const Call> calls, splitting::Frames& replies) {
  const parts::Seen seen = co_await engine.store().open(std::string{calls[0].key()});
  if (!seen->descriptor) co_return {};
  co_await end_if_lapsed(engine, calls[0], seen);
  parts::Sighting state{.expires = seen->expires, .now = seen->now};
  for (const Call& call : calls) {
    const Expiring wanted = read_expire(call, state);
    if (!wanted.at || *wanted.at < seen->now + parts::lease_time) break;
    if (!wanted.is_stopped) state.expires = wanted.at;
    replies.push_back(resp::integer(wanted.is_stopped ? 0 : 1));
  }
  if (state.expires != seen->expires) co_await set_expiry(engine, seen, state.expires, true);
  co_return {};
}

}  // namespace

bool is_sound_expire(const Call& call) {
  const auto is_flag = [](std::string_view word) {
    return resp::is(word, "nx") || resp::is(word, "xx") || resp::is(word, "gt") || resp::is(word, "lt");
  };
  return is_among(call.spec->name, "expire expireat pexpire pexpireat") && resp::to_integer(call.words[2]) &&
         (call.words.size() == 3 || (call.words.size() == 4 && is_flag(call.words[3])));
}

bool is_refresh(Engine& engine, const Call& call, const parts::Sighting& leased) {
  // A lease's idea of the expiry is as old as the lease.
  constexpr auto longest = 2 * parts::lease_time;
  if (!leased.expires || call.words.size() != 3 || !is_among(call.spec->name, "expire pexpire")) return false;
  const parts::Sighting now{.now = engine.store().node_now(leased)};
  const std::optional<NodeTime> wanted = read_expire(call, now).at;
  return wanted >= leased.expires && *wanted - *leased.expires <= longest &&
         *leased.expires - now.now > longest;
}

io::Task<splitting::Frames> expire_together(Engine& engine, std::span<const Call> calls) {
  for (parts::Patience patience{engine.sender()};;) {
    splitting::Frames replies;
    auto done = co_await io::attempt(try_expiries(engine, calls, replies));
    if (done) co_return std::move(replies);
    if (done.failure.is_outdated()) done = co_await io::attempt(patience.wait());
    if (!done) co_return splitting::Frames(calls.size(), resp::error(done.failure.message));
  }
}

std::optional<resp::Frame> read(const Call& call, const parts::Sighting& seen) {
  const std::string& name = call.spec->name;
  if (name == "exists" || name == "touch") return resp::integer(seen.exists() ? 1 : 0);
  if (name == "type") return resp::Writer{}.status(seen.type).take();
  if (!call.spec->is(Trait::reads_expiry)) return std::nullopt;
  if (!seen.expires) return resp::integer(seen.exists() ? -1 : -2);
  const std::int64_t since = name.ends_with("ttl") ? parts::millis_of(seen.now) : 0;
  const auto millis =
      static_cast<std::uint64_t>(std::max<std::int64_t>(0, parts::millis_of(*seen.expires) - since));
  return resp::integer(name.starts_with('p') ? static_cast<std::int64_t>(millis)
                                             : static_cast<std::int64_t>(millis + 500) / 1000);
}

io::Task<> set_expiry(Engine& engine, parts::Seen seen, std::optional<NodeTime> expiry, bool is_span) {
  parts::Store& store = engine.store();
  if (!expiry || *expiry <= seen->now) {
    io::Task<bool> step = expiry ? parts::remove(store, seen) : parts::persist(store, seen);
    const bool done = co_await std::move(step);
    if (!done) co_await io::start_over();
    co_return {};
  }
  const bool is_cut = !seen->expires || *expiry < *seen->expires;
  parts::Expiry change = parts::Expiry::set(expiry);
  change.may_slip = is_cut && is_span;
  const parts::Seen changed = co_await store.swap(seen, *seen->descriptor, change);
  if (!changed) co_await io::start_over();
  co_await io::took_effect();
  // A write must know that the key has a TTL, which a new hash would not inherit.
  if (!seen->expires) store.recalls().recall(cluster::slot_of(seen->key));
  if (changed->descriptor)
    splitting::expect_expiry(engine, *changed, changed->descriptor->layout.id, changed->expires);
  if (is_cut && *expiry < changed->now + parts::lease_time) {
    co_await outlast_leases(store, changed, *expiry - seen->now, is_span);
  } else if (!seen->expires && changed->descriptor) {
    co_await follow_first_expiry(engine, changed);
  }
  if (!seen->expires) co_await splitting::offer_for_eviction(engine, seen->key);
  co_return {};
}

Expiring read_expire(const Call& call, const parts::Sighting& seen) {
  const std::string& name = call.spec->name;
  std::int64_t millis = 0;
  if (__builtin_mul_overflow(resp::to_integer(call.words[2]).value_or(0), name.starts_with('p') ? 1 : 1000,
                             &millis) ||
      __builtin_add_overflow(millis, name.ends_with("at") ? 0 : parts::millis_of(seen.now), &millis))
    return {};
  const NodeTime at = parts::node_time(millis);
  const auto& current = seen.expires;
  return {at, std::ranges::any_of(call.words.subspan(3), [&](std::string_view flag) {
            return (resp::is(flag, "nx") && current) || (resp::is(flag, "xx") && !current) ||
                   (resp::is(flag, "gt") && (!current || at <= *current)) ||
                   (resp::is(flag, "lt") && current && at >= *current);
          })};
}

io::Task<> follow_expiry(Engine& engine, parts::Seen before) {
  parts::Store& store = engine.store();
  if (before->expires && before->expires > before->now + parts::lease_time) co_return {};
  store.recalls().recall(cluster::slot_of(before->key));
  const parts::Seen changed = co_await store.look(before->key);
  if (before->expires || !changed->descriptor) co_return {};
  splitting::expect_expiry(engine, *changed, changed->descriptor->layout.id, changed->expires);
  co_await follow_first_expiry(engine, changed);
  co_return co_await splitting::offer_for_eviction(engine, before->key);
}

Reply change(Engine& engine, Call call, parts::Seen seen) {
  const std::string& name = call.spec->name;
  if (name == "persist") {
    if (seen->expires) co_await set_expiry(engine, seen, std::nullopt);
    co_return resp::integer(seen->expires ? 1 : 0);
  }
  if (name != "del" && name != "unlink") co_return co_await expire(engine, call, seen);
  co_await set_expiry(engine, seen, seen->now);
  co_return resp::integer(1);
}

Reply overwrite(Engine& engine, Call call, parts::Seen seen) {
  const SetRequest request = co_await read_set(call, seen->now);
  if (request.get) co_return resp::error(resp::wrong_type);
  const bool writes = !request.stopped_by(true);
  if (writes) {
    std::vector<std::string_view> words{"SET", "", request.value};
    co_await replace(engine, seen, std::move(words), 1, request.expiry);
  }
  co_return request.reply(writes, std::nullopt, call.protocol);
}

bool may_restore_descriptor(const Call& call) {
  if (call.spec->access != Access::stores || call.spec->name != "restore" || call.words[3].empty())
    return false;
  const auto type = static_cast<unsigned char>(call.words[3][0]);
  return type == 15 || type == 19 || type == 21 || type > 25;
}

io::Task<> refuse_descriptor(Engine& engine, Call call) {
  const cluster::Slot slot = cluster::slot_of(call.key());
  Command trial = Command::eval(dumps_descriptor_script, slot, 1, parts::stand_in(slot), call.words[3]);
  const resp::Value found = co_await cluster::call(engine.sender(), std::move(trial));
  if (found.integer == 1)
    co_await io::fail(
        "ERR keyfan refuses RESTORE of a split key's descriptor: take the DUMP through keyfan too");
  co_return {};
}

Reply restore_over(Engine& engine, Call call, parts::Seen seen) {
  const auto has = [&call](std::string_view option) {
    return std::ranges::any_of(call.words.subspan(4),
                               [option](std::string_view word) { return resp::is(word, option); });
  };
  if (!has("replace")) return io::ready(resp::error("BUSYKEY Target key name already exists."));
  // Redis judges the TTL when it restores the staged key.
  const std::int64_t ttl = std::min(resp::to_integer(call.words[2]).value_or(0), std::int64_t{1} << 62);
  std::optional<NodeTime> expires;
  if (ttl > 0) expires = parts::node_time(ttl + (has("absttl") ? 0 : parts::millis_of(seen->now)));
  return replace(engine, std::move(seen), {call.words.begin(), call.words.end()}, 1,
                 parts::Expiry::set(expires));
}

Reply store_over(Engine& engine, Call call, std::size_t word, parts::Seen seen) {
  return replace(engine, std::move(seen), {call.words.begin(), call.words.end()}, word,
                 parts::Expiry::set(std::nullopt));
}

}  // namespace keyfan::keyspace
