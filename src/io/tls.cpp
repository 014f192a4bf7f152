#include "io/tls_stream.hpp"

#include <boost/asio/post.hpp>
#include <boost/asio/ssl/context.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <stdexcept>

#include "io/log.hpp"

namespace keyfan::io {
namespace {

namespace ssl = asio::ssl;

void require(error_code error, const std::string& what, const std::string& path) {
  if (error) throw std::runtime_error("cannot use " + quoted(path) + " as " + what + ": " + error.message());
}

/// Has the handshake fail unless the server's certificate is for `name`.
bool expect_name(SSL* session, std::string& name) {
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), name.c_str()) == 1) return true;
  // SNI carries host names only.
  return SSL_set1_host(session, name.c_str()) == 1 &&
         SSL_ctrl(session, SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name, name.data()) == 1;
}

}  // namespace

struct TlsContext::State {
  Side side;
  std::string server_name;
  ssl::context context{ssl::context::tls};
};

TlsContext::TlsContext(Side side, const std::string& certificate, const std::string& key,
                       const std::string& ca, std::string server_name)
    : state_(std::make_unique<State>(side, std::move(server_name))) {
  ssl::context& context = state_->context;
  SSL_CTX_set_min_proto_version(context.native_handle(), TLS1_2_VERSION);
  // Every connection proves itself afresh.
  context.set_options(SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  SSL_CTX_set_session_cache_mode(context.native_handle(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context.native_handle(), 0);
  // OpenSSL would otherwise ask the terminal for the passphrase of an encrypted key.
  context.set_password_callback([](std::size_t, ssl::context::password_purpose) { return std::string{}; });

  error_code error;
  if (!certificate.empty()) {
    require(context.use_certificate_chain_file(certificate, error), "a PEM certificate", certificate);
    const std::string what = "the certificate's unencrypted PEM key";
    require(context.use_private_key_file(key, ssl::context::pem, error), what, key);
    if (SSL_CTX_check_private_key(context.native_handle()) != 1)
      require(make_error_code(asio::error::invalid_argument), what, key);
  }
  if (!ca.empty()) {
    require(context.load_verify_file(ca, error), "PEM certificates of authorities", ca);
  } else if (side == Side::client) {
    context.set_default_verify_paths();
  }
  if (side == Side::client || !ca.empty())
    context.set_verify_mode(ssl::verify_peer | ssl::verify_fail_if_no_peer_cert);
}

TlsContext::~TlsContext() = default;

struct TlsStream::State {
  State(Socket& socket, TlsContext::State& shared, std::string host)
      : side(shared.side),
        name(shared.server_name.empty() ? std::move(host) : std::string{shared.server_name}),
        stream(socket, shared.context) {}

  TlsContext::Side side;
  std::string name;
  ssl::stream<Socket&> stream;
};

TlsStream::TlsStream(Socket& socket, const TlsContext& context, std::string host)
    : state_(std::make_unique<State>(socket, *context.state_, std::move(host))) {}

TlsStream::~TlsStream() = default;

void TlsStream::handshake(Done done) {
  const bool client = state_->side == TlsContext::Side::client;
  if (client && !expect_name(state_->stream.native_handle(), state_->name)) {
    return asio::post(state_->stream.get_executor(),
                      [done = std::move(done)] { done(asio::error::invalid_argument, 0); });
  }
  state_->stream.async_handshake(client ? ssl::stream_base::client : ssl::stream_base::server,
                                 [done = std::move(done)](error_code error) { done(error, 0); });
}

void TlsStream::read_some(std::span<char> room, Done done) {
  state_->stream.async_read_some(asio::buffer(room.data(), room.size()),
                                 [done = std::move(done)](error_code error, std::size_t size) {
                                   if (error == ssl::error::stream_truncated) error = asio::error::eof;
                                   done(error, size);
                                 });
}

void TlsStream::write_some(std::string_view bytes, Done done) {
  state_->stream.async_write_some(asio::buffer(bytes.data(), bytes.size()), std::move(done));
}

void TlsStream::shut_down(Done done) {
  state_->stream.async_shutdown([done = std::move(done)](error_code error) { done(error, 0); });
}

bool TlsStream::is_established() const { return SSL_is_init_finished(state_->stream.native_handle()) == 1; }

std::string TlsStream::cause(error_code error) const {
  const auto verdict = SSL_get_verify_result(state_->stream.native_handle());
  if (verdict != X509_V_OK) {
    return std::string{untrusted_certificate} + " for " + quoted(state_->name) + ": " +
           X509_verify_cert_error_string(verdict);
  }
  return (is_established() ? "" : "the TLS handshake failed: ") + error.message();
}

}  // namespace keyfan::io
