#include "strategies/recovery.hpp"

#include <map>

#include "cluster/topology.hpp"
#include "io/log.hpp"
#include "parts/first_rule.hpp"
#include "parts/index.hpp"
#include "strategies/packed/place.hpp"
#include "strategies/strategy.hpp"

namespace keyfan::strategies {
namespace {

using cluster::Command;
using parts::Record;
using parts::RecordedRule;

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

/// A node that is away, or forbids SCAN, shows none.
io::Task<> find_buckets(cluster::Sender& sender, config::Address node, const Record& known, Buckets& found) {
  const std::string pattern = std::string{parts::reserved_prefix} + "*:pack:*";
  std::string cursor = "0";
  for (int step = 0; step < most_steps && (step == 0 || cursor != "0"); ++step) {
    Command scan = Command::on_node(node, "SCAN", cursor, "MATCH", pattern, "COUNT", names_per_step);
    const resp::Value page = co_await cluster::call(sender, std::move(scan.impatient()));
    for (const resp::Value& name : page[1].items) {
      const auto number = packed::rule_of_bucket(name.text);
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
    bool fits = line.strategy == config::Strategy::packed_strings;
    for (std::size_t i = 0; fits && i < buckets.size(); ++i) {
      for (const resp::Value& field : fields[i].items) {
        const std::string key = packed::prefix_of(rule) + field.text;
        const auto place = packed::place_of(rule, key);
        fits = fits && parts::first_rule(next, key) == &line && place && place->bucket == buckets[i];
      }
    }
    if (fits) fitting.push_back(&line);
  }
  if (fitting.size() != 1) {
    co_await io::fail(parts::lost_record("the packed keys in " + io::quoted(buckets[0]) + " fit " +
                                         (fitting.empty() ? "no rule" : "several rules") + " of this file"));
  }
  co_return fitting[0];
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
      const RecordedRule* rule = parts::first_rule(next, entry.key);
      const bool is_served = rule != nullptr && strategy_of(as_live(*rule, rule->number)).splits;
      if (!is_served && looks.size() < most_split_keys) looks.push_back(store.look(entry.key));
    }
  }
  auto seen = co_await io::attempt_all(std::move(looks));
  for (auto& one : seen) {
    if (!one || !(*one)->descriptor) continue;
    co_await io::fail(parts::lost_record("no rule of this file covers the split " + (*one)->type + " " +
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
  co_await io::attempt_all(std::move(scans));
  const bool has_split_keys = co_await check_split_keys(store, known, next);
  if (buckets.empty() && !has_split_keys) co_return std::nullopt;

  std::map<const RecordedRule*, std::uint32_t> numbers;
  for (const auto& [number, names] : buckets) {
    const RecordedRule* owner = co_await owner_of(store.sender(), number, names, known, next);
    if (!numbers.emplace(owner, number).second)
      co_await io::fail(
          parts::lost_record("rule " + io::quoted(owner->name) + " fits the packed keys of several"));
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

}  // namespace keyfan::strategies
