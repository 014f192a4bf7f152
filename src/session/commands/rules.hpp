#pragma once

#include "session/routes.hpp"

namespace keyfan::server {

/// KEYFAN RULES: a map for each recorded rule, and then for each other rule of the file.
Reply list_rules(Session& session, Call call);

}  // namespace keyfan::server
