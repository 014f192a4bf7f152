// Reshaping split strings and making them plain: at every step on virtual time, and on a real cluster.

#include <atomic>
#include <catch2/catch.hpp>

#include "forms/splitting/split_form.hpp"
#include "integration/simulation/workloads.hpp"
#include "support/crowd.hpp"
#include "support/driver.hpp"

namespace keyfan::test::simulation {
namespace {

using enum Fate::Kind;
using Names = std::vector<std::string>;

/// Makes the key plain if `rule` has no `part_size`, and otherwise gives it that. Tries until it has.
io::Task<> migrate(Engine& engine, std::string key, LiveRule rule) {
  const SplitForm& form = split_form(form_of(rule).kind);
  for (;;) {
    const parts::Seen seen = co_await engine.store().open(key);
    if (!seen->descriptor) co_return {};
    if (rule.layout.part_size == 0) {
      co_await form.move_out(engine, key, rule);
    } else if (form.misfits(*seen->descriptor, rule)) {
      co_await form.reshape(engine, seen, rule);
    } else {
      co_return {};
    }
  }
}

io::Task<> ignore_failure(io::Task<> task) {
  co_await io::attempt(std::move(task));
  co_return {};
}

LiveRule sized(std::uint64_t part_size) {
  LiveRule rule{config::default_rule(config::Strategy::chunked_string), 2, true};
  rule.layout.part_size = part_size;
  return rule;
}

/// A sparse string of 128-byte parts that expires in an hour, and its twin in plain Redis.
struct Stage {
  explicit Stage(Redis& server) : redis(server), world(server, bitmap_workload().rule, 1) {
    both({"SETRANGE", the_key, "90", std::string(40, 'a')});
    both({"SETBIT", the_key, "8001", "1"});
    REQUIRE(proxy("PEXPIREAT", the_key, expiry).integer == 1);
  }

  void both(Command words) {
    INFO(words[0] << ' ' << words.back());
    const resp::Value reply = proxy(words);
    words[1] = "twin";
    const Reply expected = redis.client()(words);
    REQUIRE_FALSE(reply.is_error());
    if (words[0] == "BITFIELD") {
      CHECK(reply[0].integer == expected[0].integer());
    } else if (words[0].starts_with("GET")) {
      CHECK(reply.text == expected.text);
    } else {
      CHECK(reply.integer == expected.integer());
    }
  }
  void write_everywhere() {
    both({"SETBIT", the_key, "3", "1"});
    both({"SETRANGE", the_key, "100", "across an edge"});
    both({"BITFIELD", the_key, "INCRBY", "i64", "64", "9007199254740993"});
    both({"SETBIT", the_key, "4000", "1"});
    both({"APPEND", the_key, std::string(150, 'z')});
    both({"SETRANGE", the_key, "1100", "again"});
    both({"GET", the_key});
    both({"BITCOUNT", the_key});
  }
  void check_end(bool out) {
    world.drain();
    both({"GET", the_key});
    CHECK(redis("PEXPIRETIME", the_key) == expiry);
    if (out) CHECK(redis("GET", the_key).text == redis("GET", "twin").text);
    REQUIRE(proxy("DEL", the_key).integer == 1);
    world.run_for(20s);
    world.clean_up(true);
    CHECK(redis.keys() == Names{"twin"});
  }

