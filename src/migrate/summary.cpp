#include "migrate/summary.hpp"

#include <algorithm>
#include <iostream>

#include "engine/form.hpp"
#include "io/log.hpp"

namespace keyfan::migration {
namespace {

std::string_view verb_of(const FormTraits& form) {
  if (form.is_hosted) return "grouped";
  return form.packs ? "packed" : "split";
}

void print_rule(const std::string& name, const FormTraits& form, const Tally& tally) {
  std::string text;
  const auto add = [&](std::uint64_t count, std::string_view what) {
    text.append(", ").append(std::to_string(count)).append(" ").append(what);
  };
  if (tally.moved_out > 0) add(tally.moved_out, "made plain");
  if (tally.dropped > 0) add(tally.dropped, "dropped");
  if (tally.reshaped > 0) add(tally.reshaped, "reshaped");
  if (tally.scanned) {
    add(tally.moved_in, verb_of(form));
    add(tally.plain, "left plain");
  }
  std::cout << "rule " << io::quoted(name) << ": " << (text.empty() ? "nothing to move" : text.substr(2))
            << '\n';
  if (form.kind == parts::Kind::bloom && tally.moved_in > 0)
    std::cout << "  a Bloom filter cannot be reshaped, so each keeps the shape that it was created with\n";
  if (form.is_hosted && tally.plain > 0) {
    std::cout << "  not migrated: " << io::quoted(tally.first_plain)
              << ", for one, has a TTL or another type, or its object cannot take it. Such keys stay "
                 "readable, but every access is slower until they are gone and migrate has run again\n";
  }
}

}  // namespace

void print_summary(const Run& run, bool is_done) {
  std::map<std::string, Tally> rest = run.tallies;
  for (const config::Rule& rule : run.goal.in_force()) {
    if (is_done || rest.contains(rule.name)) print_rule(rule.name, traits_of(&rule), rest[rule.name]);
    rest.erase(rule.name);
  }
  for (const auto& [name, tally] : rest) print_rule(name, traits_of(nullptr), tally);

  const bool keeps_hashes = std::ranges::any_of(run.record().rules, [&](const rules::RecordedRule& line) {
    const auto tally = run.tallies.find(line.name);
    return form_of(line.strategy).is_hosted && line.state == rules::RuleState::removed &&
           tally != run.tallies.end() && tally->second.moved_out > 0;
  });
  if (keeps_hashes && !run.options.drop_hashes)
    std::cout << "the hashes of keys that are no longer grouped stay, and no longer follow them; "
                 "--drop-hashes deletes them\n";
}

}  // namespace keyfan::migration
