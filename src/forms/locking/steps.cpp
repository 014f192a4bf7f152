// Each kind of command under locks.

#include "forms/locking/steps.hpp"

#include "forms/splitting/keyspace.hpp"
#include "forms/splitting/whole.hpp"
#include "parts/move_number.hpp"
#include "resp/framer.hpp"

namespace keyfan::locking {
namespace {

using Words = std::vector<std::string_view>;

constexpr std::string_view key_reads = "exists expiretime pexpiretime pttl touch ttl type";
constexpr std::string_view expiry_writes = "expire expireat persist pexpire pexpireat";
constexpr std::string_view moves = "lmove rpoplpush smove";

/// Other proxies go on using a key's parts until their leases end, so no commit may have it expire sooner.
bool outlasts_leases(const Engine& engine, std::optional<parts::NodeTime> expiry, parts::NodeTime now) {
  return expiry && *expiry >= now + parts::lease_time + parts::ticket_time(engine.sender());
}

/// For a command that is to run on a locked descriptor as on any key.
bool suits_descriptor(Engine& engine, const Call& call, const parts::Sighting& seen) {
  if (call.spec->name == "persist") return !parts::may_have_ttls(*seen.descriptor);
  if (!is_among(call.spec->name, expiry_writes) || seen.descriptor->layout.kind == parts::Kind::list)
    return true;
  const parts::Sighting now{.now = engine.store().node_now(seen)};
  return outlasts_leases(engine, keyspace::read_expire(call, now).at, now.now);
}

bool is_one_of(std::string_view type_reply, std::string_view type) {
  return resp::payload(type_reply) == type || resp::payload(type_reply) == "none";
}

}  // namespace

bool has_steps(const Call& call) {
  return call.spec->scatter != nullptr || call.spec->name == "msetnx" || is_among(call.spec->name, moves);
}

bool fits_locks(const Call& call, parts::Kind kind) {
  const CommandSpec& spec = *call.spec;
  const SplitForm::Locking locking = split_form(kind).locking();
  if (locking == SplitForm::Locking::none) return false;
  if (spec.kind == kind)
    return is_among(spec.name, moves) ||
           (spec.one_key && !spec.is(Trait::blocking) && !splitting::needs_whole(call, kind) &&
            split_form(kind).runs_locked(call));
  if (is_among(spec.name, key_reads)) return true;
  if (is_among(spec.name, expiry_writes)) return call.words.size() == 2 || keyspace::is_sound_expire(call);
  return locking == SplitForm::Locking::descriptor && is_among(spec.name, "del unlink");
}

Reply Attempt::execute(Call call) {
  const auto is_split = [&](const cluster::KeyPosition& key) {
    return keys_[call.words[key.word]].has_value();
  };
  const auto split = std::ranges::find_if(call.keys, is_split);
  if (split == call.keys.end() && call.is_in_one_slot()) co_return co_await on_plain(call);
  if (call.keys.size() > 1 && has_steps(call)) co_return co_await in_steps(call);
  Split& key = *keys_[call.words[split->word]];
  if (call.keys.size() > 1 || (!key.is_described && !fits_locks(call, key.seen->descriptor->layout.kind)))
    co_await give_up_on(key.seen->key);
  Reply steps = key.is_described ? on_descriptor(call, key) : on_buckets(call, key);
  co_return co_await std::move(steps);
}

Reply Attempt::step(Words words, resp::Protocol protocol) {
  const CommandSpec* spec = engine_.commands()->find(words);
  const cluster::KeyPosition key{1, !spec->read_only};
  const Call call{spec, words, {&key, 1}, protocol};
  co_return co_await execute(call);
}

Reply Attempt::probe(std::vector<std::string> words) {
  const std::optional<Split>& split = keys_.find(words[1])->second;
  if (split && !split->is_described && words[0] == "EXISTS") co_return resp::integer(1);
  Words views{words.begin(), words.end()};
  co_return co_await step(std::move(views));
}

Reply Attempt::on_plain(Call call, bool takes_descriptor) {
  parts::KeyWork work{.words = {call.words.begin(), call.words.end()}, .takes_descriptor = takes_descriptor};
  for (const cluster::KeyPosition& key : call.keys)
    work.keys.push_back({key.word, key.written || takes_descriptor});
  return locks_->run(std::move(work));
}

Reply Attempt::by_handler(Call call, const Split& key) {
  return call.spec->handler->run(engine_, call, *rules_->find(key.seen->key), key.seen);
}

Reply Attempt::on_buckets(Call call, Split& key) {
  return call.spec->kind ? by_handler(call, key) : on_expiry(call, key);
}

Reply Attempt::on_expiry(Call call, Split& key) {
  if (!key.look) {
    // Transactions take turns on the descriptor by way of the bucket beside it.
    std::vector<std::uint32_t> first(1, 0);
    co_await locks_->take(*key.seen, std::move(first));
    const parts::Seen look = co_await engine_.store().peek(key.seen->key);
    if (!look->descriptor || look->descriptor->layout.id != key.seen->descriptor->layout.id ||
        look->expired() ||
        (look->descriptor->state != parts::State::stable && look->descriptor->state != parts::State::moving))
      co_await io::start_over();
    key.look = look;
    key.expires = look->expires;
  }
  parts::Sighting now{.type = key.look->type, .expires = key.expires, .now = key.look->now};
  if (auto answer = keyspace::read(call, now)) co_return std::move(*answer);
  if (call.spec->name == "persist") {
    if (key.expires && parts::may_have_ttls(*key.look->descriptor)) co_await give_up_on(key.seen->key);
    co_return resp::integer(std::exchange(key.expires, std::nullopt) ? 1 : 0);
  }
  const keyspace::Expiring wanted = keyspace::read_expire(call, now);
  if (wanted.at && wanted.is_stopped) co_return resp::integer(0);
  const bool is_extension = key.look->expires && wanted.at >= key.look->expires;
  if (!is_extension && !outlasts_leases(engine_, wanted.at, now.now)) co_await give_up_on(key.seen->key);
  key.expires = wanted.at;
  co_return resp::integer(1);
}

/// The copy of its descriptor takes commands on the key as a whole. Once that has ended, the key is plain.
Reply Attempt::on_descriptor(Call call, Split& key) {
  const std::string name = key.seen->key;
  const Words ask{"XREVRANGE", name, "+", "-", "COUNT", "1"};
  const cluster::KeyPosition position{1, false};
  const Call look{call.spec, ask, {&position, 1}};
  const parts::Layout layout = key.seen->descriptor->layout;
  io::Signal* const deferring = std::exchange(locks_->deferring, nullptr);
  if (!std::exchange(key.is_taken, true)) {
    const resp::Frame entry = co_await on_plain(look, true);
    std::optional<parts::Descriptor> now = parts::Descriptor::parse(resp::Value::parse(entry)[0][1][1].text);
    if (!now || now->layout.id != layout.id) co_await io::start_over();
    locks_->descriptors[name] = std::move(*now);
  }
  const bool fits = fits_locks(call, layout.kind) && suits_descriptor(engine_, call, *key.seen);
  if (fits && !call.spec->kind && call.spec->name != "type") co_return co_await on_plain(call);
  if (fits && call.spec->kind && layout.kind != parts::Kind::list) {
    locks_->deferring = deferring;
    co_return co_await by_handler(call, key);
  }
  if (fits && call.spec->kind) {
    // A list's handlers send their own scripts, so the ticket is renewed here.
    co_await locks_->flush();
    auto reply = co_await io::attempt(by_handler(call, key));
    if (reply) co_return std::move(*reply);
    if (!reply.failure.is_outdated()) co_await io::fail(reply.failure);
  }
  const resp::Frame entry = co_await on_plain(look);
  if (entry == "*0\r\n") {
    keys_[name].reset();
    co_return co_await on_plain(call);
  }
  if (call.spec->name == "type") co_return resp::Writer{}.status(name_of(layout.kind)).take();
  if (fits) co_await io::start_over();
  co_await give_up_on(name);
  co_return {};
}

Reply Attempt::in_steps(Call call) {
  locks_->deferring = nullptr;
  if (call.spec->scatter != nullptr) return key_by_key(call);
  if (call.spec->name == "msetnx") return set_unless_any(call);
  return call.spec->name == "smove" ? move_member(call) : move_element(call);
}

Reply Attempt::key_by_key(Call call) {
  const Scatter& how = *call.spec->scatter;
  if ((call.words.size() - 1) % how.words != 0) co_return resp::error(resp::wrong_arity(how.name));
  std::int64_t sum = 0;
  resp::Writer values{call.protocol};
  values.array(call.keys.size());
  for (const cluster::KeyPosition& key : call.keys) {
    Words words(1, how.piece);
    for (const std::string_view word : call.words.subspan(key.word, how.words)) words.push_back(word);
    const resp::Frame reply = co_await step(std::move(words), call.protocol);
    resp::is_error(reply) ? values.null() : values.raw(reply);
    if (how.merge == Scatter::Merge::sum) sum += resp::to_integer(resp::payload(reply)).value_or(0);
  }
  if (how.merge == Scatter::Merge::values) co_return values.take();
  co_return how.merge == Scatter::Merge::sum ? resp::integer(sum) : resp::ok();
}

Reply Attempt::set_unless_any(Call call) {
  if (call.words.size() % 2 == 0) co_return resp::error(resp::wrong_arity(call.spec->name));
  for (const cluster::KeyPosition& key : call.keys) {
    Words exists{"EXISTS", call.words[key.word]};
    const resp::Frame count = co_await step(std::move(exists));
    if (count != resp::integer(0)) co_return resp::integer(0);
  }
  for (const cluster::KeyPosition& key : call.keys) {
    Words set{"SET", call.words[key.word], call.words[key.word + 1]};
    co_await step(std::move(set));
  }
  co_return resp::integer(1);
}

Reply Attempt::move_element(Call call) {
  const bool names_sides = call.spec->name == "lmove";
  const std::string_view from = names_sides ? call.words[3] : "right";
  const std::string_view to = names_sides ? call.words[4] : "left";
  for (const std::string_view side : {from, to}) {
    if (!resp::is(side, "left") && !resp::is(side, "right")) co_return resp::error(resp::syntax_error);
  }
  Words peek{"LINDEX", call.key(0), resp::is(from, "left") ? "0" : "-1"};
  const resp::Frame element = co_await step(std::move(peek), call.protocol);
  if (resp::is_null(element)) co_return resp::null(call.protocol);
  if (resp::is_error(element)) co_return element;
  // The push comes first: it may fail, and a list that is rotated must not end.
  const bool is_in_place = call.key(0) == call.key(1) && resp::is(from, "left") == resp::is(to, "left");
  if (is_in_place) co_return element;
  Words push{resp::is(to, "left") ? "LPUSH" : "RPUSH", call.key(1), resp::payload(element)};
  const resp::Frame pushed = co_await step(std::move(push));
  if (resp::is_error(pushed)) co_return pushed;
  Words pop{resp::is(from, "left") ? "LPOP" : "RPOP", call.key(0)};
  co_await step(std::move(pop));
  co_return element;
}

Reply Attempt::move_member(Call call) {
  const std::string_view member = call.words[3];
  Words in_source{"SISMEMBER", call.key(0), member};
  const resp::Frame present = co_await step(std::move(in_source));
  if (resp::is_error(present) || call.key(0) == call.key(1)) co_return present;
  if (present == resp::integer(0)) {
    // Redis faults the destination's type only if the source exists.
    Words source{"EXISTS", call.key(0)};
    const resp::Frame exists = co_await step(std::move(source));
    Words destination{"TYPE", call.key(1)};
    const resp::Frame type = co_await step(std::move(destination));
    co_return exists == resp::integer(0) || is_one_of(type, "set") ? present : resp::error(resp::wrong_type);
  }
  Words add{"SADD", call.key(1), member};
  const resp::Frame added = co_await step(std::move(add));
  if (resp::is_error(added)) co_return added;
  Words remove{"SREM", call.key(0), member};
  co_return co_await step(std::move(remove));
}

}  // namespace keyfan::locking
