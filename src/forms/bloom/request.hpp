#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "engine/call.hpp"
#include "forms/bloom/shape.hpp"

namespace keyfan::bloom {

/// The arguments of a BF command, read as RedisBloom reads them.
struct Request {
  static Request of(const Call& call);

  /// That of the filter which it would create. Nothing if that would pass a shape's limits.
  [[nodiscard]] std::optional<Shape> shape(const config::Rule& rule) const;

  /// RedisBloom's error for these words, whatever the key holds. If there is one, the rest means nothing.
  std::string error;
  resp::Words items;
  bool creates = true;

  std::optional<std::uint64_t> capacity;
  std::optional<double> error_rate;
  bool non_scaling = false;
  std::optional<std::uint32_t> expansion;  ///< Counts unless `non_scaling`.
};

}  // namespace keyfan::bloom
