#pragma once

#include <string>
#include <string_view>

#include "io/task.hpp"

namespace keyfan::cluster {

constexpr std::string_view cross_slot = "CROSSSLOT Keys in request don't hash to the same slot";

/// The error for a command that did not run.
inline std::string not_run(std::string_view cause) {
  return "TRYAGAIN keyfan did not run the command: " + std::string{cause};
}

/// The error for a command that may have run.
inline std::string unknown_outcome(std::string_view cause) {
  return "ERR keyfan does not know the command's outcome: " + std::string{cause};
}

inline bool says_not_run(std::string_view error) {
  return error.starts_with("TRYAGAIN ") || error.starts_with("CLUSTERDOWN ");
}
inline bool says_unknown_outcome(std::string_view error) { return error.starts_with(unknown_outcome("")); }

/// What to tell the client about a step's error when another step of its command has taken effect.
inline std::string after_effect(std::string_view error) {
  return says_not_run(error) ? unknown_outcome("only some steps ran (" + std::string{error} + ")")
                             : std::string{error};
}

/// Runs a step that follows one with an effect, so that its failure cannot claim that nothing ran.
template <class T>
io::Task<T> after_effect(io::Task<T> step) {
  auto result = co_await io::attempt(std::move(step));
  if (!result) co_await io::fail(after_effect(result.failure.message));
  co_return std::move(*result);
}

}  // namespace keyfan::cluster
