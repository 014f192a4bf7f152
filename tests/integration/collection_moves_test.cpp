// Reshaping collections and making them plain, on one Redis with virtual time.

#include <catch2/catch.hpp>

#include "forms/splitting/split_form.hpp"
#include "integration/simulation/world.hpp"
#include "parts/segments.hpp"
#include "support/collections.hpp"

namespace keyfan::test::simulation {
namespace {

using enum Fate::Kind;
using Names = std::vector<std::string>;

config::Rule rule_for(const CollectionType& type) {
  config::Rule rule = config::default_rule(type.strategy);
  rule.split_at = 0;
  (type.name == "list" ? rule.layout.segment : rule.layout.buckets) = 3;
  return rule;
}

/// A collection that expires in an hour, and is still plain.
struct Stage {
  Stage(Redis& server, const CollectionType& of, int elements)
      : redis(server), type(of), world(server, rule_for(of), 1) {
    refill(elements);
  }

  void refill(int elements) {
    REQUIRE_FALSE(proxy("DEL", the_key).is_error());
    size = elements;
    redis.must(type.adding(the_key, 0, size));
    REQUIRE(proxy("PEXPIREAT", the_key, expiry).integer == 1);
  }

  void split() {
    REQUIRE(world.run(world.add_mover("judge").judge()));
    check_contents();
  }
  /// The rule with so many buckets, or elements to a segment.
  [[nodiscard]] LiveRule sized(std::uint32_t number) const {
    LiveRule rule = world.rule();
    (type.name == "list" ? rule.layout.segment : rule.layout.buckets) = number;
    return rule;
  }
  parts::Descriptor descriptor() {
    const std::string text = redis.must("XRANGE", the_key, "-", "+")[0][1][1].text;
    return parts::Descriptor::parse(text).value_or(parts::Descriptor{});
  }

  io::Task<> move_out(Actor& actor) {
    co_await form.move_out(actor.engine, the_key, world.rule());
    co_return {};
  }
  io::Task<> reshape(Actor& actor, LiveRule rule) {
    const parts::Seen seen = co_await actor.engine.store().open(the_key);
    if (seen->descriptor && form.misfits(*seen->descriptor, rule))
      co_await form.reshape(actor.engine, seen, rule);
    co_return {};
  }

  void add_one() {
    REQUIRE_FALSE(proxy(type.adding(the_key, size, size + 1)).is_error());
    ++size;
  }
  void check_contents() {
    Names elements;
    for (const resp::Value& item : proxy(type.reading(the_key)).items) elements.push_back(item.text);
    CHECK(type.are_numbered(elements, size));
    CHECK(redis("PEXPIRETIME", the_key) == expiry);
  }
  void check_plain() {
    world.drain();
    CHECK(type.are_numbered(redis.must(type.reading(the_key)).strings(), size));
    check_contents();
    world.run_for(20s);
    world.clean_up(false);
    CHECK(redis.keys() == Names{the_key});
  }

