#pragma once

#include <memory>

#include "engine/call.hpp"

namespace keyfan::server::users {
class User;
}

namespace keyfan::server::scripts {

/// What a script is held to, beside the rules.
struct Confines {
  /// `call` is a script, in stored names.
  static Confines of(const std::shared_ptr<const users::User>& its_user, const Call& call);
  [[nodiscard]] bool any() const { return is_in_database || user != nullptr; }

  bool is_in_database = false;
  std::shared_ptr<const users::User> user;  ///< Null if it may do anything.
};

}  // namespace keyfan::server::scripts
