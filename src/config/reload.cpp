#include "config/reload.hpp"

#include <tuple>
#include <utility>

#include "config/tls.hpp"

namespace keyfan::config {
namespace {

bool same(const std::optional<Tls>& a, const std::optional<Tls>& b) {
  const auto fields = [](const Tls& tls) {
    return std::tie(tls.certificate, tls.key, tls.ca, tls.server_name);
  };
  return a && b ? fields(*a) == fields(*b) : !a && !b;
}

/// The first setting that differs among those which a proxy reads only at its start, or null.
const char* first_fixed_change(const Settings& a, const Settings& b) {
  for (const auto& [name, is_same] : {
           std::pair{"listen", a.listen == b.listen},
           {"unix_socket", a.unix_socket == b.unix_socket},
           {"admin", a.admin == b.admin},
           {"threads", a.threads == b.threads},
           {"mode", a.mode == b.mode},
           {"tls", same(a.tls, b.tls)},
           {"cache_memory", a.cache_memory == b.cache_memory},
           {"warn_at.size", a.warn_at.size == b.warn_at.size},
           {"cluster.seeds", a.cluster.seeds == b.cluster.seeds},
           {"cluster.timeout", a.cluster.timeout == b.cluster.timeout},
           {"cluster.username", a.cluster.username == b.cluster.username},
           {"cluster.password", a.cluster.password == b.cluster.password},
           {"cluster.password_file", a.cluster.password_file == b.cluster.password_file},
           {"cluster.tls", same(a.cluster.tls, b.cluster.tls)},
       }) {
    if (!is_same) return name;
  }
  return nullptr;
}

}  // namespace

Loaded reload(const Loaded& running) {
  Loaded next = load(running.path);
  const char* name = first_fixed_change(running.settings, next.settings);
  if (name == nullptr) {
    renew_certificates(next.settings);
    return next;
  }
  // No value is quoted, since it may be a password.
  const bool is_given = next.origins.contains(name);
  throw Error{(is_given ? next.origins : running.origins).at(name) + ": `" + name +
              (is_given ? "` has changed" : "` was removed from this line") +
              ", which needs a restart; restart keyfan, or change it back"};
}

}  // namespace keyfan::config
