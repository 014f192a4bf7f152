// paced_gets RATE CLIENTS VALUE: sends a GET for each line "PORT KEY" of the input, RATE a second, and prints
// each one's latency in nanoseconds. CLIENTS clients take turns, each with a connection to every port on
// 127.0.0.1.
//
// A request goes out when it is due, whether or not earlier ones have been answered, and its latency counts
// from that moment. So a stall shows in every request that it delays. Any reply but VALUE ends the run with
// an error.

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <deque>
#include <iostream>
#include <map>
#include <stdexcept>
#include <string>
#include <system_error>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::nanoseconds;

constexpr std::chrono::seconds patience{10};

struct Connection {
  int socket = -1;
  std::string input;
  std::deque<Clock::time_point> awaited;  // When each unanswered request was due.
};

struct Request {
  Connection* connection;
  std::string bytes;
};

template <class Result>
Result checked(Result result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

std::string bulk(const std::string& text) {
  return "$" + std::to_string(text.size()) + "\r\n" + text + "\r\n";
}

class Load {
 public:
  Load(std::istream& plan, size_t clients, const std::string& value) : reply_(bulk(value)) {
    std::uint16_t port = 0;
    for (std::string key; plan >> port >> key;) {
      Connection& connection = connections_[{port, requests_.size() % clients}];
      if (connection.socket < 0) open(connection, port);
      requests_.push_back({&connection, "*2\r\n" + bulk("GET") + bulk(key)});
    }
    latencies_.reserve(requests_.size());
  }

  const std::vector<nanoseconds>& run(nanoseconds interval) {
    Clock::time_point due = Clock::now();
    for (const Request& request : requests_) {
      due += interval;
      do {
        receive(std::max(due - Clock::now(), nanoseconds::zero()));
      } while (Clock::now() < due);
      request.connection->awaited.push_back(due);
      checked(send(request.connection->socket, request.bytes.data(), request.bytes.size(), MSG_NOSIGNAL),
              "send");
    }
    while (latencies_.size() < requests_.size()) {
      if (!receive(patience)) throw std::runtime_error("a request was never answered");
    }
    return latencies_;
  }

 private:
  void open(Connection& connection, std::uint16_t port) const {
    connection.socket = checked(socket(AF_INET, SOCK_STREAM, 0), "socket");
    const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
    checked(connect(connection.socket, reinterpret_cast<const sockaddr*>(&address), sizeof(address)),
            "connect");
    const int on = 1;
    checked(setsockopt(connection.socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)), "setsockopt");
    epoll_event event{EPOLLIN, {&connection}};
    checked(epoll_ctl(poller_, EPOLL_CTL_ADD, connection.socket, &event), "epoll_ctl");
  }

  // Returns whether anything came within `limit`.
  bool receive(nanoseconds limit) {
    const timespec timeout{limit.count() / std::nano::den, limit.count() % std::nano::den};
    std::array<epoll_event, 64> events{};
    const int ready =
        checked(epoll_pwait2(poller_, events.data(), events.size(), &timeout, nullptr), "epoll_pwait2");
    for (int index = 0; index < ready; ++index)
      take_replies(*static_cast<Connection*>(events[index].data.ptr));
    return ready > 0;
  }

  void take_replies(Connection& connection) {
    std::array<char, 4096> buffer;
    const ssize_t size = checked(read(connection.socket, buffer.data(), buffer.size()), "read");
    if (size == 0) throw std::runtime_error("the server closed a connection");
    const Clock::time_point now = Clock::now();
    connection.input.append(buffer.data(), size);
    while (connection.input.starts_with(reply_) && !connection.awaited.empty()) {
      latencies_.push_back(now - connection.awaited.front());
      connection.awaited.pop_front();
      connection.input.erase(0, reply_.size());
    }
    if (!connection.input.empty() && (connection.awaited.empty() || !reply_.starts_with(connection.input))) {
      throw std::runtime_error("a wrong reply: " + connection.input);
    }
  }

  std::string reply_;
  int poller_ = checked(epoll_create1(0), "epoll_create1");
  std::map<std::pair<std::uint16_t, size_t>, Connection> connections_;
  std::vector<Request> requests_;
  std::vector<nanoseconds> latencies_;
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) throw std::runtime_error("usage: paced_gets RATE CLIENTS VALUE");
  checked(prctl(PR_SET_TIMERSLACK, 1UL), "prctl");  // By default a timeout may end 50 microseconds late.
  Load load(std::cin, std::stoul(argv[2]), argv[3]);
  const nanoseconds interval{std::nano::den / std::stol(argv[1])};
  for (const nanoseconds latency : load.run(interval)) std::cout << latency.count() << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
