#pragma once

// Asio stays behind this header: only the files of this folder include it.

#include <utility>

#include <boost/asio/basic_signal_set.hpp>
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
using boost::system::error_code;

class Flushable {
 public:
  virtual void flush() = 0;

 protected:
  ~Flushable() = default;
};

struct Loop::State {
  /// Has `socket` flushed once the events of this turn are handled.
  void flush_later(std::shared_ptr<Flushable> socket);

  asio::io_context context{BOOST_ASIO_CONCURRENCY_HINT_UNSAFE_IO};
  std::list<Acceptor> acceptors;
  std::vector<std::shared_ptr<Flushable>> unflushed;
};

}  // namespace keyfan::io
