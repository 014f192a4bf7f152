// One case for each failure that the parts protocol is built to rule out.

#include <catch2/catch.hpp>

#include "integration/simulation/workloads.hpp"
#include "parts/mover.hpp"
#include "support/keyfan.hpp"

namespace keyfan::test::simulation {
namespace {

using enum Fate::Kind;
using Names = std::vector<std::string>;

/// A hash of one field in three buckets, on which both proxies hold a lease.
struct Scene {
  explicit Scene(Redis& server) : redis(server), world(server, hash_workload(3).rule, 1) {
    redis.must("HSET", the_key, "f", "1");
    REQUIRE(world.run(mover.judge()));
    world.clean_up(false);
    REQUIRE(a("HGET", the_key, "f").text == "1");
    REQUIRE(b("HGET", the_key, "f").text == "1");
  }

  std::string descriptor() { return redis.must("XRANGE", the_key, "-", "+")[0][1][1].text; }
  parts::Layout layout() {
    return parts::Descriptor::parse(descriptor()).value_or(parts::Descriptor{}).layout;
  }
  [[nodiscard]] std::int64_t in(io::Duration time) const { return World::millis_at(world.now() + time); }

  /// Gives `fate` to the actor's request of this number, and returns once it has been sent or the task has
  /// ended. False in the second case.
  template <class T>
  bool interrupt(Actor& actor, int step, Fate fate, io::Task<T> task) {
    actor.fate = [this, step, fate](const Command&) { return sent++ == step ? fate : Fate{}; };
    sent = 0;
    actor.engine.spawn(ignore_result(std::move(task)));
    const bool reached = world.run_until([&] { return sent > step; });
    world.run_for(50ms);
    return reached;
  }

  void check_that_nothing_stays() {
    world.drain();
    REQUIRE_FALSE(b("DEL", the_key).is_error());
    world.clean_up(false);
    CHECK(redis.keys() == Names{});
  }

  template <class T>
  static io::Task<> ignore_result(io::Task<T> task) {
    co_await std::move(task);
    co_return {};
  }

