#include "config/tls.hpp"

#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <map>
#include <mutex>
#include <stdexcept>
#include <system_error>
#include <tuple>

#include "config/field.hpp"

namespace keyfan::config {

using Side = io::TlsContext::Side;

Tls read_tls(const Field& map, Side side, const std::string& folder) {
  std::vector<std::string_view> keys{"certificate", "key", "ca"};
  if (side == Side::client) keys.emplace_back("server_name");
  const std::vector<Field> entries = map.entries(keys);
  const auto path_under = [&](std::string_view key) {
    const Field* field = find_entry(entries, key);
    if (field == nullptr) return std::string{};
    const std::string text = field->text();
    // Quoting it would put a private key in the log.
    if (text.find("-----BEGIN") != std::string::npos)
      field->fail(std::string{key} + ": expected the path of a PEM file, not its content");
    std::string path = (std::filesystem::path{folder} / text).string();
    if (access(path.c_str(), R_OK) != 0)
      field->reject("cannot be read: " + std::generic_category().message(errno));
    return path;
  };
  Tls tls{.certificate = path_under("certificate"), .key = path_under("key"), .ca = path_under("ca")};
  if (const Field* name = find_entry(entries, "server_name")) tls.server_name = name->text();

  if (tls.certificate.empty() != tls.key.empty() || (side == Side::server && tls.key.empty()))
    map.fail("tls needs both `certificate` and `key`");
  try {
    context_of(tls, side);
  } catch (const std::runtime_error& error) {
    map.fail(std::string{"tls: "} + error.what());
  }
  return tls;
}

const io::TlsContext* context_of(const std::optional<Tls>& tls, Side side) {
  if (!tls) return nullptr;
  const auto identity = std::tuple{side, tls->certificate, tls->key, tls->ca, tls->server_name};
  static std::mutex mutex;
  static std::map<decltype(identity), io::TlsContext> contexts;
  const std::scoped_lock lock{mutex};
  return &contexts.try_emplace(identity, side, tls->certificate, tls->key, tls->ca, tls->server_name)
              .first->second;
}

}  // namespace keyfan::config
