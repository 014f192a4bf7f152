#pragma once

#include <optional>

#include "engine/call.hpp"

/// A request in a numbered database is put into stored names as it arrives. From there on it is one on plain
/// keys of one slot. What needs more than that becomes a script; see in_database.lua.
namespace keyfan::server::databases {

struct Place {
  unsigned database = 0;  ///< The client's.
  unsigned count = 1;     ///< How many there are.
  bool is_queued = false;
};

/// Empty if the request is to be served as it is.
io::Bytes translate(const Call& call, Place place);

/// Undoes what `translate` does to make a script, and gives any other request as it is.
io::Bytes without_script(const io::Bytes& stored);

/// The database that a MOVE or COPY names, if it names one that there is.
std::optional<unsigned> destination_of(const Call& call, unsigned count);

/// The reply to a translated request in the client's names. Nothing if it is so already. `spec` is that of
/// the command that the client sent.
std::optional<resp::Frame> translate_back(const CommandSpec& spec, std::string_view reply);

}  // namespace keyfan::server::databases
