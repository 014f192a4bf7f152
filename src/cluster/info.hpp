#pragma once

#include <string_view>

#include "resp/words.hpp"

namespace keyfan::cluster {

/// The value of a field in a reply to INFO; empty if it has none.
inline std::string_view info_field(std::string_view info, std::string_view name) {
  while (!info.empty()) {
    std::string_view line = resp::next_word(info, '\n');
    if (resp::next_word(line, ':') == name) return resp::next_word(line, '\r');
  }
  return {};
}

}  // namespace keyfan::cluster
