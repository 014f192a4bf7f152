#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "session/routes.hpp"

namespace keyfan::server {

struct Subcommand {
  std::string_view name;
  std::int64_t arity;  ///< As in COMMAND, where KEYFAN and the name count.
  std::string_view arguments;
  std::string_view summary;
  Reply (*run)(Session& session, Call call);
};

/// The KEYFAN command, by which clients ask about the proxy itself.
extern const Local keyfan_command;
std::span<const Subcommand> keyfan_subcommands();

}  // namespace keyfan::server
