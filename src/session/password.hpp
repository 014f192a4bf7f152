#pragma once

#include <string_view>

namespace keyfan::server {

/// Its time depends neither on the password's text nor on how much of it matches.
bool is_password(std::string_view given, std::string_view password);

}  // namespace keyfan::server
