#pragma once

#include <optional>
#include <vector>

#include "engine/call.hpp"

namespace keyfan {

/// The words of some elements: `stride` to each, of which the one at `name_at` is its name.
struct Elements {
  [[nodiscard]] std::size_t size() const { return words.size() / stride; }
  [[nodiscard]] resp::Words at(std::size_t place) const { return words.subspan(place * stride, stride); }
  [[nodiscard]] std::string_view name(std::size_t place) const { return at(place)[name_at]; }
  /// 0 to size() - 1.
  [[nodiscard]] std::vector<std::size_t> places() const;

  resp::Words words;
  std::size_t stride = 1;
  std::size_t name_at = 0;
  resp::Words options;   ///< They precede the elements in every batch.
  bool counted = false;  ///< Their number follows the options.
  resp::Words tail;      ///< Options that follow the elements.
};

/// Those of HEXPIRE and the other commands that list their fields after `FIELDS count`. Nothing if the words
/// hold no such list, as no server would accept.
std::optional<Elements> fields_of(const Call& call);

}  // namespace keyfan
