#pragma once

#include <iterator>
#include <sstream>

#include "support/client.hpp"

namespace keyfan::test {

/// A command from its words, with spaces between them.
inline Command split_line(const std::string& line) {
  std::istringstream text{line};
  return {std::istream_iterator<std::string>{text}, {}};
}

}  // namespace keyfan::test
