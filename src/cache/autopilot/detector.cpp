#include "cache/autopilot/detector.hpp"

#include <algorithm>
#include <utility>

namespace keyfan::cache::autopilot {
namespace {

constexpr std::uint32_t hot_weight = 64;
constexpr std::uint32_t fewest_sightings = 4;
/// After so many picks, half as many requests are picked.
constexpr std::uint32_t picks_in_step = 512;
constexpr std::uint32_t most_steps = 12;

}  // namespace

std::uint32_t Detector::weigh(std::size_t reply_size) {
  const std::uint32_t gap = 1U << std::min(picks_++ / picks_in_step, most_steps);
  // At random, so that no rhythm in the traffic can hide a request.
  random_ ^= random_ << 13;
  random_ ^= random_ >> 7;
  random_ ^= random_ << 17;
  skip_ = 1 + static_cast<std::int64_t>(random_ % (2 * gap - 1));
  return std::max(gap, static_cast<std::uint32_t>(std::min<std::int64_t>(weight_of(reply_size), hot_weight)));
}

bool Detector::add(std::uint64_t hash, std::uint32_t weight) {
  Place& place = places_[hash % places_.size()];
  const auto tag = static_cast<std::uint32_t>(hash >> 32);
  if (place.tag != tag && place.weight > weight) {
    place.weight -= weight;
    return false;
  }
  if (place.tag != tag) place = {tag};
  place.weight += weight;
  if (++place.sightings < fewest_sightings || place.weight < hot_weight) return false;
  place = {};
  return true;
}

void Detector::restart() {
  if (std::exchange(picks_, 0) > 0) places_ = {};
  skip_ = 0;
}

}  // namespace keyfan::cache::autopilot
