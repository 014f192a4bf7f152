#include "forms/packed/buckets.hpp"

#include "config/glob.hpp"
#include "forms/packed/place.hpp"

namespace keyfan::packed {
namespace {

/// By HSCAN, since keys with one hash tag can make a bucket of any size.
io::Task<std::vector<std::string>> read_bucket(cluster::Sender& sender, std::string name,
                                               std::string prefix) {
  constexpr int batch = 1000;
  std::vector<std::string> keys;
  std::string cursor = "0";
  do {
    cluster::Command scan = cluster::Command::on_key("HSCAN", name, cursor, "COUNT", batch);
    scan.via(cluster::Line::bulk);
    const resp::Value page = co_await cluster::call(sender, std::move(scan));
    for (std::size_t i = 0; i < page[1].items.size(); i += 2) keys.push_back(prefix + page[1][i].text);
    cursor = page[0].text;
  } while (cursor != "0");
  std::ranges::sort(keys);
  keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
  co_return std::move(keys);
}

}  // namespace

bool may_match(const Engine& engine, std::optional<std::string_view> glob) {
  const std::string start = config::split_glob(glob.value_or("*")).prefix;
  return std::ranges::any_of(engine.rules()->all(), [&](const LiveRule& rule) {
    if (rule.strategy != config::Strategy::packed_strings) return false;
    const std::string prefix = prefix_of(rule);
    return prefix.starts_with(start) || start.starts_with(prefix);
  });
}

io::Task<std::vector<std::string>> keys_in(Engine& engine, std::span<const std::string> names) {
  std::vector<io::Task<std::vector<std::string>>> reads;
  for (const std::string& name : names) {
    const auto number = rule_of_bucket(name);
    if (!number) continue;
    const std::vector<LiveRule>& rules = engine.rules()->all();
    const auto rule = std::ranges::find(rules, *number, &LiveRule::number);
    if (rule != rules.end()) reads.push_back(read_bucket(engine.sender(), name, prefix_of(*rule)));
  }
  auto buckets = co_await io::all(std::move(reads));
  std::vector<std::string> keys;
  for (std::vector<std::string>& bucket : buckets) std::ranges::move(bucket, std::back_inserter(keys));
  co_return std::move(keys);
}

}  // namespace keyfan::packed
