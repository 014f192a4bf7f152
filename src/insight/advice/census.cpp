#include "insight/advice/census.hpp"

#include <xxhash.h>

#include <bit>
#include <cmath>

#include "config/bigness.hpp"
#include "config/settings.hpp"

namespace keyfan::advice {
namespace {

constexpr std::size_t longest_sampled_name = 256;

std::uint64_t rank_of(std::string_view name) { return XXH3_64bits(name.data(), name.size()); }

}  // namespace

// An element takes at least two bytes. Without MEMORY USAGE, every key has to be asked.
bool Key::may_be_big() const { return memory == 0 || memory > 2 * config::Rule{}.split_at; }

bool Key::is_big() const {
  // A module's type has no length, and no strategy.
  return length > 0 && config::Bigness{config::Rule{}}.of(type == "string", length, memory) > 1;
}

insight::WholeUse Key::whole_use() const {
  const std::optional<parts::Kind> kind = parts::kind_named(type);
  if (whole.need != insight::Need::by_script || !kind) return whole;
  return {insight::need_of_script(*kind), whole.command};
}

bool looks_like_bitmap(std::string_view bytes) {
  std::size_t ones = 0;
  std::size_t uniform = 0;
  for (const unsigned char byte : bytes) {
    ones += std::popcount(byte);
    uniform += byte == 0 || byte == 0xff ? 1 : 0;
  }
  const std::size_t bits = 8 * bytes.size();
  return 10 * uniform > bytes.size() && (6 * ones < bits || 6 * ones > 5 * bits);
}

bool Census::would_sample(std::string_view name) const {
  return name.size() <= longest_sampled_name &&
         (sample_.size() < most_sampled || rank_of(name) < sample_.rbegin()->first);
}

void Census::add(const Key& key) {
  if (would_sample(key.name)) {
    sample_[rank_of(key.name)] = key;
    if (sample_.size() > most_sampled) sample_.erase(std::prev(sample_.end()));
  }
  if (!key.is_big()) return;
  big_[{key.bytes(), key.name}] = key;
  if (big_.size() <= most_big) return;
  big_.erase(big_.begin());
  overflowed_ = true;
}

double Census::weight() const {
  if (sample_.size() < most_sampled) return 1;
  return std::ldexp(1.0, 64) / static_cast<double>(sample_.rbegin()->first);
}

}  // namespace keyfan::advice
