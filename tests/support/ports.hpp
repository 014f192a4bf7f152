#pragma once

#include <cstdint>

namespace keyfan::test {

using Port = std::uint16_t;

/// An unused loopback port. No other test process is given it while this one lives.
Port free_port();

/// A blocking socket connected to a loopback port, or -1 if nothing listens there. The caller closes it.
int connect_to(Port port);

bool is_listening(Port port);

}  // namespace keyfan::test
