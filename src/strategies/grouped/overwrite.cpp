#include "strategies/grouped/overwrite.hpp"

#include "strategies/dialect.hpp"
#include "strategies/grouped/place.hpp"
#include "strategies/plain.hpp"
#include "strategies/refusal.hpp"
#include "strategies/several_keys.hpp"

namespace keyfan::strategies::grouped {
namespace {

const cluster::Script spare_script{
    "",
#include "strategies/grouped/spare.lua.inc"
};

bool moves_a_value(const Call& call) { return call.info->name == "rename" || call.info->name == "copy"; }

bool overwrites(const Engine& engine, const Call& call) {
  const std::string& name = call.info->name;
  const auto has_option = [&](std::string_view option) {
    return std::ranges::any_of(call.words.subspan(3),
                               [&](std::string_view word) { return is_option(word, option); });
  };
  if (name == "set") return !has_option("nx") && !has_option("get");
  if (name == "copy") return has_option("replace");
  return name == "rename" || name == "mset" || name == "msetex" ||
         (engine.plan(call).access == Access::stores && name != "setnx");
}

/// The rule that may keep keys in the command's key, if the command would overwrite that.
const LiveRule* owner_of(const Engine& engine, const Call& call, std::size_t key) {
  const std::string_view name = call.key(key);
  const parts::RuleSet& rules = *engine.rules();
  if (!call.keys[key].written || !rules.may_be_object(name) || (key == 0 && moves_a_value(call)))
    return nullptr;
  // A write to a grouped key goes to a field, and leaves an object of that name alone.
  if (groups(rules.find(name)) || !overwrites(engine, call)) return nullptr;
  for (const LiveRule& rule : rules.all()) {
    const auto starts = [name](const std::string& prefix) { return name.starts_with(prefix); };
    if (std::ranges::any_of(parts::RuleSet::object_prefixes(rule), starts)) return &rule;
  }
  return nullptr;
}

io::Task<bool> is_hash(Engine& engine, std::string key) {
  const parts::Seen seen = co_await engine.store().look(std::move(key));
  co_return seen->type == "hash";
}

}  // namespace

std::string overwrite_refusal(const Engine& engine, const Call& call) {
  for (std::size_t key = 0; key < call.keys.size(); ++key) {
    if (const LiveRule* rule = owner_of(engine, call, key)) {
      return refusal_text(
          call, *rule,
          "it would overwrite a hash whose fields are grouped keys; DEL that first to delete them all");
    }
  }
  return {};
}

std::optional<cluster::Command> sparing_objects(const Engine& engine, const Call& call) {
  const std::string refusal = overwrite_refusal(engine, call);
  if (refusal.empty() || !is_in_one_slot(call) || call.words.size() > splitting::most_guarded_words)
    return std::nullopt;
  cluster::Command script =
      cluster::Command::eval(spare_script, cluster::slot_of(call.key()), call.keys.size());
  std::string guarded;
  for (std::size_t key = 0; key < call.keys.size(); ++key) {
    script.add(call.key(key));
    guarded += owner_of(engine, call, key) != nullptr ? '1' : '0';
  }
  script.add(refusal, moves_a_value(call) ? 1 : 0, guarded, call.words).speaking(call.protocol);
  return script;
}

io::Task<> spare_objects(Engine& engine, Call call) {
  const std::string refusal = overwrite_refusal(engine, call);
  if (refusal.empty()) co_return {};
  std::vector<io::Task<bool>> looks;
  for (std::size_t key = 0; key < call.keys.size(); ++key) {
    if (owner_of(engine, call, key) != nullptr) looks.push_back(is_hash(engine, std::string{call.key(key)}));
  }
  const std::vector<bool> hashes = co_await io::all(std::move(looks));
  if (std::ranges::count(hashes, true) == 0) co_return {};
  bool brings_a_hash = false;
  if (moves_a_value(call)) brings_a_hash = co_await is_hash(engine, std::string{call.key()});
  if (!brings_a_hash) co_await io::fail(refusal);
  co_return {};
}

}  // namespace keyfan::strategies::grouped
