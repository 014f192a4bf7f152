#include "forms/bucketed/size.hpp"

#include <algorithm>
#include "config/bigness.hpp"
#include "parts/fences.hpp"
#include "parts/weight.hpp"

namespace keyfan::bucketed {
namespace {

constexpr std::uint32_t fewest_automatic = 16;
/// With more, a hash's new buckets would be short enough for listpacks, which Redis searches field by field.
constexpr std::uint32_t growth = 4;

const cluster::Script weigh_script{
    "no-writes",
#include "forms/bucketed/weigh.lua.inc"
};

}  // namespace

cluster::Command past_lock(const parts::Layout& layout, std::uint32_t bucket,
                           std::vector<std::string> words) {
  const std::vector<std::string> keys = parts::gate_keys(layout, bucket);
  return cluster::Command::eval(weigh_script, layout.slot(bucket), 3, std::span{keys}.first(3), words);
}

io::Task<std::optional<Size>> measure(parts::Store& store, const Collection& type, parts::Seen seen,
                                      Effort effort) {
  const std::uint32_t buckets = seen->descriptor ? bucket_count(*seen) : 1;
  const std::uint32_t count = std::min(buckets, effort.buckets);
  const auto first = static_cast<std::uint32_t>(store.random() % buckets);
  std::vector<cluster::Command> commands;
  const auto name_of = [&](std::size_t i) {
    return seen->descriptor ? seen->descriptor->layout.name(static_cast<std::uint32_t>((first + i) % buckets))
                            : seen->key;
  };
  for (std::uint32_t i = 0; i < count; ++i) {
    if (seen->descriptor && seen->descriptor->move != 0) {
      const parts::Layout& layout = seen->descriptor->layout;
      commands.push_back(past_lock(layout, (first + i) % buckets, {std::string{type.length}, ""}));
      commands.push_back(past_lock(layout, (first + i) % buckets,
                                   {"MEMORY", "USAGE", "", "SAMPLES", std::to_string(effort.elements)}));
      continue;
    }
    const std::string name = name_of(i);
    commands.push_back(cluster::Command::on_key(type.length, name));
    commands.emplace_back(cluster::slot_of(name), "MEMORY", "USAGE", name, "SAMPLES", effort.elements);
  }
  const auto replies = co_await cluster::try_all(store.sender(), std::move(commands));
  Size size;
  std::vector<std::string> unweighed;
  for (std::size_t i = 0; i < replies.size(); ++i) {
    if (replies[i].is_wrong_type()) co_return std::nullopt;
    if (i % 2 == 1 && replies[i].is_error() && !replies[i].fault().is_outage()) {
      unweighed.push_back(name_of(i / 2));
      continue;
    }
    if (replies[i].is_error()) co_await io::fail(replies[i].text);
    (i % 2 == 0 ? size.elements : size.bytes) += static_cast<double>(replies[i].integer) * buckets / count;
  }
  const std::int64_t estimated = co_await parts::estimate_bytes(store.sender(), std::move(unweighed));
  size.bytes += static_cast<double>(estimated) * buckets / count;
  co_return size;
}

double fullness(const Collection& type, const LiveRule& rule, Size size, std::uint32_t buckets) {
  config::Bigness big{rule};
  if (rule.split_at == 0) big.most_elements = config::Bigness{config::Rule{}}.most_elements;
  // More buckets do nothing for elements that already have one each.
  const double bytes = buckets > 1 ? std::min(size.bytes, size.elements * big.most_bytes) : size.bytes;
  return big.of_collection(size.elements, bytes) / (buckets > 1 ? buckets * type.slack : 1);
}

std::uint32_t buckets_for(const Collection& type, const LiveRule& rule, Size size) {
  if (rule.layout.buckets != 0) return rule.layout.buckets;
  std::uint32_t buckets = fewest_automatic;
  while (buckets < most_buckets && fullness(type, rule, size, buckets) > 1) buckets *= growth;
  return buckets;
}

bool is_automatic(std::uint32_t buckets) {
  std::uint32_t step = fewest_automatic;
  while (step < buckets) step *= growth;
  return step == buckets;
}

parts::Layout layout_for(parts::Store& store, const Collection& type, std::string_view key,
                         const LiveRule& rule, std::uint32_t buckets) {
  parts::Layout layout = store.new_layout(key, type.kind, rule.number);
  layout.parts = parts::PartSet::first(buckets);
  layout.shape = shape_for(rule);
  return layout;
}

}  // namespace keyfan::bucketed
