// Whole values under chunked_string. What it shares with sharded_bitmap is in bitmap_test.cpp.

#include <algorithm>
#include <array>
#include <atomic>
#include <catch2/catch.hpp>

#include "integration/simulation/workloads.hpp"
#include "support/crowd.hpp"
#include "support/stored_parts.hpp"

namespace keyfan::test {
namespace {

// A part of `s:*` holds 40 bytes of the string, and one of `p:*` 65,512.
constexpr std::string_view rules = R"(
cluster:
  timeout: 20s
rules:
  - {name: pages, match: 'p:*', strategy: chunked_string}
  - {name: small, match: 's:*', strategy: chunked_string, part_size: 64}
)";
constexpr std::size_t span = 65512;
const std::string page(10 * span, 'p');

struct Strings {
  Cluster cluster;
  Keyfan proxy{cluster, rules};
  Client client = proxy.client();
};

TEST_CASE_METHOD(Strings, "chunked_string: MSET chunks, and a range touches only its chunks") {
  CHECK(client("MSET", "p:{a}big", page, "p:{a}small", "v") == "OK");
  wait_until("it is chunked", [&] {
    return stored_parts(cluster).size() == 10 &&
           cluster.direct("XRANGE", "p:{a}big", "-", "+")[0][1][1].contains("stable");
  });
  CHECK(cluster.direct("TYPE", "p:{a}small") == "string");
  CHECK(client("MGET", "p:{a}big", "p:{a}none", "p:{a}small") == array(page, nil, "v"));

  const auto sent = [&] { return cluster.stat("total_net_output_bytes"); };
  const std::int64_t before = sent();
  CHECK(client("SETRANGE", "p:{a}big", 3 * span - 2, "edge") == page.size());
  CHECK(client("GETRANGE", "p:{a}big", 3 * span - 3, 3 * span + 2) == "pedgep");
  CHECK(sent() - before < std::ssize(page) / 4);
}

TEST_CASE_METHOD(Strings, "chunked_string: no chunk waits for one on another node") {
  REQUIRE(client("SET", "p:k", page) == "OK");
  const std::vector<std::string> names = stored_parts(cluster);
  const auto chunks_on = [&](Redis& node) {
    return std::ranges::count_if(names,
                                 [&](const std::string& name) { return &cluster.owner(name) == &node; });
  };
  Redis& home = cluster.owner("p:k");
  Redis& slow = cluster.other_than(home);
  const std::int64_t at_home = chunks_on(home);
  REQUIRE(at_home > 1);
  REQUIRE(chunks_on(slow) > 1);

  home.must("CONFIG", "RESETSTAT");
  slow.freeze();
  client.send("GET", "p:k");
  wait_until("one node has sent all its chunks", [&] { return home.calls("getrange") == at_home; });
  slow.thaw();
  CHECK(client.read() == page);
}

TEST_CASE_METHOD(Strings, "chunked_string: constant overwriting tears no GET and leaves no chunk") {
  const Keyfan other{cluster, rules};
  const std::array values{std::string(3 * span, 'a'), std::string(2 * span + 5, 'b')};
  REQUIRE(client("SET", "p:k", values[0]) == "OK");
  std::atomic<int> writes = 0;
  on_clients(4, proxy, other, [&](Client& own, int number) {
    for (int i = 0; number < 2 ? i < 50 : writes < 100 && i < 500; ++i) {
      const Reply reply = number < 2 ? own("SET", "p:k", values.at(number)) : own("GET", "p:k");
      writes += number < 2 ? 1 : 0;
      insist(number < 2 ? reply == "OK" : reply == values[0] || reply == values[1], reply);
    }
  });
  CHECK(client("DEL", "p:k") == 1);
  CHECK(stored_parts(cluster).empty());
}

TEST_CASE_METHOD(Strings, "chunked_string: GETSET and GETDEL hand over every APPEND once") {
  const Keyfan other{cluster, rules};
  const std::string blank(100, '-');
  constexpr int appends = 60;
  std::atomic<int> running = 2;
  std::atomic<std::ptrdiff_t> found = 0;
  on_clients(4, proxy, other, [&](Client& own, int number) {
    if (number < 2) {
      std::vector<Reply> replies;
      replies.reserve(appends);
      for (int i = 0; i < appends; ++i) replies.push_back(own("APPEND", "s:k", blank + 'x'));
      --running;
      for (const Reply& reply : replies) reply.integer();
      return;
    }
    for (int i = 0; i < appends && running > 0; ++i) {
      const Reply reply = number == 2 ? own("GETSET", "s:k", blank) : own("GETDEL", "s:k");
      insist(!reply.is_error(), reply);
      found += std::ranges::count(reply.text, 'x');
    }
  });
  CHECK(found + std::ranges::count(client("GETDEL", "s:k").text, 'x') == 2 * appends);
}

TEST_CASE_METHOD(Strings, "chunked_string: GETDEL and GETSET take a value that has lost a chunk for a miss") {
  for (const Command& taking : {command("GETDEL", "p:k"), command("GETSET", "p:k", "new")}) {
    REQUIRE(client("SET", "p:k", page) == "OK");
    cluster.direct("DEL", stored_parts(cluster).back());
    CHECK(client(taking) == nil);
    CHECK(stored_parts(cluster).empty());
  }
  CHECK(client("GET", "p:k") == "new");
}

io::Task<> keep_reply(simulation::Actor& proxy, Command words, resp::Value& reply) {
  reply = co_await proxy.serve(std::move(words));
  co_return {};
}

TEST_CASE("chunked_string: a command that reads and replaces loses no write that comes at any step") {
  using simulation::Fate;
  using simulation::the_key;
  const std::string ten = "10." + std::string(200, '0');
  const std::string thirty = "3" + ten.substr(1);
  // The reply and the value afterwards, if the bit that turns the 1 into a 3 came first, and if it came last.
  using Ending = std::pair<std::string, std::string>;
  const auto [words, bit_first, bit_last] = GENERATE_REF(table<Command, Ending, Ending>({
      {{"INCRBYFLOAT", the_key, "1"}, {"31", "31"}, {"11", "31"}},
      {{"GETDEL", the_key}, {thirty, ""}, {ten, "\2"}},
      {{"GETEX", the_key, "PXAT", "1"}, {thirty, ""}, {ten, "\2"}},
      {{"GETSET", the_key, "1"}, {thirty, "1"}, {ten, "3"}},
  }));
  Redis redis;
  int step = 0;
  for (bool reached = true; reached; ++step) {
    CAPTURE(words[0], step);
    simulation::World world{redis, simulation::string_workload().rule, 1};
    simulation::Actor& taker = world.add("taker");
    simulation::Actor& writer = world.add("writer");
    REQUIRE(writer("SET", the_key, ten).text == "OK");
    REQUIRE(writer("GETBIT", the_key, 6).integer == 0);

    int sent = 0;
    taker.fate = [&](const Command&) {
      return sent++ == step ? Fate{Fate::Kind::stall_before, 300ms} : Fate{};
    };
    resp::Value reply;
    taker.engine.spawn(keep_reply(taker, words, reply));
    reached = world.run_until([&] { return sent > step; });
    REQUIRE_FALSE(writer("SETBIT", the_key, 6, 1).is_error());
    world.drain();
    const Ending ending{reply.text, writer("GET", the_key).text};
    CAPTURE(ending.first, ending.second);
    CHECK((ending == bit_first || ending == bit_last));
  }
  CHECK(step > 5);
}

}  // namespace
}  // namespace keyfan::test
