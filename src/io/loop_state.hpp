#pragma once

// Asio stays behind this header: only the files of this folder include it.

#include <utility>

#include <boost/asio/basic_signal_set.hpp>
#include <boost/asio/basic_waitable_timer.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <list>
#include <memory>
#include <vector>

#include "io/loop.hpp"

namespace keyfan::io {

namespace asio = boost::asio;
using Executor = asio::io_context::executor_type;
using Socket = asio::basic_stream_socket<asio::ip::tcp, Executor>;
using Acceptor = asio::basic_socket_acceptor<asio::ip::tcp, Executor>;
using Resolver = asio::ip::basic_resolver<asio::ip::tcp, Executor>;
using Steady = std::chrono::steady_clock;
using Timer = asio::basic_waitable_timer<Steady, asio::wait_traits<Steady>, Executor>;
using boost::system::error_code;

class Flushable {
 public:
  virtual void flush() = 0;
  /// Another tick has passed. False if no output lingers any more.
  virtual bool tick() = 0;

 protected:
  ~Flushable() = default;
};

struct Loop::State {
  /// Has `socket` flushed once the events of this turn are handled.
  void flush_later(std::shared_ptr<Flushable> socket);
  /// Gives `socket` a tick every millisecond, until it wants no more.
  void keep_ticking(std::shared_ptr<Flushable> socket);
  void await_tick();
  /// Ends a turn. Being woken costs more than serving a request, so if this turn was short and added to a
  /// peer's backlog, the thread sleeps for a moment, and the next turn finds several events at once.
  void rest();

  asio::io_context context{BOOST_ASIO_CONCURRENCY_HINT_UNSAFE_IO};
  std::list<Acceptor> acceptors;
  std::vector<std::string> socket_files;
  std::vector<std::shared_ptr<Flushable>> unflushed;
  std::vector<std::shared_ptr<Flushable>> lingering;
  Timer ticker{context};
  bool has_backlog = false;
  Instant began;  ///< When this turn first had output.
};

}  // namespace keyfan::io
