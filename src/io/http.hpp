#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "io/task.hpp"

namespace keyfan::io {
class Loop;
class TlsContext;
}  // namespace keyfan::io

namespace keyfan::io::http {

/// A GET or a HEAD. Nothing in it is decoded, and a header that it lacks is empty.
struct Request {
  std::string path;
  std::string query;
  std::string host;
  std::string authorization;
  std::string peer;  ///< Its IP address.
  bool is_encrypted = false;
};

struct Response {
  unsigned status = 200;
  std::string body;
  std::string_view type = "text/plain; charset=utf-8";
  std::vector<std::pair<std::string_view, std::string_view>> headers;
};

/// A read-only HTTP/1.1 server for a few clients. It bounds their number, the size of a request and its time.
/// Destroy it only once the loop has stopped.
class Server {
 public:
  /// A failure is answered with 503.
  using Handler = std::function<Task<Response>(Request)>;

  /// Asked for each connection. Unless it gives null, the port takes HTTPS as well.
  using Certificates = std::function<std::shared_ptr<const TlsContext>()>;

  /// Throws if the address cannot be bound.
  Server(Loop& loop, const std::string& host, std::uint16_t port, Certificates certificates, Handler handler);
  ~Server();

 private:
  class Connection;
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace keyfan::io::http
