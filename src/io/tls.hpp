#pragma once

#include <cstdint>
#include <memory>
#include <string>

namespace keyfan::io {

/// The certificates of one side of TLS 1.2 or later. Any thread may use it.
class TlsContext {
 public:
  enum class Side : std::uint8_t { server, client };

  /// Paths of PEM files, empty where there is none. With `ca`, a server demands a certificate of its clients.
  /// A client always verifies its server: against `ca` or the system's authorities, and as `server_name` or
  /// the host that it connects to. Throws std::runtime_error, naming the file that is unfit.
  TlsContext(Side side, const std::string& certificate, const std::string& key, const std::string& ca,
             std::string server_name);
  ~TlsContext();

 private:
  friend class TlsStream;
  struct State;
  std::unique_ptr<State> state_;
};

/// How the cause of a broken connection starts if the peer's certificate was refused.
inline constexpr const char* untrusted_certificate = "its certificate is not trusted";

}  // namespace keyfan::io
