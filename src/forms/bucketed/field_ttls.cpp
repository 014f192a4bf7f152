#include "forms/bucketed/field_ttls.hpp"

#include <algorithm>
#include <array>

#include "engine/dialect.hpp"
#include "forms/bucketed/collections.hpp"
#include "forms/bucketed/elements.hpp"
#include "forms/bucketed/emptiness.hpp"
#include "forms/splitting/plain.hpp"
#include "parts/through.hpp"
#include "resp/framer.hpp"

namespace keyfan::bucketed::field_ttls {
namespace {

const cluster::Script unless_empty_script{
    "",
#include "forms/bucketed/unless_empty.lua.inc"
};

bool has_option(const Elements& fields, std::string_view name) {
  const auto is_it = [name](std::string_view word) { return is_option(word, name); };
  return std::ranges::any_of(fields.options, is_it) || std::ranges::any_of(fields.tail, is_it);
}

/// Whether the command could remove a field at once: by its nature, or by a time that is not after `now`.
/// Without `now`, any date could have passed.
bool may_remove(const Call& call, const Elements& fields, std::optional<parts::NodeTime> now) {
  const std::string& name = call.spec->name;
  if (call.spec->read_only) return false;
  if (name == "hgetdel") return true;
  const bool is_date = name.ends_with("at") || has_option(fields, "exat") || has_option(fields, "pxat");
  if (is_date && !now) return true;
  const bool in_millis = name.starts_with("hp") || has_option(fields, "pxat");
  // Nodes' clocks differ a little.
  const std::int64_t past = is_date ? parts::millis_of(*now + parts::owner_time) / (in_millis ? 1 : 1000) : 0;
  const auto has_passed = [past](std::string_view word) {
    const auto time = resp::to_integer(word);
    return time && *time <= past;
  };
  return std::ranges::any_of(fields.options, has_passed) || std::ranges::any_of(fields.tail, has_passed);
}

/// The server's error for words that hold no list of fields. Should it accept them, nothing stays behind.
Reply fault_in(Engine& engine, Call call, const LiveRule& rule) {
  const cluster::Slot slot = cluster::slot_of(call.key());
  const std::string name = parts::stand_in(slot);
  cluster::Command exec{slot, "EXEC"};
  exec.after(cluster::Command{slot, "MULTI"})
      .after(cluster::Command{slot, call.words[0], name, call.words.subspan(2)})
      .after(cluster::Command{slot, "UNLINK", name});
  const resp::Value replies = co_await cluster::call(engine.sender(), std::move(exec));
  if (replies[0].is_error()) co_return resp::error(replies[0].text);
  co_return resp::error(refusal_text(call, rule, "it has no list of fields that keyfan can read"));
}

}  // namespace

Reply run(Engine& engine, Call call, const LiveRule& rule, parts::Seen seen) {
  const std::optional<Elements> fields = fields_of(call);
  if (!fields) co_return co_await fault_in(engine, call, rule);

  Effect effect = call.spec->read_only ? Effect::reads : Effect::writes;
  if (may_remove(call, *fields, seen->now)) effect = Effect::may_remove;
  const auto answers = co_await on_elements(engine, hashes, std::move(seen), call.words[0], *fields, effect);
  if (call.spec->name == "hsetex") co_return answers[0].reply;
  co_return array_of(answers, fields->size(), call.protocol);
}

bool one_field(const Call& call, const parts::Descriptor& descriptor, Shortcut& shortcut) {
  const std::optional<Elements> fields = fields_of(call);
  if (!fields || fields->size() != 1 || may_remove(call, *fields, std::nullopt) || is_conditional(call))
    return false;
  aim(call, descriptor.layout, shortcut, fields->words.data() - call.words.data());
  return true;
}

bool is_conditional(const Call& call) {
  const std::optional<Elements> fields = call.spec->name == "hsetex" ? fields_of(call) : std::nullopt;
  return fields && (has_option(*fields, "nx") || has_option(*fields, "xx") ||
                    (fields->size() > 1 && (has_option(*fields, "fnx") || has_option(*fields, "fxx"))));
}

bool may_inherit(const Engine& engine, const Call& call, const parts::Sighting& seen) {
  constexpr std::array<std::string_view, 6> adding{"hset",   "hmset",   "hsetnx",
                                                   "hsetex", "hincrby", "hincrbyfloat"};
  return seen.expires && std::ranges::count(adding, call.spec->name) > 0 && fields_may_expire(engine);
}

void guard(Shortcut& shortcut) {
  std::vector<std::string_view> words = resp::elements(shortcut.wire.view());
  std::ranges::transform(words, words.begin(), resp::payload);
  // The script goes in full: a NOSCRIPT would let the commands behind this one overtake it.
  const std::array<std::string_view, 4> head{"EVAL", unless_empty_script.text(), "1", words[1]};
  shortcut.wire = resp::request(head, words);
  shortcut.way ^=
      std::uint64_t{1} << 31;  // A read of the field is never turned back, so it must not fly along.
  shortcut.settle = [](io::Bytes& reply, resp::Protocol protocol) {
    reply.remove_prefix(integer_disguise(reply.view()));
    return splitting::unless_wrong_type(reply, protocol);
  };
}

io::Task<bool> may_all_expire_soon(Engine& engine, parts::Seen seen) {
  if (!is_split(hashes, *seen) || !fields_may_expire(engine)) co_return false;
  const std::vector<std::uint32_t> buckets = seen->descriptor->layout.parts.list();
  for (const std::uint32_t bucket : buckets) {
    const resp::Value field =
        co_await cluster::try_call(engine.sender(), parts::on_part(*seen, bucket, hashes.pick, {}));
    if (field.is_error()) break;
    if (field.is_null()) continue;
    const std::array<std::string_view, 3> words{"FIELDS", "1", field.text};
    const resp::Value ttl =
        co_await cluster::try_call(engine.sender(), parts::on_part(*seen, bucket, "HPTTL", words));
    co_return ttl.is_error() || (ttl[0].integer != -1 && ttl[0].integer <= parts::lease_time.count());
  }
  co_return true;
}

io::Task<> end_if_expired(Engine& engine, parts::Seen seen) {
  if (!is_split(hashes, *seen) || !fields_may_expire(engine)) co_return {};
  // This bucket lies beside the descriptor, so a big hash needs no other node.
  cluster::Command probe = parts::on_part(*seen, 0, hashes.pick, {});
  const resp::Value field = co_await cluster::try_call(engine.sender(), std::move(probe));
  if (!field.is_null()) co_return {};
  // Where a node is away, the hash counts as existing.
  const auto searched = co_await io::attempt(end_when_empty(engine.store(), hashes, seen, 0, true));
  if (!searched) co_return {};
  const parts::Seen now = co_await engine.store().open(seen->key);
  if (!now->descriptor || now->descriptor->layout.id != seen->descriptor->layout.id)
    co_await io::start_over();
  co_return {};
}

}  // namespace keyfan::bucketed::field_ttls
