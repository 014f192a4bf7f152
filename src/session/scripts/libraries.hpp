#pragma once

#include <optional>
#include <string>

#include "cluster/command.hpp"

namespace keyfan::server::scripts {

/// The code of the library that defines a function, from any primary that has it.
io::Task<std::optional<std::string>> library_with(cluster::Sender& sender, std::string_view function);

/// Has a node load the library of a function with its prelude. False if no primary has such a library.
io::Task<bool> add_prelude(cluster::Sender& sender, config::Address node, std::string_view function);
/// Whether a node would load the library as it is. A prelude hides some faults.
io::Task<bool> is_sound(cluster::Sender& sender, config::Address node, std::string_view library);
/// A reply to FUNCTION LIST, as if no library had a prelude.
std::string without_preludes(std::string_view libraries);
/// How many twins there are in such a reply.
std::int64_t twins_in(std::string_view libraries);

/// The primaries, starting with one that has the most libraries: any that has just joined has none.
io::Task<std::vector<config::Address>> best_stocked_first(cluster::Sender& sender);

}  // namespace keyfan::server::scripts
