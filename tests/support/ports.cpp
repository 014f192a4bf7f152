#include "support/ports.hpp"

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <random>
#include <stdexcept>
#include <string>

namespace keyfan::test {
namespace {

// Below the range that Linux gives to outgoing connections, which could otherwise take a chosen port.
constexpr Port lowest_port = 20000;
constexpr Port highest_port = 32000;

sockaddr_in loopback(Port port) {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(port);
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  return address;
}

/// Takes a machine-wide lock: a name among the abstract sockets, which the kernel frees when the process
/// ends.
bool reserve(Port port) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  const std::string name = "keyfan-test-port-" + std::to_string(port);
  name.copy(address.sun_path + 1, name.size());
  const int lock = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (bind(lock, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) return true;
  close(lock);
  return false;
}

bool can_bind(Port port) {
  const sockaddr_in address = loopback(port);
  const int probe = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const bool bound = bind(probe, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
  close(probe);
  return bound;
}

}  // namespace

Port free_port() {
  std::random_device entropy;
  std::uniform_int_distribution<Port> ports(lowest_port, highest_port);
  for (int attempt = 0; attempt < 1000; ++attempt) {
    const Port port = ports(entropy);
    if (reserve(port) && can_bind(port)) return port;
  }
  throw std::runtime_error("found no free loopback port");
}

int connect_to(Port port) {
  const sockaddr_in address = loopback(port);
  const int connection = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (connect(connection, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0)
    return connection;
  close(connection);
  return -1;
}

bool is_listening(Port port) {
  const int connection = connect_to(port);
  if (connection >= 0) close(connection);
  return connection >= 0;
}

}  // namespace keyfan::test
