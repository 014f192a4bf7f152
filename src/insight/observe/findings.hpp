#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

namespace keyfan::observe {

/// What one observing rule has counted, in bounded memory. For all threads.
class Findings {
 public:
  static constexpr std::size_t most_counted = 10'000;
  static constexpr std::size_t most_named = 10;
  static constexpr std::size_t longest_name = 256;

  struct Summary {
    std::int64_t commands = 0;
    std::map<std::string, std::int64_t> refusals;  ///< By command.
    std::size_t big_keys = 0;
    std::vector<std::string> examples;
  };

  void note_command() { commands_.fetch_add(1, std::memory_order_relaxed); }
  void note_refusal(const std::string& command) {
    const std::scoped_lock lock{mutex_};
    ++refusals_[command];
  }
  void note_big(std::string_view key) {
    const std::scoped_lock lock{mutex_};
    if (big_.size() == most_counted || !big_.insert(std::hash<std::string_view>{}(key)).second) return;
    if (examples_.size() < most_named) examples_.emplace_back(key.substr(0, longest_name));
  }
  [[nodiscard]] Summary summary() const {
    const std::scoped_lock lock{mutex_};
    return {commands_.load(), refusals_, big_.size(), examples_};
  }

 private:
  std::atomic<std::int64_t> commands_ = 0;
  mutable std::mutex mutex_;  ///< Guards the rest.
  std::map<std::string, std::int64_t> refusals_;
  std::unordered_set<std::size_t> big_;  ///< Hashes of names.
  std::vector<std::string> examples_;
};

}  // namespace keyfan::observe
