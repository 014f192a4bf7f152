#include "app/admission.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <memory>

#include "config/load.hpp"
#include "io/log.hpp"

namespace keyfan::server {
namespace {

/// For its loop and its shared connections to the nodes.
constexpr std::size_t descriptors_per_thread = 64;

bool is_loopback(const std::string& host) {
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), nullptr, nullptr, &found) != 0) return false;
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> release{found, freeaddrinfo};
  if (found->ai_family == AF_INET6)
    return IN6_IS_ADDR_LOOPBACK(&reinterpret_cast<const sockaddr_in6*>(found->ai_addr)->sin6_addr);
  return ntohl(reinterpret_cast<const sockaddr_in*>(found->ai_addr)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

}  // namespace

std::size_t make_room_for_clients(const config::Settings& settings, std::size_t threads) {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit raised{limit.rlim_max, limit.rlim_max};
  if (setrlimit(RLIMIT_NOFILE, &raised) == 0) limit = raised;

  const std::size_t reserve = descriptors_per_thread * (threads + 1);
  const std::size_t room = limit.rlim_cur - std::min<std::size_t>(reserve, limit.rlim_cur / 2);
  if (room >= settings.max_clients) return settings.max_clients;
  io::log_warning("the process may open only " + std::to_string(limit.rlim_cur) + " files, so it admits " +
                  std::to_string(room) + " clients; raise `ulimit -Hn` to " +
                  std::to_string(settings.max_clients + reserve) + ", or lower `max_clients`");
  return room;
}

void turn_away(int descriptor, const config::Settings& settings) {
  constexpr std::string_view error = "-ERR max number of clients reached\r\n";
  if (!settings.tls) send(descriptor, error.data(), error.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  close(descriptor);
}

void warn_if_exposed(const config::Settings& settings) {
  if (config::authenticates_clients(settings)) return;
  if (settings.admin && !is_loopback(settings.admin->host)) {
    io::log_warning("anyone who can reach " + settings.admin->text() +
                    " can see key names on the status page; set `password`, or put `admin` on 127.0.0.1");
  }
  if (is_loopback(settings.listen.host)) return;
  io::log_warning("anyone who can reach " + settings.listen.text() +
                  " can read and change the cluster's data; set `password`, or listen on 127.0.0.1");
}

}  // namespace keyfan::server