  Redis& redis;
  const CollectionType& type;
  World world;
  int size = 0;
  const SplitForm& form = split_form(form_of(world.rule()).kind);
  std::int64_t expiry = World::millis_at(world.now() + 1h);
  Actor& proxy = world.add("proxy");
  Actor& mover = world.add_mover("mover");
};

TEST_CASE("collection moves: a mover may die or freeze at any step, and the next finishes") {
  const CollectionType& type = collection_types()[GENERATE(0, 3)];
  const bool out = GENERATE(true, false);
  const Fate fate = GENERATE(Fate{die_after}, Fate{stall_before, 15s});
  Redis redis;
  // One world serves for every step, since its actors and the janitor's passes cost more than the moves.
  Stage stage{redis, type, 10};
  const LiveRule rule = stage.sized(2);
  Actor& next = stage.mover;
  int step = 0;
  for (bool reached = true; reached; ++step) {
    CAPTURE(type.name, out, fate.kind, step);
    stage.refill(10);
    REQUIRE(stage.world.run(next.judge()));
    Actor& victim = stage.world.add_mover("victim");
    int sent = 0;
    victim.fate = [&](const Command&) { return sent++ == step ? fate : Fate{}; };
    victim.engine.spawn(out ? stage.move_out(victim) : stage.reshape(victim, rule));
    reached = stage.world.run_until([&] { return sent > step; });
    stage.world.run_for(11s);
    stage.add_one();

    REQUIRE(stage.world.run(out ? stage.move_out(next) : stage.reshape(next, rule)));
    stage.add_one();
    stage.world.drain();
    CHECK((out ? redis("TYPE", the_key) == type.name : !stage.form.misfits(stage.descriptor(), rule)));
    stage.check_contents();
  }
  REQUIRE(stage.world.run(stage.move_out(next)));
  stage.check_plain();
  CHECK(step > 5);
}

TEST_CASE("collection moves: two movers at once both end well") {
  Redis redis;
  for (const CollectionType& type : collection_types()) {
    CAPTURE(type.name);
    Stage stage{redis, type, 200};
    stage.split();
    stage.mover.engine.spawn(stage.move_out(stage.mover));
    REQUIRE(stage.world.run(stage.move_out(stage.world.add("other mover"))));
    stage.check_plain();
  }
}

TEST_CASE("collection moves: an expiry within the lease is kept exactly") {
  Redis redis;
  for (const CollectionType& type : collection_types()) {
    CAPTURE(type.name);
    Stage stage{redis, type, 10};
    stage.split();
    // Another proxy has set it, and is still waiting for the leases to end.
    stage.expiry = World::millis_at(stage.world.now() + 800ms);
    const auto cut = [&](parts::Store& store) -> io::Task<> {
      const parts::Seen seen = co_await store.open(the_key);
      const parts::Expiry expiry = parts::Expiry::set(parts::node_time(stage.expiry));
      co_await store.swap(seen, *seen->descriptor, expiry);
      co_return {};
    };
    REQUIRE(stage.world.run(cut(stage.proxy.engine.store())));
    REQUIRE(stage.world.run(stage.move_out(stage.mover)));
    CHECK(redis("TYPE", the_key) == type.name);
    CHECK(redis("PEXPIRETIME", the_key) == stage.expiry);
  }
}

TEST_CASE("collection moves: buckets go up, down, to and from auto, and under another rule") {
  Redis redis;
  Stage stage{redis, collection_types()[GENERATE(0, 1, 2)], 300};
  stage.split();
  CHECK_FALSE(stage.form.misfits(stage.descriptor(), stage.world.rule()));
  const std::vector<std::pair<std::uint32_t, std::uint32_t>> steps{
      {256, 256}, {0, 16}, {1, 1}, {0, 16}, {2, 2}};
  for (const auto& [setting, buckets] : steps) {
    REQUIRE(stage.world.run(stage.reshape(stage.mover, stage.sized(setting))));
    CHECK(stage.descriptor().layout.parts.size() == buckets);
    CHECK_FALSE(stage.form.misfits(stage.descriptor(), stage.sized(setting)));
    stage.check_contents();
  }
  // A proxy that has not heard of the new count leaves it alone.
  stage.split();
  CHECK(stage.descriptor().layout.parts.size() == 2);

  LiveRule other = stage.sized(2);
  other.number = 7;
  REQUIRE(stage.world.run(stage.reshape(stage.mover, other)));
  CHECK(stage.descriptor().layout.rule == 7);
  stage.check_contents();
}

TEST_CASE("collection moves: a list's segments are cut anew, or put under another rule") {
  Redis redis;
  Stage stage{redis, collection_types()[3], 1000};
  stage.split();
  CHECK_FALSE(stage.form.misfits(stage.descriptor(), stage.world.rule()));
  for (const std::uint32_t size : {200, 7}) {
    REQUIRE(stage.world.run(stage.reshape(stage.mover, stage.sized(size))));
    CHECK_FALSE(stage.form.misfits(stage.descriptor(), stage.sized(size)));
    const std::string directory = stage.descriptor().layout.name(parts::segments::directory);
    const Names entries = redis("ZRANGE", directory, 0, -1, "WITHSCORES").strings();
    REQUIRE(entries.size() > 8);
    for (std::size_t at = 3; at + 2 < entries.size(); at += 2)
      REQUIRE(std::stol(entries[at]) - std::stol(entries[at - 2]) == size);
    stage.check_contents();
  }

  LiveRule other = stage.sized(50);
  other.number = 7;
  stage.mover.engine.use(std::make_shared<RuleSet>(std::vector{other}, std::vector<config::Rule>{}));
  REQUIRE(stage.world.run(stage.reshape(stage.mover, other)));
  CHECK_FALSE(stage.form.misfits(stage.descriptor(), other));
  CHECK(redis.keys("keyfan:7:*").size() > 15);
  stage.check_contents();
}

TEST_CASE("collection moves: a list with two long ends is joined in order") {
  Redis redis;
  Stage stage{redis, collection_types()[3], 4};
  stage.split();
  const int head = GENERATE(1200, 3000);
  stage.redis.must("DEL", stage.descriptor().layout.name(parts::segments::head));
  stage.redis.must(stage.type.adding(stage.descriptor().layout.name(parts::segments::head), 0, head));
  stage.size = 4200;
  REQUIRE(stage.proxy(stage.type.adding(the_key, head, stage.size)).integer == stage.size);
  REQUIRE(stage.world.run(stage.move_out(stage.mover)));
  stage.check_plain();
}

io::Task<> keep_reply(Actor& proxy, Command words, resp::Value& reply) {
  reply = co_await proxy.serve(std::move(words));
  co_return {};
}

/// Writers that add `batch` new elements at a time.
struct BulkLoad {
  io::Task<> write(int batch, io::Duration pause) {
    ++writers;
    while (!stopped && stage.size < most) {
      const int first = std::exchange(stage.size, stage.size + batch);
      Command words = stage.type.adding(the_key, first, stage.size);
      const resp::Value reply = co_await stage.proxy.serve(std::move(words));
      if (reply.is_error() || reply.integer != batch) ++errors;
      co_await io::sleep(stage.proxy, pause);
    }
    --writers;
    co_return {};
  }

