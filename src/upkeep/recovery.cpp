#include "upkeep/recovery.hpp"

#include <map>

#include "cluster/topology.hpp"
#include "engine/form.hpp"
#include "forms/fields/field_form.hpp"
#include "io/log.hpp"
#include "parts/index.hpp"
#include "parts/janitor_scan.hpp"
#include "rules/first_rule.hpp"

namespace keyfan::upkeep {
namespace {

using cluster::Command;
using rules::Record;
using rules::RecordedRule;

/// A rule's buckets lie on all nodes, so so many names of each show any that holds more than a few keys.
constexpr int names_per_step = 5000;
constexpr int most_steps = 40;
constexpr std::size_t buckets_per_rule = 16;
constexpr int fields_per_bucket = 8;
constexpr std::size_t most_split_keys = 256;

/// Some buckets of each unknown rule, by its number.
using Buckets = std::map<std::uint32_t, std::vector<std::string>>;

bool has_number(const Record& record, std::uint32_t number) {
  return std::ranges::count(record.rules, number, &RecordedRule::number) > 0;
}

LiveRule as_live(const RecordedRule& line, std::uint32_t number) {
  return {{.name = line.name, .match = line.match, .strategy = line.strategy, .layout = line.layout}, number};
}

io::Task<> find_buckets(cluster::Sender& sender, config::Address node, const Record& known, Buckets& found) {
  const std::string pattern = std::string{parts::reserved_prefix} + "*:pack:*";
  std::string cursor = "0";
  for (int step = 0; step < most_steps && (step == 0 || cursor != "0"); ++step) {
    Command scan = Command::on_node(node, "SCAN", cursor, "MATCH", pattern, "COUNT", names_per_step);
    const resp::Value page = co_await cluster::call(sender, std::move(scan.impatient()));
    for (const resp::Value& name : page[1].items) {
      const auto number = bucket_form().rule_of(name.text);
      if (number && !has_number(known, *number) && found[*number].size() < buckets_per_rule)
        found[*number].push_back(name.text);
    }
    cursor = page[0].text;
  }
  co_return {};
}

/// The new rule that would have put these fields into these buckets.
io::Task<RecordedRule*> owner_of(cluster::Sender& sender, std::uint32_t number,
                                 std::vector<std::string> buckets, const Record& known, Record& next) {
  std::vector<Command> reads;
  reads.reserve(buckets.size());
  for (const std::string& bucket : buckets)
    reads.push_back(Command::on_key("HRANDFIELD", bucket, fields_per_bucket));
  const auto fields = co_await cluster::call_all(sender, std::move(reads));
  std::vector<RecordedRule*> fitting;
  for (RecordedRule& line : std::span{next.rules}.subspan(known.rules.size())) {
    const LiveRule rule = as_live(line, number);
    bool fits = line.strategy == bucket_form().strategy;
    for (std::size_t i = 0; fits && i < buckets.size(); ++i) {
      for (const resp::Value& field : fields[i].items) {
        const std::string key = bucket_form().prefix(rule) + field.text;
        const auto place = bucket_form().place(rule, key);
        fits = fits && rules::first_rule(next, key) == &line && place && place->hash == buckets[i];
      }
    }
    if (fits) fitting.push_back(&line);
  }
  if (fitting.size() != 1) {
    co_await io::fail(rules::lost_record("the packed keys in " + io::quoted(buckets[0]) + " fit " +
                                         (fitting.empty() ? "no rule" : "several rules") + " of this file"));
  }
  co_return fitting[0];
}

bool may_be_shadowed(const RecordedRule& line, const Record& record) {
  const auto overlaps = [&](const std::string& glob) {
    return std::ranges::any_of(line.match,
                               [&](const std::string& own) { return config::globs_may_overlap(own, glob); });
  };
  return !line.except.empty() || std::any_of(record.rules.data(), &line, [&](const RecordedRule& earlier) {
    return std::ranges::any_of(earlier.match, overlaps);
  });
}

/// A sample would miss the few packed keys that an exemption or an earlier rule takes.
io::Task<> check_every_key(cluster::Sender& sender, LiveRule rule, const Record& next) {
  const std::string prefix = bucket_form().prefix(rule);
  const parts::VisitNames check = [&](std::vector<std::string> buckets) -> io::Task<> {
    std::vector<Command> reads;
    reads.reserve(buckets.size());
    for (const std::string& bucket : buckets) reads.push_back(Command::on_key("HKEYS", bucket));
    const std::vector<resp::Value> replies = co_await cluster::call_all(sender, std::move(reads));
    for (const resp::Value& fields : replies) {
      for (const resp::Value& field : fields.items) {
        const RecordedRule* taker = rules::first_rule(next, prefix + field.text);
        if (taker != nullptr && taker->name == rule.name) continue;
        co_await io::fail(rules::lost_record("this file takes the packed key " +
                                             io::quoted(prefix + field.text) + " from rule " +
                                             io::quoted(rule.name)));
      }
    }
    co_return {};
  };
  std::string pattern = std::string{parts::reserved_prefix} + std::to_string(rule.number) + ":*:pack:*";
  co_return co_await parts::scan_primaries(sender, "MATCH", std::move(pattern), check, false);
}

/// Whether a rule that `known` lacks has split keys. A descriptor says where its parts lie, so any rule that
/// splits serves it.
io::Task<bool> check_split_keys(parts::Store& store, const Record& known, const Record& next) {
  std::vector<io::Task<parts::index::Page>> reads;
  reads.reserve(parts::index::shard_count);
  for (std::uint32_t shard = 0; shard < parts::index::shard_count; ++shard)
    reads.push_back(parts::index::read(store.sender(), shard, 0));
  auto pages = co_await io::attempt_all(std::move(reads));
  std::vector<io::Task<parts::Seen>> looks;
  bool has_some = false;
  for (auto& page : pages) {
    if (!page) continue;
    for (const parts::index::Entry& entry : page->entries) {
      if (entry.phase != parts::index::Phase::live || entry.layout.rule == 0 ||
          has_number(known, entry.layout.rule))
        continue;
      has_some = true;
      const RecordedRule* rule = rules::first_rule(next, entry.key);
      const bool is_served = rule != nullptr && form_of(as_live(*rule, rule->number)).splits;
      if (!is_served && looks.size() < most_split_keys) looks.push_back(store.look(entry.key));
    }
  }
  auto seen = co_await io::attempt_all(std::move(looks));
  for (auto& one : seen) {
    if (!one || !(*one)->descriptor) continue;
    co_await io::fail(rules::lost_record("no rule of this file covers the split " + (*one)->type + " " +
                                         io::quoted((*one)->key)));
  }
  co_return has_some;
}

}  // namespace

io::Task<std::optional<Record>> fit_to_data(parts::Store& store, Record known, Record next) {
  Buckets buckets;
  std::vector<io::Task<>> scans;
  for (const cluster::Primary& primary : store.sender().topology().primaries())
    scans.push_back(find_buckets(store.sender(), primary.address, known, buckets));
  const auto scanned = co_await io::attempt_all(std::move(scans));
  // A packing rule that got another's number would show that one's values.
  const auto packs = [](const RecordedRule& line) { return line.strategy == bucket_form().strategy; };
  for (const auto& scan : scanned) {
    if (scan.failure.is_outage() && known.rules.empty() && std::ranges::any_of(next.rules, packs))
      co_await io::fail(scan.failure);
  }
  const bool has_split_keys = co_await check_split_keys(store, known, next);
  if (buckets.empty() && !has_split_keys) co_return std::nullopt;

  std::map<const RecordedRule*, std::uint32_t> numbers;
  for (const auto& [number, names] : buckets) {
    const RecordedRule* owner = co_await owner_of(store.sender(), number, names, known, next);
    if (may_be_shadowed(*owner, next))
      co_await check_every_key(store.sender(), as_live(*owner, number), next);
    if (!numbers.emplace(owner, number).second)
      co_await io::fail(
          rules::lost_record("rule " + io::quoted(owner->name) + " fits the packed keys of several"));
  }
  std::uint32_t unused = std::max(next.next_number(), buckets.empty() ? 0 : buckets.rbegin()->first + 1);
  for (RecordedRule& line : std::span{next.rules}.subspan(known.rules.size())) {
    if (numbers.contains(&line)) {
      line.number = numbers[&line];
    } else if (buckets.contains(line.number)) {
      line.number = unused++;
    }
  }
  io::log_warning(
      "the cluster holds data of rules that its record lacks; recording them anew from this file");
  co_return std::move(next);
}

}  // namespace keyfan::upkeep
