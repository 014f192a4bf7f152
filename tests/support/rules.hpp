#pragma once

#include <string>

#include "config/settings.hpp"

namespace keyfan::test {

inline config::Rule rule(const std::string& name, const std::string& glob,
                         config::Strategy strategy = config::Strategy::bucketed_hash) {
  config::Rule result = config::default_rule(strategy);
  result.name = name;
  result.match = {glob};
  return result;
}

}  // namespace keyfan::test
