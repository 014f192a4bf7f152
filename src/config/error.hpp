#pragma once

#include <stdexcept>

namespace keyfan::config {

/// A mistake in a configuration file. `what()` is one line: `file:line: cause`.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace keyfan::config
