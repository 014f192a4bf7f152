#pragma once

#include <optional>
#include <string>

#include "cluster/command.hpp"

namespace keyfan::server::scripts {

/// The code of the library that defines a function, from any primary that has it.
io::Task<std::optional<std::string>> library_with(cluster::Sender& sender, std::string_view function);

/// The primaries, starting with one that has the most libraries: any that has just joined has none.
io::Task<std::vector<config::Address>> best_stocked_first(cluster::Sender& sender);

}  // namespace keyfan::server::scripts