  Stage& stage;
  int most;
  bool stopped = false;
  int writers = 0;
  int errors = 0;
};

TEST_CASE("collection moves: writers that outrun the mover get no error") {
  // Large writes give way, so the move ends among them. Small ones do not, and it waits for them to end.
  const auto [type, batch] =
      GENERATE(std::pair{0, 1000}, std::pair{1, 1000}, std::pair{2, 1000}, std::pair{1, 99});
  CAPTURE(type, batch);
  Redis redis;
  Stage stage{redis, collection_types()[type], 10};
  stage.split();
  const bool gives_way = batch == 1000;
  stage.mover.fate = [&](const Command& words) {
    if (words[0].ends_with("SCAN")) return Fate{stall_before, gives_way ? 30ms : 100ms};
    return !gives_way && words[0] == "SMISMEMBER" ? Fate{stall_before, 600ms} : Fate{};
  };
  stage.mover.engine.spawn(stage.reshape(stage.mover, stage.sized(2)));
  REQUIRE(stage.world.run_until([&] { return !redis.keys("*:aside").empty(); }));

  BulkLoad load{stage, gives_way ? 100'000 : 30'000};
  for (int writer = 0; writer < 3; ++writer)
    stage.proxy.engine.spawn(load.write(batch, gives_way ? 0ms : 60ms));
  while (load.writers > 0 && stage.descriptor().layout.parts.size() != 2) stage.world.run_for(10ms);
  if (gives_way) CHECK(load.writers == 3);
  load.stopped = true;
  stage.world.drain();
  CHECK(load.errors == 0);
  CHECK(stage.descriptor().layout.parts.size() == 2);
  stage.check_contents();
}

TEST_CASE("collection moves: a removal of many goes on when its key is made plain") {
  const bool is_list = GENERATE(true, false);
  Redis redis;
  int step = 0;
  for (bool reached = true; reached; ++step) {
    CAPTURE(is_list, step);
    Stage stage{redis, collection_types()[is_list ? 3 : 1], 30};
    if (is_list) redis.must("LPUSH", the_key, Command(12, "x"));
    REQUIRE(stage.world.run(stage.mover.judge()));
    int sent = 0;
    stage.proxy.fate = [&](const Command&) { return sent++ == step ? Fate{stall_before, 1s} : Fate{}; };
    resp::Value reply;
    const Command words = is_list ? command("LREM", the_key, 0, "x") : command("SPOP", the_key, 12);
    stage.proxy.engine.spawn(keep_reply(stage.proxy, words, reply));
    reached = stage.world.run_until([&] { return sent > step; });
    REQUIRE(stage.world.run(stage.move_out(stage.mover)));
    stage.world.drain();
    CHECK((is_list ? reply.integer : std::ssize(reply.items)) == 12);
    CHECK(redis(is_list ? "LLEN" : "SCARD", the_key) == (is_list ? 30 : 18));
  }
}

TEST_CASE("collection moves: a judge that stalls past its deadline splits nothing") {
  const CollectionType& type = collection_types()[GENERATE(0, 3)];
  Redis redis;
  int step = 0;
  for (bool was_plain = true; was_plain; ++step) {
    CAPTURE(type.name, step);
    Stage stage{redis, type, 10};
    int sent = 0;
    stage.mover.fate = [&](const Command&) { return sent++ == step ? Fate{stall_before, 13s} : Fate{}; };
    stage.mover.engine.spawn(stage.mover.judge());
    REQUIRE(stage.world.run_until([&] { return sent > step; }));
    stage.world.run_for(1s);
    was_plain = redis("TYPE", the_key) == type.name;
    if (was_plain) stage.check_plain();
  }
  CHECK(step > 3);
}

TEST_CASE("collection moves: a judge splits nothing once it knows that the rule drains") {
  Redis redis;
  for (const CollectionType& type : collection_types()) {
    Stage stage{redis, type, 10};
    LiveRule draining = stage.world.rule();
    draining.active = false;
    stage.mover.engine.spawn(stage.mover.judge());
    stage.mover.engine.use(std::make_shared<RuleSet>(std::vector{draining}, std::vector<config::Rule>{}));
    stage.check_plain();
  }
}

}  // namespace
}  // namespace keyfan::test::simulation
