#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/call.hpp"

namespace keyfan::sort {

/// The argument of BY or GET: `prefix*suffix`, then perhaps `->field`.
struct Pattern {
  explicit Pattern(std::string_view text);

  [[nodiscard]] std::string key_for(std::string_view element) const;
  /// A glob for all the keys that it can name.
  [[nodiscard]] std::string glob() const;

  bool is_element = false;  ///< `#`.
  bool names_keys = false;
  std::string_view prefix;
  std::string_view suffix;
  std::string_view field;  ///< Empty if the keys are strings.
};

/// A SORT's options. They view the call's words.
struct Request {
  static Request of(const Call& call);

  std::string_view fault;  ///< Redis's error, if an option is amiss. Those after it are not read.
  bool sorts = true;
  bool descending = false;
  bool alpha = false;
  std::int64_t offset = 0;
  std::int64_t count = -1;
  std::optional<Pattern> by;
  std::vector<Pattern> gets;
  std::optional<std::string_view> destination;
};

}  // namespace keyfan::sort
