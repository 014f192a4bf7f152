#pragma once

#include "io/log.hpp"
#include "strategies/call.hpp"

namespace keyfan::strategies {

/// The error for a command that a rule does not allow.
inline std::string refusal_text(const Call& call, const LiveRule& rule, std::string_view why) {
  return "ERR keyfan refuses " + resp::upper_case(call.info->name) + " on keys under rule " +
         io::quoted(rule.name) + " (" + std::string{config::name_of(rule.strategy)} +
         "): " + std::string{why};
}

}  // namespace keyfan::strategies
