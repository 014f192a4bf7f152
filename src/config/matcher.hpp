#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "config/settings.hpp"

namespace keyfan::config {

/// Finds the first rule whose glob matches a key, and whose `except` does not. Immutable, so threads may
/// share one.
class Matcher {
 public:
  explicit Matcher(std::span<const Rule> rules);

  /// The index of the first matching rule. Allocates nothing.
  [[nodiscard]] std::optional<std::size_t> find(std::string_view key) const {
    // Inline, so that the optional stays in registers.
    const std::size_t rule = first_match(key);
    return rule == no_rule ? std::nullopt : std::optional(rule);
  }

  static constexpr std::size_t no_rule = static_cast<std::size_t>(-1);

 private:
  [[nodiscard]] std::size_t first_match(std::string_view key) const;

  struct Index;
  std::shared_ptr<const Index> index_;
};

}  // namespace keyfan::config
