#pragma once

#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace keyfan::advice {

/// A name with what varies left out: `*` stands for a number, hex id, UUID or date, `?` for a hash tag's
/// content or a whole segment, and the rest is escaped as in a glob. `cart:17` has the shape `cart:*`.
using Shape = std::string;

/// Knows which segments of names vary much, such as user names.
class Shapes {
 public:
  explicit Shapes(std::span<const std::string_view> names);

  [[nodiscard]] Shape of(std::string_view name) const;

 private:
  std::set<Shape> varied_;  ///< Each has a `?` for such a segment.
};

bool has_shape(std::string_view name, const Shape& shape);

using Globs = std::vector<std::string>;

/// The ways to write a shape in a rule, the widest first. Each matches all the `examples`, and perhaps names
/// of other shapes. There is none if nothing varies, or if the fixed text would say too little.
std::vector<Globs> globs_of(const Shape& shape, std::span<const std::string_view> examples);

bool matches(const Globs& globs, std::string_view name);

}  // namespace keyfan::advice
