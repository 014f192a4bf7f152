#include "server/admin/access.hpp"

#include <arpa/inet.h>
#include <yaml-cpp/binary.h>

#include "resp/words.hpp"
#include "server/password.hpp"

namespace keyfan::server::admin {
namespace {

/// In base64, since a header cannot hold every text.
std::string password_in(std::string_view authorization) {
  if (!resp::is(resp::next_word(authorization), "bearer")) return {};
  const std::vector<unsigned char> bytes = YAML::DecodeBase64(std::string{authorization});
  return {bytes.begin(), bytes.end()};
}

/// Whether no stranger's DNS can have led a browser here under this Host header. The port is not looked at,
/// since a container or a tunnel may publish another.
bool is_own_host(std::string_view header, const config::Address& admin) {
  if (header.empty() || header.starts_with('[')) return true;
  const std::string name{resp::next_word(header, ':')};
  in_addr address{};
  return inet_pton(AF_INET, name.c_str(), &address) == 1 || resp::is(name, "localhost") ||
         resp::upper_case(name) == resp::upper_case(admin.host);
}

}  // namespace

std::optional<io::http::Response> refusal(const io::http::Request& request,
                                          const config::Settings& settings) {
  if (settings.password.empty()) {
    if (is_own_host(request.host, *settings.admin)) return std::nullopt;
    return io::http::Response{
        403,
        "Without a `password`, key names are shown only under an IP address, localhost or "
        "the name in `admin`. Use one of those, or set a password.\n"};
  }
  if (is_password(password_in(request.authorization), settings.password)) return std::nullopt;
  return io::http::Response{.status = 401,
                            .body = "send `Authorization: Bearer` and the clients' password in base64\n",
                            .headers = {{"WWW-Authenticate", "Bearer realm=\"keyfan\""}}};
}

}  // namespace keyfan::server::admin
