#include "config/settings.hpp"

#include <algorithm>
#include <array>
#include <fstream>

namespace keyfan::config {
namespace {

struct StrategyRow {
  Strategy strategy;
  std::string_view name;
  Layout defaults;
};

const auto& strategies() {
  static const std::array rows{
      StrategyRow{Strategy::none, "none", {}},
      StrategyRow{Strategy::bucketed_hash, "bucketed_hash", {}},
      StrategyRow{Strategy::bucketed_set, "bucketed_set", {}},
      StrategyRow{Strategy::bucketed_zset, "bucketed_zset", {}},
      StrategyRow{Strategy::segmented_list, "segmented_list", {.segment = 1000}},
      StrategyRow{Strategy::chunked_string, "chunked_string", {.part_size = std::uint64_t{64} << 10}},
      StrategyRow{Strategy::sharded_bitmap, "sharded_bitmap", {.part_size = std::uint64_t{512} << 10}},
      StrategyRow{Strategy::sharded_bloom,
                  "sharded_bloom",
                  {.part_size = std::uint64_t{512} << 10, .shards = 1024, .hashes = 13}},
      StrategyRow{Strategy::packed_strings, "packed_strings", {}},
      StrategyRow{Strategy::grouped_strings, "grouped_strings", {.separator = "-"}},
      StrategyRow{Strategy::replicated, "replicated", {.copies = 15}},
      StrategyRow{Strategy::automatic, "auto", {.part_size = std::uint64_t{64} << 10, .segment = 1000}},
  };
  return rows;
}

const StrategyRow& row_of(Strategy strategy) {
  return *std::ranges::find(strategies(), strategy, &StrategyRow::strategy);
}

}  // namespace

std::string Address::text() const {
  const bool ipv6 = host.find(':') != std::string::npos;
  return (ipv6 ? "[" + host + "]" : host) + ":" + std::to_string(port);
}

std::string ClusterSettings::present_password() const {
  if (password_file.empty()) return password;
  std::string line;
  std::ifstream file{password_file};
  std::getline(file, line);
  if (line.ends_with('\r')) line.pop_back();
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  return line.starts_with(byte_order_mark) ? line.substr(byte_order_mark.size()) : line;
}

std::string_view name_of(Strategy strategy) { return row_of(strategy).name; }

std::optional<Strategy> strategy_named(std::string_view name) {
  const auto* row = std::ranges::find(strategies(), name, &StrategyRow::name);
  if (row == strategies().end()) return std::nullopt;
  return row->strategy;
}

std::vector<std::string_view> strategy_names() {
  std::vector<std::string_view> names;
  for (const StrategyRow& row : strategies()) {
    if (row.strategy != Strategy::none) names.push_back(row.name);
  }
  return names;
}

Rule default_rule(Strategy strategy) { return {.strategy = strategy, .layout = row_of(strategy).defaults}; }

}  // namespace keyfan::config
