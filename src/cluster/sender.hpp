#pragma once

#include <cstdint>
#include <string_view>

#include "cluster/slot.hpp"
#include "config/settings.hpp"
#include "io/bytes.hpp"
#include "io/clock.hpp"
#include "io/diversion.hpp"
#include "io/locals.hpp"
#include "resp/writer.hpp"

namespace keyfan::cluster {

class Topology;
struct Node;

/// Which of a node's shared connections a request takes.
enum class Line : std::uint8_t {
  resp2,
  resp3,
  bulk,  ///< RESP2, for large transfers, which would delay every small reply behind them.
  wait,  ///< RESP2, for WAIT, which blocks its connection.
  /// For a read that names a replica as its `node`. On any error it goes to its slot's owner instead.
  replica2,
  replica3,
};

constexpr bool is_to_replica(Line line) { return line >= Line::replica2; }
constexpr resp::Protocol protocol_of(Line line) {
  return line == Line::resp3 || line == Line::replica3 ? resp::Protocol::resp3 : resp::Protocol::resp2;
}

/// One command on its way. Its owner keeps it alive until `finish`.
class Request {
 public:
  /// The node's reply, or keyfan's error: TRYAGAIN or CLUSTERDOWN if the command did not run, any other
  /// if its outcome is unknown. Called once, and never from inside `submit`.
  virtual void finish(io::Bytes reply) = 0;

  io::Bytes wire;
  Slot slot{};
  Line line = Line::resp2;
  /// How many commands precede the last in `wire`. Their replies are dropped, unless one is an error,
  /// which then is the reply. A redirected `wire` is sent again whole, so writes need MULTI around them.
  std::uint32_t preamble = 0;
  /// Wait, up to the timeout, for a node that is unreachable now.
  bool patient = true;
  /// Send it to this node, and follow no redirect.
  const config::Address* node = nullptr;

  /// Requests of one origin on one key take effect in order, or the overtaken one fails.
  const void* origin = nullptr;
  std::string_view key;  ///< Empty: any key of the slot.
  /// If not, it may be sent again when its connection is lost.
  bool writes = true;
  /// Its owner only passes the reply on to a TCP socket, so most of a long string may come in `diversion`.
  bool may_divert = false;
  std::unique_ptr<io::Diversion> diversion;

  /// The router's notes.
  struct Progress {
    io::Instant submitted;
    std::uint64_t sequence = 0;
    Node* asked = nullptr;
    std::uint16_t redirects = 0;
    bool overtaken = false;
  } progress;

 protected:
  ~Request() = default;
};

/// Sends commands to a cluster. Parts and strategies know no more of the network than this, so a test
/// can hold, drop and interleave their every step.
class Sender {
 public:
  virtual ~Sender() = default;

  virtual void submit(Request& request) = 0;
  /// It may be replaced whenever the caller waits.
  [[nodiscard]] virtual const Topology& topology() const = 0;
  [[nodiscard]] virtual io::Clock& clock() const = 0;
  /// How long a command may wait for anything.
  [[nodiscard]] virtual io::Duration timeout() const = 0;

  /// What the tasks that use this sender have learned of the nodes, and share.
  io::Locals notes;
};

}  // namespace keyfan::cluster
