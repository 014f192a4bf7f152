#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "config/settings.hpp"

namespace keyfan::config {

/// Finds the first rule whose glob matches a key. Immutable, so threads may share one.
class Matcher {
 public:
  explicit Matcher(std::span<const Rule> rules);

  /// The index of the first matching rule. Allocates nothing.
  [[nodiscard]] std::optional<std::size_t> find(std::string_view key) const;

 private:
  struct Index;
  std::shared_ptr<const Index> index_;
};

}  // namespace keyfan::config
