#include "migrate/forms.hpp"

#include <algorithm>

#include "config/glob.hpp"
#include "engine/form.hpp"
#include "forms/fields/field_form.hpp"

namespace keyfan::migration {
namespace {

/// Whether the rule has every key of a glob of `other` that `other` does not exempt.
bool covers(const LiveRule& rule, std::string_view glob, const LiveRule& other) {
  const auto is_gap = [&](const std::string& exempt) {
    return std::ranges::count(other.except, exempt) == 0 && config::globs_may_overlap(exempt, glob);
  };
  const auto is_wider = [&](const std::string& own) { return own == glob || config::glob_covers(own, glob); };
  return std::ranges::any_of(rule.match, is_wider) && std::ranges::none_of(rule.except, is_gap);
}

bool is_shadowed(std::span<const LiveRule> earlier, std::string_view glob, const LiveRule& its_rule) {
  return std::ranges::any_of(earlier, [&](const LiveRule& rule) { return covers(rule, glob, its_rule); });
}

bool may_lose(std::span<const LiveRule> earlier, const LiveRule& rule, std::string_view glob,
              std::span<const LiveRule> to) {
  if (is_shadowed(earlier, glob, rule)) return false;
  for (const LiveRule& heir : to) {
    const auto takes_some = [&](const std::string& other) {
      return config::globs_may_overlap(glob, other) && !is_shadowed(earlier, other, heir);
    };
    if (keeps_form(rule, heir)) {
      if (covers(heir, glob, rule)) return false;
    } else if (std::ranges::any_of(heir.match, takes_some)) {
      return true;
    }
  }
  return true;
}

}  // namespace

bool serves(const LiveRule* rule, parts::Kind kind) { return traits_of(rule).splits_kind(kind); }

bool keeps_form(const LiveRule& from, const LiveRule& to) {
  const Form& form = form_of(from);
  if (form.splits) return form.splits_any ? form_of(to).splits_any : serves(&to, form.kind);
  if (from.number != to.number || from.strategy != to.strategy || from.layout != to.layout) return false;
  return from.strategy != bucket_form().strategy || bucket_form().prefix(from) == bucket_form().prefix(to);
}

bool may_lose_keys(std::span<const LiveRule> from, std::size_t place, std::span<const LiveRule> to) {
  return std::ranges::any_of(from[place].match, [&](const std::string& glob) {
    return may_lose(from.first(place), from[place], glob, to);
  });
}

}  // namespace keyfan::migration
