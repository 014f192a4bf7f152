#include "strategies/rename/site.hpp"

#include "cluster/errors.hpp"
#include "io/log.hpp"
#include "strategies/grouped/object.hpp"
#include "strategies/grouped/plain_form.hpp"
#include "strategies/packed/opening.hpp"

namespace keyfan::strategies::rename {
namespace {

const cluster::Script look_script{
    "no-writes",
#include "parts/descriptor.lua.inc"
#include "parts/sighting.lua.inc"
#include "strategies/rename/site.lua.inc"

#include "strategies/rename/look.lua.inc"
};

/// A field that is written this soon after its rule was seen active has the value before `keyfan migrate`
/// looks.
constexpr parts::Millis field_time{2000};

bool stores_alike(const LiveRule* before, const LiveRule* now) {
  if (before == nullptr || now == nullptr) return before == now;
  return before->number == now->number && (now->active || !before->active);
}

}  // namespace

io::Task<Site> Site::of(Engine& engine, std::string key) {
  Site site{engine, key};
  site.rules_ = engine.rules();
  site.rule = site.rules_->find(key);
  if (!site.is_grouped()) co_return std::move(site);

  const grouped::Place place = grouped::place_of(*site.rule, key);
  site.home_ = place.object;
  if (grouped::may_be_split(engine, place))
    co_await io::fail(refusal(site, "the name before its last separator is under a splitting rule"));
  if (!site.rule->active)
    co_await io::fail(cluster::not_run("rule " + io::quoted(site.rule->name) + " is being added or removed"));
  const grouped::Target target = co_await grouped::prepare_write(engine, key, *site.rule);
  if (target.form != grouped::Form::field)
    co_await io::fail(refusal(site, "it is older than the rule, and cannot become a field; delete it first"));
  co_return std::move(site);
}

bool Site::is_grouped() const { return grouped::groups(rule); }

std::string_view Site::field() const { return is_grouped() ? grouped::place_of(*rule, key).field : ""; }

bool Site::is_sibling_of(const Site& other) const {
  return is_grouped() && other.is_grouped() && home_ == other.home_;
}

io::Task<parts::Seen> Site::open() const {
  // A long copy must not end in a form that the key's rule no longer has.
  if (rules_ && !stores_alike(rule, engine->rules()->find(key)))
    co_await io::fail(std::string{parts::outdated});
  if (may_be_split()) co_return co_await engine->store().open(key);
  parts::Seen seen = co_await engine->store().observe(home_, script(look_script));
  // Under a splitting rule it would pass for a descriptor.
  if (seen->descriptor)
    co_await io::fail("ERR keyfan refuses to rename or copy " + io::quoted(key) +
                      ": it is a stream with a field name that is keyfan's own");
  co_return std::move(seen);
}

parts::NodeTime Site::deadline(const parts::Sighting& seen) const {
  return seen.now + (is_grouped() ? field_time : parts::owner_time);
}

cluster::Command Site::script(const cluster::Script& text, std::vector<std::string> keys) const {
  const std::string never = parts::never_key(slot());
  const auto packed = rules_ ? packed::place_of(*engine, home_) : std::nullopt;
  return cluster::Command::eval(text, slot(), 3 + keys.size(), home_, packed ? packed->bucket : never, never,
                                keys, packed ? packed->field : "", is_grouped() ? "grouped" : "", field());
}

io::Task<> Site::tell_object() const {
  if (is_grouped()) co_await grouped::after_write(*engine, grouped::place_of(*rule, key));
  co_return {};
}

std::string refusal(const Site& site, std::string_view why) {
  std::string text = "ERR keyfan refuses to move a value to or from " + io::quoted(site.key);
  if (site.rule != nullptr) {
    text += " under rule " + io::quoted(site.rule->name) + " (" +
            std::string{config::name_of(site.rule->strategy)} + ")";
  }
  return text.append(": ").append(why);
}

}  // namespace keyfan::strategies::rename
