#include "forms/bucketed/batches.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "parts/layout.hpp"

namespace keyfan::bucketed {
namespace {

constexpr std::size_t batch_words = 1000;
constexpr std::size_t batch_bytes = std::size_t{512} << 10;

}  // namespace

std::vector<std::string_view> Batch::words(const Elements& elements) const {
  std::vector<std::string_view> result(elements.options.begin(), elements.options.end());
  if (elements.counted) result.emplace_back(count);
  result.reserve(result.size() + places.size() * elements.stride);
  for (const std::size_t place : places) {
    for (const std::string_view word : elements.at(place)) result.push_back(word);
  }
  result.insert(result.end(), elements.tail.begin(), elements.tail.end());
  return result;
}

std::vector<std::string_view> Batch::names(const Elements& elements) const {
  std::vector<std::string_view> result;
  result.reserve(places.size());
  for (const std::size_t place : places) result.push_back(elements.name(place));
  return result;
}

std::vector<Wave> waves_of(const Elements& elements, const std::vector<std::size_t>& places,
                           std::uint32_t buckets) {
  std::vector<std::pair<std::uint32_t, std::size_t>> sorted;
  sorted.reserve(places.size());
  for (std::size_t turn = 0; turn < places.size(); ++turn) {
    sorted.emplace_back(parts::bucket_of(elements.name(places[turn]), buckets), turn);
  }
  std::ranges::sort(sorted);

  std::vector<Wave> waves;
  std::size_t wave = 0;
  Batch* open = nullptr;
  for (const auto& [bucket, turn] : sorted) {
    const bool same_bucket = open != nullptr && open->bucket == bucket;
    if (!same_bucket || open->places.size() * elements.stride >= batch_words || open->bytes >= batch_bytes) {
      wave = same_bucket ? wave + 1 : 0;
      if (wave == waves.size()) waves.emplace_back();
      open = &waves[wave].emplace_back();
      open->bucket = bucket;
    }
    open->places.push_back(places[turn]);
    if (elements.counted) open->count = std::to_string(open->places.size());
    for (const std::string_view word : elements.at(places[turn])) open->bytes += word.size();
  }
  return waves;
}

}  // namespace keyfan::bucketed
