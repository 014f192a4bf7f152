#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "insight/whole_use.hpp"

namespace keyfan::advice {

/// What clients mostly do with a hot key.
enum class Use : std::uint8_t { unknown, reads, rankings, varying_reads, writes, scripts };
constexpr std::array<std::string_view, 6> use_names{"unknown",       "reads",  "rankings",
                                                    "varying-reads", "writes", "scripts"};

/// What is known of one key. A figure that nobody asked for is 0.
struct Key {
  std::string name;
  std::string type;          ///< As TYPE gives it.
  std::uint64_t memory = 0;  ///< Redis's estimate.
  std::uint64_t length = 0;  ///< A collection's elements, or a string's bytes.
  bool expires = false;
  bool is_bitmap = false;

  std::uint64_t requests = 0;  ///< A second, through one proxy.
  std::uint64_t traffic = 0;   ///< Bytes a second, through one proxy.
  Use use = Use::unknown;
  insight::WholeUse whole{};  ///< As a proxy has judged it, perhaps without knowing the type.

  /// Whether `length` is worth asking for: only then can the key be big.
  [[nodiscard]] bool may_be_big() const;
  /// As config::Bigness has it for a key with no rule.
  [[nodiscard]] bool is_big() const;
  /// `whole`, for a key of this type.
  [[nodiscard]] insight::WholeUse whole_use() const;
  [[nodiscard]] std::uint64_t bytes() const { return type == "string" || memory == 0 ? length : memory; }
};

/// Whether a piece of a string has runs of equal bits, as text and compressed data have not.
bool looks_like_bitmap(std::string_view bytes);

/// The biggest keys of a scan, and an even sample of all. Its size is bounded, and a key may come twice.
class Census {
 public:
  static constexpr std::size_t most_big = 10'000;
  static constexpr std::size_t most_sampled = 20'000;

  /// Whether the sample would take this name now.
  [[nodiscard]] bool would_sample(std::string_view name) const;
  void add(const Key& key);

  /// By size and name, the smallest first.
  [[nodiscard]] const auto& big() const { return big_; }
  /// Whether some big keys were dropped.
  [[nodiscard]] bool overflowed() const { return overflowed_; }
  /// The keys whose names have the lowest hashes, by those.
  [[nodiscard]] const auto& sample() const { return sample_; }
  /// About how many keys each one in the sample stands for.
  [[nodiscard]] double weight() const;

 private:
  std::map<std::pair<std::uint64_t, std::string>, Key> big_;
  std::map<std::uint64_t, Key> sample_;
  bool overflowed_ = false;
};

}  // namespace keyfan::advice
