#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "insight/whole_use.hpp"

namespace keyfan::observe {

/// What one observing rule has counted, in bounded memory. For all threads.
class Findings {
 public:
  static constexpr std::size_t most_counted = 10'000;
  static constexpr std::size_t most_named = 10;
  static constexpr std::size_t longest_name = 256;

  /// By command, in upper case.
  using Counts = std::map<std::string, std::int64_t>;

  struct Summary {
    std::int64_t commands = 0;
    Counts refusals;
    Counts whole_uses;  ///< Those that would keep a key whole, if it were big.
    Counts scripts;     ///< Those that would, unless they name a single element.
    std::size_t big_keys = 0;
    std::vector<std::string> examples;
    std::size_t whole_keys = 0;  ///< Big keys that have had one of `whole_uses`.
    std::vector<std::pair<std::string, std::string>> whole_examples;  ///< Each with that command.
  };

  void note_command() { commands_.fetch_add(1, std::memory_order_relaxed); }
  void note_refusal(const std::string& command);
  /// Once for each command.
  void note_use(const insight::WholeUse& use);
  /// For each key that a command would keep whole.
  void note_whole(std::string_view key, const insight::WholeUse& use);
  void note_big(std::string_view key, parts::Kind kind);

  /// Nothing unless the key was found big.
  [[nodiscard]] std::optional<parts::Kind> kind_of(std::string_view key) const;
  [[nodiscard]] Summary summary() const;

 private:
  struct BigKey {
    parts::Kind kind;
    bool is_whole = false;
  };

  std::atomic<std::int64_t> commands_ = 0;
  mutable std::mutex mutex_;  ///< Guards the rest.
  Summary found_;
  std::unordered_map<std::size_t, BigKey> big_;  ///< By the hash of the name.
};

std::int64_t total(const Findings::Counts& counts);

}  // namespace keyfan::observe
