#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "io/buffers.hpp"
#include "io/diversion.hpp"

namespace keyfan::io {

class Loop;
class TlsContext;

/// A TCP or TLS connection with its buffers. Over TCP, what is sent in one turn of the loop leaves in one
/// write. Events come from the loop, never from inside a call, and stop when the channel is destroyed, which
/// an event may do.
class Channel {
 public:
  class Events {
   public:
    virtual void on_input() = 0;
    /// Some output has left.
    virtual void on_sent() {}
    /// The peer will send nothing more, though it may still be reading.
    virtual void on_end_of_input() { on_broken("the connection was closed"); }
    virtual void on_broken(const std::string& cause) = 0;

   protected:
    ~Events() = default;
  };

  struct Buffers {
    Input input;
    Output output;
    std::size_t expected = 0;
    bool flush_due = false;
    bool wants_input = true;
    bool may_linger = false;
    bool may_divert = false;
  };

  /// Takes over an accepted socket. With `tls`, it breaks unless the peer completes the handshake in time;
  /// with `or_plain` too, the peer's first byte says whether there is one.
  Channel(Loop& loop, Events& events, int descriptor, const TlsContext* tls = nullptr, bool or_plain = false);
  /// Connects. What is sent meanwhile waits.
  Channel(Loop& loop, Events& events, const std::string& host, std::uint16_t port,
          const TlsContext* tls = nullptr);
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  Input& input() { return buffers_->input; }
  [[nodiscard]] std::size_t unsent() const { return buffers_->output.size(); }

  template <class Text>
  void send(const Text& text) {
    buffers_->output.append(text);
    if (!buffers_->flush_due) flush_later();
  }
  /// While this is allowed, a little output waits for more, for at most 2 ms. A write costs the same whether
  /// it carries one frame or fifty, and is most of what a proxy does.
  void linger(bool allowed) {
    if (std::exchange(buffers_->may_linger, allowed) && !allowed && !buffers_->flush_due && unsent() > 0)
      flush_later();
  }
  /// The peer has a backlog, so nothing is gained by haste: see Loop::State::rest.
  void note_backlog();
  /// The frame at the front of the input will have this size, so the next read makes room for all of it.
  /// With `may_divert`, nobody needs more of it than has arrived and its last two bytes.
  void expect(std::size_t size, bool may_divert) {
    buffers_->expected = size;
    buffers_->may_divert = may_divert;
  }
  /// Call it once such a frame is whole. Null if all of it is in the input.
  std::unique_ptr<Diversion> take_diversion();
  /// Sends such a frame. Not over TLS.
  void send(const Bytes& frame, std::unique_ptr<Diversion> diversion);
  void want_input(bool wanted) {
    if (std::exchange(buffers_->wants_input, wanted) != wanted && wanted) read();
  }
  /// On closing, drop what the kernel has not yet delivered.
  void discard_on_close();

  /// Output that the kernel has taken and the peer has not. It falls as the peer reads, long before `unsent`
  /// does.
  [[nodiscard]] std::size_t undelivered() const;
  /// Known once there is input.
  [[nodiscard]] bool is_encrypted() const;
  /// `address:port` of each end; empty if there is no connection.
  [[nodiscard]] std::string peer_address() const;
  [[nodiscard]] std::string local_address() const;

 private:
  class State;

  void flush_later();
  void read();

  std::shared_ptr<State> state_;
  Buffers* buffers_;
};

}  // namespace keyfan::io
