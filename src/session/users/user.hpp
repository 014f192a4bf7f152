#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "config/settings.hpp"
#include "engine/call.hpp"

namespace keyfan::server::users {

/// Why a user may not send a command.
struct Denial {
  enum class Reason : std::uint8_t { command, database, key, channel, auth };

  Reason reason = Reason::command;
  std::string object;
};

/// A user of the file, with its rules worked out for the cluster's commands. Immutable.
class User {
 public:
  /// `commands` is null until the cluster has been reached.
  User(config::User its_settings, const Commands* commands);

  /// False if it may do anything.
  [[nodiscard]] bool is_limited() const { return is_limited_; }
  /// The call is in the client's names.
  [[nodiscard]] std::optional<Denial> denial(const Call& call, unsigned database, unsigned databases) const;
  [[nodiscard]] bool may_use(unsigned database) const;
  [[nodiscard]] bool may_read(std::string_view key, unsigned database) const;
  [[nodiscard]] bool may_hear(std::string_view name, bool is_pattern) const;
  /// For one of KEYFAN's subcommands, as `keyfan|hotkeys`, or for MONITOR.
  [[nodiscard]] bool may_administer(std::string_view name) const;
  /// For permits.lua.
  [[nodiscard]] const std::string& permits() const { return permits_; }

  const config::User settings;

 private:
  [[nodiscard]] std::optional<Denial> database_denial(const Call& call, unsigned database,
                                                      unsigned databases) const;

  std::vector<std::vector<bool>> allowed_;  ///< By selector, and the command's index.
  bool is_limited_;
  std::string permits_;
};

using Users = std::map<std::string, std::shared_ptr<const User>, std::less<>>;

/// The commands that the users' rules name, and that there are not.
std::vector<std::string> unknown_commands(const std::vector<config::User>& users, const Commands& commands);

}  // namespace keyfan::server::users