  Redis& redis;
  World world;
  Actor& a = world.add("proxy A");
  Actor& b = world.add("proxy B");
  Actor& mover = world.add("mover");
  int sent = 0;
};

/// Plays a new scene for step 0, 1 and so on, until `play` says that its task had no such step.
void at_every_step(const std::function<bool(Scene&, int)>& play) {
  Redis redis;
  int step = 0;
  for (bool reached = true; reached; ++step) {
    CAPTURE(step);
    Scene scene{redis};
    reached = play(scene, step);
    scene.check_that_nothing_stays();
  }
  CHECK(step > 5);
}

bool runs(const Command& words, std::string_view argument) {
  return words[0] == "EVAL" && std::ranges::count(words, argument) > 0;
}

TEST_CASE("parts: no command sees or harms the descriptor, also without a lease") {
  Redis redis;
  Scene scene{redis};
  const std::string before = scene.descriptor();
  const auto stranger = [&](const auto&... words) { return scene.world.add("stranger")(words...); };
  CHECK(stranger("TYPE", the_key).text == "hash");
  CHECK(stranger("MGET", the_key).items.at(0).is_null());
  CHECK(stranger("XADD", the_key, "*", "f", "v").is_wrong_type());
  CHECK(stranger("XTRIM", the_key, "MAXLEN", 0).is_wrong_type());
  CHECK(stranger("XLEN", the_key).is_wrong_type());
  CHECK(scene.descriptor() == before);

  CHECK(stranger("SET", the_key, "text").text == "OK");
  CHECK(scene.a("HSET", the_key, "f", 2).is_wrong_type());
}

TEST_CASE("parts: a STORE target that is split gets its fences") {
  Redis redis;
  Scene scene{redis};
  const std::string source = "{" + the_key + "}source";
  redis.must("SADD", source, "m");
  CHECK(scene.a("SUNIONSTORE", the_key, source).integer == 1);
  CHECK(redis("SMEMBERS", the_key) == array("m"));
  CHECK(scene.b("HSET", the_key, "f", 2).is_wrong_type());
}

TEST_CASE("parts: a write that would split a string starts over if another has just done so") {
  Redis redis;
  World world{redis, bitmap_workload().rule, 1};
  redis.must("SETBIT", the_key, 0, 1);
  Actor& a = world.add("proxy A");
  Actor& b = world.add("proxy B");
  a.fate = [](const Command& words) { return Fate{words[0] == "STRLEN" ? stall_before : none, 500ms}; };
  b.after(100ms, [&] { b("SETBIT", the_key, 5000, 1); });
  CHECK(a("SETBIT", the_key, 5000, 0).integer == 1);
}

TEST_CASE("parts: a fence in a value that is being written is no WRONGTYPE for the client") {
  Redis redis;
  World world{redis, bitmap_workload().rule, 1};
  Actor& a = world.add("proxy A");
  Actor& b = world.add("proxy B");
  a.fate = [stalls = 1](const Command& words) mutable {
    const bool writes_part = words[0] == "SETRANGE" || words[1].find("stamp") != std::string::npos;
    return Fate{writes_part && stalls-- > 0 ? stall_before : none, 15s};
  };

  SECTION("the key is deleted while a write splits it") {
    redis.must("SETBIT", the_key, 0, 1);
    b.after(1s, [&] { b("DEL", the_key); });
    CHECK_FALSE(a("SETBIT", the_key, 5000, 1).is_error());
    CHECK(b("BITCOUNT", the_key).integer == 1);
  }
  SECTION("a flush takes some of a new value") {
    b.after(1s, [&] { redis.must("FLUSHALL"); });
    a.fate = [writes = 0](const Command& words) mutable {
      return Fate{words[0] == "SETRANGE" && writes++ == 1 ? stall_before : none, 2s};
    };
    CHECK(a("SET", the_key, std::string(500, 'x')).fault().did_not_run());
    CHECK(redis("EXISTS", the_key) == 0);
  }
  SECTION("the janitor retires a new value") {
    const Command write =
        GENERATE(command("SETBIT", the_key, 5000, 1), command("SET", the_key, std::string(500, 'x')));
    b.after(12s, [&] { world.run(b.janitor.pass()); });
    CHECK(a(write).fault().did_not_run());
    CHECK(b("EXISTS", the_key).integer == 0);
  }
}

TEST_CASE("parts: once an expiry that was cut short has passed, no lease reaches the old value") {
  Redis redis;
  Scene scene{redis};
  SECTION("a date is enforced as a DEL before the reply") {
    const std::int64_t deadline = scene.in(100ms);
    REQUIRE(scene.a("PEXPIREAT", the_key, deadline).integer == 1);
    CHECK(scene.in(0ms) >= deadline);
  }
  SECTION("a TTL counts from the reply") {
    REQUIRE(scene.a("PEXPIRE", the_key, 100).integer == 1);
    CHECK(scene.b("HGET", the_key, "f").text == "1");
    CHECK(scene.b("PTTL", the_key).integer == Approx(100).margin(20));
    scene.world.run_for(101ms);
  }
  CHECK(scene.b("HGET", the_key, "f").is_null());
  CHECK(scene.b("HINCRBY", the_key, "f", 5).integer == 5);
  scene.world.run_for(2s);
  CHECK(scene.a("HGET", the_key, "f").text == "5");
}

TEST_CASE("parts: splitting leaves the TTL with the key's name") {
  Redis redis;
  World world{redis, hash_workload(3).rule, 1};
  const std::int64_t deadline = World::millis_at(world.now() + 1h);
  redis.must("HSET", the_key, "f", "1");
  redis.must("PEXPIREAT", the_key, deadline);
  Actor& mover = world.add("mover");
  mover.fate = [&](const Command&) {
    CHECK(redis("PEXPIRETIME", the_key) == deadline);
    for (const std::string& name : redis.keys("keyfan:1:*")) CHECK(redis("TTL", name) == -1);
    return Fate{};
  };
  REQUIRE(world.run(mover.judge()));
  CHECK(redis("TYPE", the_key) == "stream");
}

TEST_CASE("parts: absent parts get fences too, which have no TTL and stay for 30 s") {
  Redis redis;
  Scene scene{redis};
  const parts::Layout layout = scene.layout();
  REQUIRE(scene.a("DEL", the_key).integer == 1);
  scene.world.run_for(28s);
  REQUIRE(scene.world.run(scene.mover.janitor.pass(parts::owner_time)));
  for (const std::uint32_t part : layout.parts.list()) {
    CHECK(redis("TYPE", layout.name(part)) == "string");
    CHECK(redis("TTL", layout.name(part)) == -1);
  }
  scene.check_that_nothing_stays();
}

TEST_CASE("parts: a write that comes after its fence has gone is not acknowledged") {
  Redis redis;
  Scene scene{redis};
  const Command write =
      GENERATE(Command{"HSET", the_key, "f", "2"}, Command{"HSET", the_key, "f", "2", "g", "3"});
  scene.b.fate = [](const Command&) { return Fate{stall_before, 100s}; };
  scene.mover.after(1ms, [&] {
    scene.b.fate = nullptr;
    scene.a("DEL", the_key);
    scene.world.clean_up(false);
  });
  CHECK(scene.b(write).fault().may_have_run());
  scene.world.clean_up(true);
  CHECK(redis.keys() == Names{});
}

TEST_CASE("parts: anyone finishes a DEL, and no lease outlives it") {
  // How many looks come before the step that decides depends on whether the server's fields can expire.
  int steps_in_vain = 0;
  int steps_finished = 0;
  at_every_step([&](Scene& scene, int step) {
    const bool reached = scene.interrupt(scene.a, step, {die_before}, scene.a.serve({"DEL", the_key}));
    const bool deleted = scene.mover("EXISTS", the_key).integer == 0;
    CHECK((deleted || steps_finished == 0));
    ++(deleted ? steps_finished : steps_in_vain);
    CHECK(scene.b("HINCRBY", the_key, "f", 5).integer == (deleted ? 5 : 6));
    CHECK(scene.mover("HGET", the_key, "f").text == (deleted ? "5" : "6"));
    return reached;
  });
  CHECK(steps_in_vain >= 2);
  CHECK(steps_finished > 3);
}

TEST_CASE("parts: a key is never absent while it is overwritten") {
  at_every_step([](Scene& scene, int step) {
    const bool reached = scene.interrupt(scene.a, step, {die_before}, scene.a.serve({"SET", the_key, "new"}));
    CHECK(scene.redis("EXISTS", the_key) == 1);
    const resp::Value text = scene.mover("GET", the_key);
    const resp::Value field = scene.b("HGET", the_key, "f");
    CHECK((text.is_wrong_type() ? field.text == "1" : text.text == "new" && field.is_wrong_type()));
    return reached;
  });
}

TEST_CASE("parts: an overwrite that outlasts its id's deadline never installs what the janitor retired") {
  at_every_step([](Scene& scene, int step) {
    const bool reached =
        scene.interrupt(scene.a, step, {stall_before, 15s}, scene.a.serve({"SET", the_key, "new"}));
    scene.world.run_for(12s);
    REQUIRE(scene.world.run(scene.mover.janitor.pass()));
    scene.world.drain();
    CHECK((scene.b("HGET", the_key, "f").text == "1" || scene.b("GET", the_key).text == "new"));
    return reached;
  });
}

TEST_CASE("parts: a hash ends with its last field, TTL and all, unless a write comes first") {
  at_every_step([](Scene& scene, int step) {
    REQUIRE(scene.a("PEXPIREAT", the_key, scene.in(1h)).integer == 1);
    const bool reached =
        scene.interrupt(scene.a, step, {stall_before, 500ms}, scene.a.serve({"HDEL", the_key, "f"}));
    CHECK(scene.b("HSET", the_key, "g", 2).integer == 1);
    scene.world.drain();
    CHECK(scene.mover("HLEN", the_key).integer == 1);
    if (!reached) CHECK(scene.mover("TTL", the_key).integer == -1);
    return reached;
  });
}

TEST_CASE("parts: a mover that wakes after its move was aborted does no harm") {
  at_every_step([](Scene& scene, int step) {
    const bool reached = scene.interrupt(scene.mover, step, {stall_before, 15s}, rebucket(scene.mover, 2));
    scene.world.run_for(11s);
    CHECK(scene.a("HINCRBY", the_key, "f", 1).integer == 2);
    scene.world.drain();
    CHECK(scene.redis.keys("*:aside") == Names{});
    CHECK(scene.b("HINCRBY", the_key, "f", 1).integer == 3);
    return reached;
  });
}

TEST_CASE("parts: anyone finishes an abort") {
  at_every_step([](Scene& scene, int step) {
    scene.mover.fate = [](const Command& words) { return Fate{runs(words, "held") ? die_after : none}; };
    REQUIRE_FALSE(scene.world.run(rebucket(scene.mover, 2)));
    scene.world.run_for(parts::owner_time);
    const bool reached = scene.interrupt(scene.a, step, {die_before}, scene.a.engine.store().open(the_key));
    CHECK(scene.b("HINCRBY", the_key, "f", 1).integer == 2);
    CHECK(scene.descriptor().starts_with("1 stable "));
    return reached;
  });
}

TEST_CASE("parts: an aborter that wakes during a later move does no harm") {
  at_every_step([](Scene& scene, int step) {
    scene.mover.fate = [](const Command& words) { return Fate{runs(words, "held") ? die_after : none}; };
    REQUIRE_FALSE(scene.world.run(rebucket(scene.mover, 2)));
    scene.world.run_for(parts::owner_time);
    const bool reached =
        scene.interrupt(scene.a, step, {stall_before, 1s}, scene.a.engine.store().open(the_key));
    Actor& next = scene.world.add("next mover");
    next.fate = [](const Command& words) { return Fate{words[0] == "HSCAN" ? stall_before : none, 2s}; };
    REQUIRE(scene.world.run(rebucket(next, 2)));
    CHECK(scene.layout().parts.size() == 2);
    CHECK(scene.b("HGET", the_key, "f").text == "1");
    return reached;
  });
}

TEST_CASE("parts: a full Redis can abort a move, and be emptied") {
  Redis redis;
  Scene scene{redis};
  scene.mover.fate = [](const Command& words) { return Fate{runs(words, "held") ? die_after : none}; };
  REQUIRE_FALSE(scene.world.run(rebucket(scene.mover, 2)));
  redis.must("CONFIG", "SET", "maxmemory", 1);
  scene.world.run_for(parts::owner_time);

  CHECK(scene.a("HGET", the_key, "f").text == "1");
  CHECK(scene.a("HSET", the_key, "g", 2).text.starts_with("OOM "));
  CHECK(scene.a(GENERATE(Command{"DEL", the_key}, Command{"HDEL", the_key, "f"})).integer == 1);
  scene.world.clean_up(false);
  CHECK(redis.keys() == Names{});
}

TEST_CASE("parts: a source stays until the replicas have the target and the commit") {
  Redis redis{{"--repl-diskless-sync-delay", "0"}};
  Scene scene{redis};
  const parts::Layout source = scene.layout();
  Redis replica{command("--replicaof", "127.0.0.1", redis.port())};
  wait_until("the replica is online", [&] { return redis("INFO", "replication").contains("state=online"); });

  SECTION("no commit without the target") {
    replica.freeze();
    CHECK(scene.world.run(rebucket(scene.mover, 2)).failure.did_not_run());
    CHECK(scene.layout() == source);
  }
  SECTION("no retirement without the commit") {
    scene.mover.fate = [&](const Command& words) {
      if (words[0] == "EVAL" && words.size() > 5 && words[5].starts_with("1 stable ") &&
          words[5].find(parts::text_of(source.id)) == std::string::npos) {
        replica.freeze();
      }
      return Fate{};
    };
    wait_until("the move commits",
               [&] { return static_cast<bool>(scene.world.run(rebucket(scene.mover, 2))); });
    CHECK(scene.layout() != source);
    CHECK(redis("HGET", source.name(parts::bucket_of("f", 3)) + ":aside", "f") == "1");
  }
  CHECK(scene.b("HGET", the_key, "f").text == "1");
  replica.kill();
  wait_until("the marker expires", [&] { return redis.keys("keyfan:marker:*").empty(); });
  wait_until("the replica is missed", [&] { return redis.stat("connected_slaves") == 0; });
  scene.check_that_nothing_stays();
}

TEST_CASE("parts: a script that renames does not start while its slot migrates") {
  Cluster cluster;
  const Keyfan proxy(cluster,
                     "cluster:\n  timeout: 20s\n"
                     "rules: [{name: h, match: 'h:*', strategy: bucketed_hash, split_at: 0}]");
  Redis& source = cluster.owner("h:a");
  source.must("HSET", "h:a", "f", 1);
  SlotMove move = cluster.begin_move(cluster.slot_of("h:a"), cluster.other_than(source));
  Client client = proxy.client();
  REQUIRE(client("HSET", "h:a", "g", 2) == 1);
  wait_until("the split is put off", [&] { return source("INFO", "errorstats").contains("TRYAGAIN"); });
  CHECK(source("HLEN", "h:a") == 2);

  move.finish();
  wait_until("the hash is split", [&] {
    client("HSET", "h:a", "g", 2);
    return proxy.log().find("into 16 buckets") != std::string::npos;
  });
  CHECK(client("HMGET", "h:a", "f", "g") == array("1", "2"));
}

}  // namespace
}  // namespace keyfan::test::simulation
