#include "app/admin/access.hpp"

#include <arpa/inet.h>
#include <openssl/evp.h>

#include <algorithm>

#include "config/users.hpp"
#include "resp/words.hpp"
#include "session/users/user.hpp"

namespace keyfan::server::admin {
namespace {

/// One wrong password is forgotten in this time.
constexpr std::chrono::seconds guess_period{1};
constexpr int most_guesses = 10;

/// The page shows the names of all keys, so it is for those who may ask for KEYFAN HOTKEYS.
bool opens_page(const config::User& settings, std::string_view password) {
  return settings.needs_password && config::has_password(settings, password) &&
         users::User{settings, nullptr}.may_administer("keyfan|hotkeys");
}

/// The password comes in base64, since a header cannot hold every text.
bool has_password(std::string_view authorization, const config::Settings& settings) {
  if (!resp::is(resp::next_word(authorization), "bearer")) return false;
  std::string password(authorization.size(), '\0');
  const int size = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(password.data()),
                                   reinterpret_cast<const unsigned char*>(authorization.data()),
                                   static_cast<int>(authorization.size()));
  const int padding = authorization.ends_with("==") ? 2 : authorization.ends_with('=') ? 1 : 0;
  if (size <= padding) return false;
  password.resize(size - padding);
  return std::ranges::any_of(settings.users,
                             [&](const config::User& user) { return opens_page(user, password); });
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

std::optional<io::http::Response> Access::refusal(const io::http::Request& request,
                                                  const config::Settings& settings, io::Instant now) {
  if (!settings.users[0].needs_password) {
    // Under TLS, a browser holds the name against the certificate.
    if (request.is_encrypted || is_own_host(request.host, *settings.admin)) return std::nullopt;
    return io::http::Response{
        403,
        "Without a `password`, key names are shown only under an IP address, localhost or "
        "the name in `admin`. Use one of those, or set a password.\n"};
  }
  if (!request.authorization.empty()) {
    io::Instant& forgiven_at = forgiven_at_[std::hash<std::string>{}(request.peer) % forgiven_at_.size()];
    // The right password waits too, or the answer would still tell it from a wrong one.
    if (forgiven_at > now + (most_guesses - 1) * guess_period) {
      return io::http::Response{.status = 429,
                                .body = "Too many wrong passwords. Try again in a second.\n",
                                .headers = {{"Retry-After", "1"}}};
    }
    if (has_password(request.authorization, settings)) return std::nullopt;
    forgiven_at = std::max(forgiven_at, now) + guess_period;
  }
  return io::http::Response{.status = 401,
                            .body = "send `Authorization: Bearer` and the clients' password in base64\n",
                            .headers = {{"WWW-Authenticate", "Bearer realm=\"keyfan\""}}};
}

}  // namespace keyfan::server::admin
