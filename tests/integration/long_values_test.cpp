// Long strings, most of which go from socket to socket without entering the proxy.

#include <catch2/catch.hpp>
#include <random>

#include "support/keyfan.hpp"

namespace keyfan::test {
namespace {

struct Lab {
  Lab() {
    std::mt19937 random{1};
    for (const std::size_t size : {70'000, 140'000, 1 << 20, 300'001, 20'000'000}) {
      std::string& value = values.emplace_back(size, '\0');
      for (char& byte : value) byte = static_cast<char>(random());
      cluster.direct("SET", std::to_string(values.size() - 1), value);
    }
  }

  Cluster cluster;
  const Keyfan proxy{cluster, "autopilot: false\nthreads: 1\nreply_memory: 32MiB"};
  std::vector<std::string> values;
};

TEST_CASE("long values: each comes whole, in any pipeline and to clients that read late") {
  const Lab lab;
  std::vector<Client> clients;
  clients.reserve(12);
  for (int i = 0; i < 12; ++i) clients.push_back(lab.proxy.client(2 + i % 2));
  const auto key_at = [](std::size_t client, std::size_t place) {
    return (client + place) % (client == 0 ? 5 : 4);
  };
  for (std::size_t i = 0; i < clients.size(); ++i) {
    for (std::size_t place = 0; place < 6; ++place) {
      clients[i].send("GET", key_at(i, place));
      clients[i].send("STRLEN", key_at(i, place));
    }
  }
  for (std::size_t i = 0; i < clients.size(); ++i) {
    for (std::size_t place = 0; place < 6; ++place) {
      const std::string& value = lab.values[key_at(i, place)];
      CAPTURE(i, place);
      REQUIRE((clients[i].read().text == value));
      REQUIRE(clients[i].read() == std::ssize(value));
    }
  }
}

TEST_CASE("long values: a client that leaves takes no bytes of its value to the next") {
  const Lab lab;
  Client client = lab.proxy.client();
  for (int round = 0; round < 30; ++round) {
    lab.proxy.client().send("GET", round % 10 == 0 ? 4 : 2);
    REQUIRE((client("GET", 3).text == lab.values[3]));
  }
}

}  // namespace
}  // namespace keyfan::test
