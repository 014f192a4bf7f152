#include "insight/advice/wording.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "cluster/slot.hpp"
#include "config/bigness.hpp"
#include "engine/form.hpp"
#include "io/log.hpp"

namespace keyfan::advice {
namespace {

using config::Strategy;

std::string size_of(const Key& key) {
  if (key.type == "string") return (key.is_bitmap ? "a bitmap of " : "a string of ") + size_text(key.length);
  const std::string memory = key.memory == 0 ? "" : " in about " + size_text(key.memory);
  return fmt::format("a {} of {}{}", key.type == "zset" ? "sorted set" : key.type,
                     counted(key.length, key.type == "hash" ? "field" : "element"), memory);
}

std::string split_gain(const Key& key, const config::Rule& rule) {
  const auto parts_of = [](std::uint64_t whole, std::uint64_t part) { return (whole + part - 1) / part; };
  if (rule.layout.part_size != 0) {
    return fmt::format("about {} of {} across the cluster; a {} command touches only its own.",
                       counted(parts_of(key.length, rule.layout.part_size), "part"),
                       size_text(rule.layout.part_size), key.is_bitmap ? "bit" : "range");
  }
  if (rule.strategy == Strategy::segmented_list)
    return "its middle is spread over the cluster in segments; pushes and pops stay on its node.";
  const config::Bigness big{rule.split_at == 0 ? config::Rule{} : rule};
  std::uint64_t buckets = 16;
  while (buckets < 65536 && big.of(false, key.length / buckets, key.memory / buckets) > 1) buckets *= 16;
  return fmt::format("{} of about {} across the cluster, which share its memory and load.",
                     counted(buckets, "bucket"), counted(parts_of(key.length, buckets), "element"));
}

std::string packing_gain(const Finding& crowd, const config::Rule& rule, std::uint64_t count) {
  // A listpack adds two bytes to a field and to a value, and a bucket is a key with a longer name.
  constexpr double per_entry = 4;
  constexpr double per_bucket = 120;
  constexpr double keys_per_bucket = 100;
  double plain = 0;
  double packed = 0;
  for (const Key& key : crowd.keys) {
    plain += static_cast<double>(key.memory);
    packed += static_cast<double>(key.name.size() + key.length) + per_entry;
  }
  if (plain == 0) return "the keys lose Redis's cost for each key, for more CPU on each command.";
  const auto keys = static_cast<double>(count);
  const double scale = keys / static_cast<double>(crowd.keys.size());
  const double slots = cluster::slot_count;
  const double buckets =
      slots * std::ceil(static_cast<double>(rule.layout.expected_keys) / keys_per_bucket / slots);
  return fmt::format("roughly {} instead of {} after `keyfan migrate`, for more CPU on each command.",
                     size_text(std::llround(packed * scale + buckets * per_bucket)),
                     size_text(std::llround(plain * scale)));
}

}  // namespace

std::string size_text(std::uint64_t bytes) {
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB"};
  if (bytes < 1024) return fmt::format("{} bytes", bytes);
  std::size_t unit = 0;
  double amount = static_cast<double>(bytes) / 1024;
  for (; amount >= 1024 && unit + 1 < units.size(); ++unit) amount /= 1024;
  return fmt::format("{:.1f} {}", amount, units[unit]);
}

std::string evidence(std::span<const Key> keys) {
  const Key& worst = keys.front();
  std::string text = io::quoted(worst.name);
  if (worst.is_big()) text += " is " + size_of(worst);
  if (worst.requests > 0 || worst.traffic > 0) {
    text += worst.is_big() ? ", and has " : " has ";
    if (worst.requests > 0) text += counted(worst.requests, "request") + (worst.traffic > 0 ? " and " : "");
    if (worst.traffic > 0) text += size_text(worst.traffic);
    text += " a second";
  }
  return text + (keys.size() > 1 ? "; the worst of " + counted(keys.size(), "such key") + "." : ".");
}

std::string crowd_evidence(const Finding& crowd, std::uint64_t count) {
  return (count == 0 ? "many keys" : "about " + counted(count, "key")) + " such as " +
         io::quoted(crowd.keys.front().name) + " are strings of at most 64 bytes with no TTL.";
}

std::string gain(const Finding& finding, const config::Rule& rule, std::uint64_t count) {
  if (finding.is_crowd()) return packing_gain(finding, rule, count);
  std::string text = finding.big ? split_gain(finding.keys.front(), rule) : "";
  if (!finding.heat || finding.heat == Problem::hot_writes) return text;
  if (!text.empty()) text += " And ";
  if (rule.cache) text += "repeated reads are answered by the proxy.";
  if (rule.top) text += fmt::format("reads of the top {} are answered by the proxy.", rule.top->size);
  if (rule.strategy == Strategy::replicated)
    text +=
        fmt::format("reads go to {} copies across the cluster, and writes cost more.", rule.layout.copies);
  const bool is_sure = finding.big || finding.keys.front().use != Use::unknown;
  return text + (is_sure ? "" : " If the requests are mostly writes, leave this rule out.");
}

std::string whole_uses(const config::Rule& rule) {
  const FormTraits& form = traits_of(&rule);
  if (!form.is_lockable()) return {};
  const bool runs_on_element = insight::need_of_script(form.kind) == insight::Need::by_script;
  std::string text = "a key stays whole while it gets WATCH, FCALL, ";
  text += runs_on_element ? "a script on more than one element, " : "a script, ";
  if (form.kind == parts::Kind::zset) text += "GEO*, ";
  text += form.kind == parts::Kind::string ? "PF*, LCS, MULTI" : "a MULTI that cannot run under locks";
  return text + " or an unknown command.";
}

std::string way_past(const Finding& finding) {
  const config::Rule& existing = *finding.hidden_by;
  const bool is_recorded = existing.strategy != Strategy::none;
  std::string text = "The rule " + io::quoted(existing.name) + " matches first and would hide a new one. ";
  config::Rule wanted;
  if (finding.is_crowd()) wanted.strategy = Strategy::packed_strings;
  if (finding.heat) add_remedy(wanted, *finding.heat);
  if (finding.big) add_remedy(wanted, *finding.big);
  std::string settings;
  if (wanted.strategy != Strategy::none) settings = fmt::format("`strategy: {}`", name_of(wanted.strategy));
  if (wanted.cache || wanted.top)
    settings += fmt::format("{}`{}: {{}}`", settings.empty() ? "" : " and ", wanted.top ? "top" : "cache");
  if (is_recorded && wanted.strategy != Strategy::none)
    return text + "It needs " + settings + ", but its strategy is recorded; see docs/guides/rules.md.";
  return text + "Give it " + settings + ".";
}

}  // namespace keyfan::advice
