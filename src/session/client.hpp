#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "cluster/command_table.hpp"
#include "cluster/sender.hpp"
#include "session/users/user.hpp"

namespace keyfan::server {

/// What a session knows about its client, for AUTH, CLIENT and WAIT.
struct Client {
  struct Labels {
    std::string name;
    std::string library;
    std::string library_version;
    std::string address;  ///< Noted when it is first needed.
  };
  enum class Wait : std::uint8_t { none, waiting, unblocked, unblocked_with_error };

  /// `node` is null if the write may have touched any.
  void note_write(const cluster::Node* node) {
    if (wrote_anywhere || (node != nullptr && std::ranges::find(wrote_on, node) != wrote_on.end())) return;
    constexpr std::size_t most_nodes = 16;
    wrote_anywhere = node == nullptr || wrote_on.size() == most_nodes;
    if (!wrote_anywhere) wrote_on.push_back(node);
  }

  io::Instant connected;
  io::Instant active;
  const cluster::CommandInfo* last_command = nullptr;
  std::unique_ptr<Labels> labels;  ///< Null until one is set.
  std::vector<const cluster::Node*> wrote_on;
  bool wrote_anywhere = false;
  std::shared_ptr<const users::User> user;  ///< `default` until it has authenticated.
  bool authenticated = false;
  Wait wait = Wait::none;
};

}  // namespace keyfan::server
