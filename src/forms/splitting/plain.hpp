#pragma once

#include "engine/engine.hpp"

// Commands on keys that are plain now, but could be split.
namespace keyfan::splitting {

/// Lua's `unpack` stops near 8,000 values.
constexpr std::size_t most_guarded_words = 7000;

/// LCS says this for WRONGTYPE.
constexpr std::string_view no_strings = "ERR The specified keys must contain string values";

/// Whether no script can guard the command, since it may not survive a trip through Lua.
bool needs_transaction(const Call& call);

/// The command itself, native or guarded, for its one key; or false if it needs more than that.
bool plain_shortcut(const Call& call, const CommandSpec& spec, Shortcut& shortcut);

/// A Shortcut::Settle that turns back WRONGTYPE.
bool unless_wrong_type(io::Bytes& reply, resp::Protocol protocol);

}  // namespace keyfan::splitting