  Redis& redis;
  World world;
  std::int64_t expiry = World::millis_at(world.now() + 1h);
  Actor& proxy = world.add("proxy");
  Actor& mover = world.add("mover");
};

TEST_CASE("string moves: writes go on, wherever the mover pauses, freezes or dies") {
  const std::uint64_t part_size = GENERATE(0, 304);
  const Fate fate = GENERATE(Fate{stall_before, 900ms}, Fate{stall_before, 15s}, Fate{die_after});
  Redis redis;
  for (int step = 0;; step += fate.delay == 900ms ? 1 : 7) {
    INFO("part_size " << part_size << ", step " << step);
    Stage stage{redis};
    int sent = 0;
    stage.mover.fate = [&](const Command&) { return sent++ == step ? fate : Fate{}; };
    stage.mover.engine.spawn(ignore_failure(migrate(stage.mover.engine, the_key, sized(part_size))));
    if (!stage.world.run_until([&] { return sent > step; })) break;
    if (fate.delay != 900ms) stage.world.run_for(parts::owner_time + 1s);
    stage.write_everywhere();
    REQUIRE(stage.world.run(migrate(stage.world.add("next").engine, the_key, sized(part_size))));
    stage.check_end(part_size == 0);
  }
}

TEST_CASE("string moves: no write waits for a mover that is still copying") {
  Redis redis;
  Stage stage{redis};
  bool paused = false;
  stage.mover.fate = [&](const Command& words) {
    return words[0] == "GETRANGE" && !std::exchange(paused, true) ? Fate{stall_before, 5s} : Fate{};
  };
  const std::uint64_t part_size = GENERATE(0, 64);
  stage.mover.engine.spawn(migrate(stage.mover.engine, the_key, sized(part_size)));
  REQUIRE(stage.world.run_until([&] { return paused; }));
  const io::Instant start = stage.world.now();
  stage.write_everywhere();
  CHECK(stage.world.now() - start < 1s);
  CHECK_THAT(redis("XRANGE", the_key, "-", "+")[0][1][1].text, Catch::StartsWith("1 moving "));
  stage.check_end(part_size == 0);
}

TEST_CASE("string moves: a sparse bitmap stays sparse, and a lost part makes a miss") {
  Redis redis;
  Stage stage{redis};
  REQUIRE(stage.world.run(migrate(stage.mover.engine, the_key, sized(64))));
  const std::string text = redis("XRANGE", the_key, "-", "+")[0][1][1].text;
  const parts::Layout layout = parts::Descriptor::parse(text).value_or(parts::Descriptor{}).layout;
  CHECK(layout.parts.text() == "2-3,25");
  CHECK(layout.rule == 2);
  stage.both({"GET", the_key});

  redis.must("DEL", layout.name(25));
  REQUIRE(stage.world.run(migrate(stage.mover.engine, the_key, sized(0))));
  CHECK(redis("EXISTS", the_key) == 0);
}

TEST_CASE("string moves: on a cluster, under traffic, through a slot migration and a full node") {
  Cluster cluster;
  const std::string rules =
      "cluster:\n  timeout: 20s\nrules: [{name: s, match: 's:*', strategy: chunked_string, part_size: ";
  Keyfan first(cluster, rules + "4KiB}]");
  const Keyfan second(cluster, rules + "4KiB}]");
  constexpr int size = 1 << 20;
  REQUIRE(first.client()("SET", "s:k", std::string(size, '\0') + "!", "EX", 1000) == "OK");
  Driver driver{cluster};
  parts::Recalls recalls;
  Engine engine{driver, recalls, 1, [](std::string_view) {}};
  engine.use(std::make_shared<RuleSet>(std::vector{sized(0)}, std::vector<config::Rule>{}));

  cluster.on_primaries("CONFIG", "SET", "maxmemory", 1);
  CHECK_FALSE(driver.attempt(migrate(engine, "s:k", sized(0))));
  CHECK(first.client()("GETRANGE", "s:k", -1, -1) == "!");
  cluster.on_primaries("CONFIG", "SET", "maxmemory", 0);

  std::atomic<bool> stop = false;
  std::array<std::atomic<int>, 4> counts{};
  const auto bit_of = [](int number, int count) { return (count * 4 + number) * 7919 % (size * 8); };
  auto traffic = std::async(std::launch::async, [&] {
    on_clients(4, first, second, [&](Client& client, int number) {
      for (auto& count = counts.at(number); !stop; ++count) {
        const Reply reply = number == 0 ? client("APPEND", "s:k", std::string(100, 'a'))
                                        : client("SETBIT", "s:k", bit_of(number, count), 1);
        insist(reply == (number == 0 ? size + 1 + 100 * (count + 1) : 0), reply);
      }
    });
  });
  const auto until_done = [&](std::uint64_t part_size) {
    return wait_until(
        [&] { return static_cast<bool>(driver.attempt(migrate(engine, "s:k", sized(part_size)))); });
  };
  CHECK(wait_until([&] { return counts[0] > 10; }));
  CHECK(until_done(64 << 10));
  driver.in_background(ignore_failure(migrate(engine, "s:k", sized(16 << 10))));
  driver.run_for(20ms);
  cluster.move_slot(cluster.slot_of("s:k"), cluster.other_than(cluster.owner("s:k")));
  CHECK(until_done(16 << 10));
  stop = true;
  traffic.get();
  CHECK(until_done(0));

  std::string expected = std::string(size, '\0') + "!" + std::string(100 * counts[0], 'a');
  for (int number = 1; number < 4; ++number) {
    for (int count = 0; count < counts.at(number); ++count) {
      const int bit = bit_of(number, count);
      expected[bit / 8] = static_cast<char>(expected[bit / 8] | 0x80 >> bit % 8);
    }
  }
  CHECK((cluster.direct("GET", "s:k").text == expected));
  CHECK(cluster.direct("TTL", "s:k").integer() > 0);
}

}  // namespace
}  // namespace keyfan::test::simulation
