#pragma once

// As with loop_state.hpp, only the files of this folder include it.

#include <functional>
#include <span>

#include "io/loop_state.hpp"
#include "io/tls.hpp"

namespace keyfan::io {

/// TLS over a connected socket. One read and one write may be pending at once. Each callback comes from the
/// loop, and must keep the stream and its socket alive until then.
class TlsStream {
 public:
  using Done = std::function<void(error_code, std::size_t)>;

  /// `host` is what a client connects to.
  TlsStream(Socket& socket, const TlsContext& context, std::string host);
  ~TlsStream();

  void handshake(Done done);
  /// The peer's close is `eof`, with or without notice: a cut request or reply shows in its framing.
  void read_some(std::span<char> room, Done done);
  void write_some(std::string_view bytes, Done done);
  /// Sends the notice of closing if the socket takes it at once. Close the socket next.
  void shut_down(Done done);

  [[nodiscard]] bool is_established() const;
  /// An error of this stream, in words.
  [[nodiscard]] std::string cause(error_code error) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace keyfan::io
