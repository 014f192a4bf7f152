#pragma once

#include <string>
#include <string_view>

#include "config/field.hpp"
#include "config/settings.hpp"

namespace keyfan::config {

/// Fills in `settings.users` from `list`, which is null if the file has none. `default` comes first, and
/// takes its password from the setting of that name. Throws Error.
void read_users(const Field* list, Settings& settings);

/// Its time depends neither on the password's text nor on how much of it matches.
bool has_password(const User& user, std::string_view given);

/// Each as ACL LIST and GETUSER give it.
std::string describe_commands(const Selector& selector);
std::string describe_keys(const Selector& selector);
std::string describe_channels(const Selector& selector);
std::string describe(const User& user);

}  // namespace keyfan::config
