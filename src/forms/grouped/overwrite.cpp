#include "forms/grouped/overwrite.hpp"

#include "engine/dialect.hpp"
#include "forms/grouped/object.hpp"
#include "forms/grouped/place.hpp"
#include "forms/splitting/plain.hpp"

namespace keyfan::grouped {
namespace {

const cluster::Script spare_script{
    "",
#include "forms/grouped/spare.lua.inc"
};

bool moves_a_value(const Call& call) { return call.spec->name == "rename" || call.spec->name == "copy"; }

bool overwrites(const Call& call) {
  const std::string& name = call.spec->name;
  const auto has_option = [&](std::string_view option) {
    return std::ranges::any_of(call.words.subspan(3),
                               [&](std::string_view word) { return is_option(word, option); });
  };
  if (name == "set") return !has_option("nx") && !has_option("get");
  // The first byte of a dump is its type: these are the encodings of a hash.
  constexpr std::string_view hashes = "\x04\x09\x0d\x10\x16\x17\x18\x19";
  if (name == "restore")
    return has_option("replace") && call.words[3].substr(0, 1).find_first_of(hashes) != 0;
  if (name == "copy") return has_option("replace");
  return name == "rename" || name == "mset" || name == "msetex" ||
         (call.spec->access == Access::stores && name != "setnx");
}

/// Whether the command would overwrite this key of its own, which may be an object.
bool would_overwrite(const Call& call, const RuleSet& rules, std::size_t key) {
  const std::string_view name = call.key(key);
  if (!call.keys[key].written || !rules.may_be_object(name) || (key == 0 && moves_a_value(call)))
    return false;
  // A write to a grouped key goes to a field, and leaves an object of that name alone.
  return !groups(rules.find(name)) && overwrites(call);
}

io::Task<bool> is_hash(Engine& engine, std::string key) {
  const parts::Seen seen = co_await engine.store().look(std::move(key));
  co_return seen->type == "hash";
}

io::Task<bool> holds_keys(Engine& engine, std::string key) {
  const std::vector<std::string> name{std::move(key)};
  const std::vector<std::string> keys = co_await keys_in(engine, name);
  co_return !keys.empty();
}

}  // namespace

bool may_overwrite(const Call& call, const RuleSet& rules) {
  for (std::size_t key = 0; key < call.keys.size(); ++key) {
    if (would_overwrite(call, rules, key)) return true;
  }
  return false;
}

std::string overwrite_refusal(const Call& call, const RuleSet& rules) {
  for (std::size_t key = 0; key < call.keys.size(); ++key) {
    if (!would_overwrite(call, rules, key)) continue;
    const auto starts = [&](const std::string& prefix) { return call.key(key).starts_with(prefix); };
    for (const LiveRule& rule : rules.all()) {
      if (std::ranges::none_of(RuleSet::object_prefixes(rule), starts)) continue;
      return refusal_text(
          call, rule,
          "it would overwrite a hash whose fields are grouped keys; DEL that first to delete them all");
    }
  }
  return {};
}

std::optional<cluster::Command> sparing_objects(const Call& call, const RuleSet& rules) {
  const std::string refusal = overwrite_refusal(call, rules);
  if (refusal.empty() || !call.is_in_one_slot() || call.words.size() > splitting::most_guarded_words)
    return std::nullopt;
  cluster::Command script =
      cluster::Command::eval(spare_script, cluster::slot_of(call.key()), call.keys.size());
  std::string guarded;
  for (std::size_t key = 0; key < call.keys.size(); ++key) {
    script.add(call.key(key));
    guarded += would_overwrite(call, rules, key) ? '1' : '0';
  }
  script.add(refusal, moves_a_value(call) ? 1 : 0, guarded, call.words).speaking(call.protocol);
  return script;
}

io::Task<> spare_objects(Engine& engine, Call call) {
  const std::string refusal = overwrite_refusal(call, *engine.rules());
  if (refusal.empty()) co_return {};
  std::vector<io::Task<bool>> looks;
  for (std::size_t key = 0; key < call.keys.size(); ++key) {
    if (would_overwrite(call, *engine.rules(), key))
      looks.push_back(holds_keys(engine, std::string{call.key(key)}));
  }
  const std::vector<bool> hashes = co_await io::all(std::move(looks));
  if (std::ranges::count(hashes, true) == 0) co_return {};
  bool brings_a_hash = false;
  if (moves_a_value(call)) brings_a_hash = co_await is_hash(engine, std::string{call.key()});
  if (!brings_a_hash) co_await io::fail(refusal);
  co_return {};
}

}  // namespace keyfan::grouped
