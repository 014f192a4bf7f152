#include "forms/stores/site.hpp"

#include "forms/fields/field_form.hpp"
#include "io/log.hpp"

namespace keyfan::stores {
namespace {

const cluster::Script look_script{
    "no-writes",
#include "forms/stores/look.lua.inc"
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
  if (!site.is_hosted()) co_return std::move(site);

  site.home_ = hosted_form().host(*site.rule, key);
  if (traits_of(site.rules_->find(site.home_)).splits)
    co_await io::fail(refusal(site, "the name before its last separator is under a splitting rule"));
  if (!site.rule->active)
    co_await io::fail(io::not_run("rule " + io::quoted(site.rule->name) + " is being added or removed"));
  const bool is_field = co_await hosted_form().prepare_field(engine, key, *site.rule);
  if (!is_field)
    co_await io::fail(refusal(site, "it is older than the rule, and cannot become a field; delete it first"));
  co_return std::move(site);
}

bool Site::is_hosted() const { return traits_of(rule).is_hosted; }

std::string_view Site::field() const {
  const auto place = is_hosted() ? hosted_form().place(*rule, key) : std::nullopt;
  return place ? place->field : "";
}

bool Site::is_sibling_of(const Site& other) const {
  return is_hosted() && other.is_hosted() && home_ == other.home_;
}

io::Task<parts::Seen> Site::open() const {
  // A long copy must not end in a form that the key's rule no longer has.
  if (rules_ && !stores_alike(rule, engine->rules()->find(key))) co_await io::start_over();
  if (may_be_split()) co_return co_await engine->store().open(key);
  parts::Seen seen = co_await engine->store().observe(home_, script(look_script));
  // Under a splitting rule it would pass for a descriptor.
  if (seen->descriptor)
    co_await io::fail("ERR keyfan refuses to rename or copy " + io::quoted(key) +
                      ": it is a stream with a field name that is keyfan's own");
  co_return std::move(seen);
}

parts::NodeTime Site::deadline(const parts::Sighting& seen) const {
  return seen.now + (is_hosted() ? field_time : parts::owner_time);
}

cluster::Command Site::script(const cluster::Script& text, std::vector<std::string> keys) const {
  const std::string never = parts::never_key(slot());
  const auto packed = rules_ ? bucket_place(*engine->rules(), home_) : std::nullopt;
  return cluster::Command::eval(text, slot(), 3 + keys.size(), home_, packed ? packed->hash : never, never,
                                keys, packed ? packed->field : "", is_hosted() ? "grouped" : "", field());
}

io::Task<> Site::tell_host() const {
  if (is_hosted()) co_await engine->complete_write_to(home_);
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

}  // namespace keyfan::stores
