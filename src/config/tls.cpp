#include "config/tls.hpp"

#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <map>
#include <mutex>
#include <stdexcept>
#include <system_error>
#include <tuple>

#include "config/values.hpp"

namespace keyfan::config {
namespace {

using Side = io::TlsContext::Side;
using Context = std::shared_ptr<const io::TlsContext>;

Context read_files(const Tls& tls, Side side) {
  return std::make_shared<io::TlsContext>(side, tls.certificate, tls.key, tls.ca, tls.server_name);
}

/// The context in use for these files. A `fresh` one takes its place.
Context in_use(const Tls& tls, Side side, Context fresh = nullptr) {
  const auto identity = std::tuple{side, tls.certificate, tls.key, tls.ca, tls.server_name};
  static std::mutex mutex;
  static std::map<decltype(identity), Context> contexts;
  const std::scoped_lock lock{mutex};
  Context& context = contexts[identity];
  if (fresh) context = std::move(fresh);
  if (!context) context = read_files(tls, side);
  return context;
}

}  // namespace

std::optional<Tls> read_tls(const Field& map, Side side, const std::string& folder) {
  const std::optional<bool> flag = as_flag(map);
  if (flag == false) return std::nullopt;
  std::vector<std::string_view> keys{"certificate", "key", "ca"};
  if (side == Side::client) keys.emplace_back("server_name");
  const std::vector<Field> entries = flag ? std::vector<Field>{} : map.entries(keys);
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
    map.fail("tls needs both `certificate` and `key`, as in `tls: {certificate: proxy.pem, key: proxy.key}`");
  try {
    read_files(tls, side);  // They may have changed since they came into use.
    in_use(tls, side);
  } catch (const std::runtime_error& error) {
    map.fail(std::string{"tls: "} + error.what());
  }
  return tls;
}

Context context_of(const std::optional<Tls>& tls, Side side) { return tls ? in_use(*tls, side) : nullptr; }

void renew_certificates(const Settings& settings) {
  Context for_clients = settings.tls ? read_files(*settings.tls, Side::server) : nullptr;
  if (const auto& tls = settings.cluster.tls) in_use(*tls, Side::client, read_files(*tls, Side::client));
  if (settings.tls) in_use(*settings.tls, Side::server, std::move(for_clients));
}

}  // namespace keyfan::config
