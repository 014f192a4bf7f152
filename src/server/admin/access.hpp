#pragma once

#include <optional>

#include "config/settings.hpp"
#include "io/http.hpp"

namespace keyfan::server::admin {

/// The answer to a request that may not see key names; nothing if it may.
std::optional<io::http::Response> refusal(const io::http::Request& request, const config::Settings& settings);

}  // namespace keyfan::server::admin
