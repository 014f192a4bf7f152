#pragma once

#include "resp/value.hpp"

namespace keyfan::cluster {

/// Whether the node forbids the command, or has renamed it away.
inline bool is_refusal(const resp::Value& reply) {
  return reply.is_error() && (reply.text.starts_with("NOPERM ") || reply.text.starts_with("ERR unknown "));
}

}  // namespace keyfan::cluster
