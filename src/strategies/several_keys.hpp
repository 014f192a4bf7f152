#pragma once

#include "strategies/engine.hpp"

// Commands of several keys that can be done key by key.
namespace keyfan::strategies {

enum class Merge : std::uint8_t {
  sum,
  values,  ///< An array, with null for a key of the wrong type.
  ok,
};

struct Scatter {
  std::string_view name;
  std::string_view piece;  ///< The command for one key.
  std::size_t words;       ///< That belong to each key.
  Merge merge;
};

/// Null if the command cannot be done key by key.
const Scatter* scatter_for(std::string_view name);

/// The client's reply, from those of the pieces.
io::Bytes merge(const Scatter& scatter, std::span<const std::string_view> replies, bool writes,
                resp::Protocol protocol);

/// In one atomic step if all keys are plain and share a slot; otherwise key by key.
Reply scatter(Engine& engine, Call call);

bool is_in_one_slot(const Call& call);

}  // namespace keyfan::strategies
