// Scripts and functions in numbered databases, beside a standalone Redis.

#include "integration/differential/families.hpp"
#include "resp/words.hpp"
#include "support/databases.hpp"

namespace keyfan::test::databases {
namespace {

TEST_CASE("databases: a script's calls match Redis's, on names that it builds") {
  using namespace differential;
  Twins twins{wide_rule};
  twins.compare({{"SELECT", "5"}});
  Generator generator{1, {"a", "{x}b", "", "2", "keyfan:c"}};
  for (int i = 0; i < 1500; ++i) {
    const Step step = generator.draw(
        *generator.one_of(std::array{&strings, &bitmaps, &hashes, &sets, &set_moves, &sorted_sets,
                                     &sorted_pops, &lists, &list_moves, &renames, &keyspace}),
        false);
    const Command words = command("EVAL", "return redis.pcall(unpack(ARGV))", 0, step.words);
    const bool names_database =
        std::ranges::any_of(step.words, [](const std::string& word) { return resp::is(word, "db"); });
    if (step.form->check == Check::exact && !names_database) twins.compare({words});
  }
}

TEST_CASE("databases: scripts and functions stay within theirs") {
  Twins twins;
  const std::string library =
      "#!lua name=lib\nredis.register_function('f', function(keys, args) redis.call('SET', keys[1] .. "
      "args[1], 1) return {keys, args, redis.call('KEYS', '*')} end)";
  twins.compare(
      {{"SET", "{t}zero", "0"},
       {"FUNCTION", "LOAD", library},
       {"SELECT", "4"},
       {"SET", "four", "4"},
       {"SELECT", "1"},
       {"FCALL", "f", "2", "a", "b", "x"},
       {"EVAL", "return {KEYS, ARGV, redis.call('DBSIZE'), redis.call('SCAN', 0), redis.call('RANDOMKEY')}",
        "3", "a", "b", "", "c"},
       {"EVAL", "return _G.redis.call('GET', 'ax')", "0"},
       {"EVAL", R"lua(return loadstring('return redis.call("GET", "ax")')())lua", "0"},
       {"EVAL", "redis.call('SELECT', 1) return redis.call('FLUSHDB')", "0"},
       {"DBSIZE"},
       {"EVAL", "local _, fault = pcall(redis.call, 'XPENDING', 'k', 'g') return fault.err or fault", "0"},
       {"EVAL", "return redis.call('INCR', KEYS[1], 1)", "1"}});
  for (const char* call : {"'FLUSHALL'", "'SELECT', 4", "'MOVE', 'a', 4", "'CLUSTER', 'GETKEYSINSLOT', 1, 1"})
    CHECK(twins.client("EVAL", "return redis.call(" + std::string{call} + ")", 0)
              .contains("beyond database 1"));

  CHECK(twins.client("EVAL", "redis.call('nosuchcommand')", 0).contains("Unknown"));
  REQUIRE(twins.client("FUNCTION", "LOAD",
                       "#!lua name=m\nredis.register_function('m', function() redis.call = nil end)") == "m");
  CHECK(twins.client("FCALL", "m", 0).contains("Attempt to modify a readonly table"));

  twins.compare({{"SELECT", "0"}});
  const std::string near = twins.cluster.key_on(twins.cluster.slot_owner(slot_of_database(4)));
  const std::string sha = twins.client("SCRIPT", "LOAD", "return redis.call('keys', '*four')").text;
  CHECK(twins.client("EVALSHA", sha, 1, near) == array());
  CHECK(
      twins.client("EVAL", "return redis.call(ARGV[1])", 1, near, "FLUSHDB").is_error("ERR keyfan refuses"));
  CHECK(twins.client("EVAL", "return redis.call('flush' .. ARGV[1])", 1, near, "db")
            .is_error("ERR keyfan refuses"));
  for (const std::string& name : twins.client("FCALL", "f", 1, "{" + near + "}", "x")[2].strings())
    CHECK_FALSE(name.starts_with("keyfan:db:"));

  twins.compare({{"GET", "{t}zero"}, {"SELECT", "4"}, {"GET", "four"}});
}

TEST_CASE("databases: no script in database 0 reaches one, through a proxy that has never selected any") {
  Twins twins;
  const Keyfan stranger(twins.cluster);
  Client blind = stranger.client();
  Redis& node = twins.cluster.slot_owner(slot_of_database(4));
  const std::string near = twins.cluster.key_on(node);
  twins.cluster.move_slot(twins.cluster.slot_of("keyfan:record"), twins.cluster.other_than(node));
  const std::string computed = "return redis.call('flush' .. 'db')";
  const std::string textless = node.must("SCRIPT", "LOAD", computed + " -- unseen").text;
  REQUIRE(blind("FUNCTION", "LOAD",
                "#!lua name=l\nredis.register_function('f', function() " + computed + " end)") == "l");
  const std::vector<Command> flushes{
      {"EVAL", computed, "1", near}, {"EVALSHA", textless, "1", near}, {"FCALL", "f", "1", near}};
  for (const Command& flush : flushes) REQUIRE(blind(flush) == "OK");

  SECTION("after SELECT") { twins.compare({{"SELECT", "4"}, {"SET", "four", "4"}}); }
  SECTION("after MOVE") { twins.compare({{"SET", "four", "4"}, {"MOVE", "four", "4"}}); }
  SECTION("while the mark's node is frozen") {
    twins.compare({{"SELECT", "4"}, {"SET", "four", "4"}});
    Redis& keeper = twins.cluster.owner("keyfan:record");
    REQUIRE(&keeper != &node);
    keeper.freeze();
    CHECK(blind(flushes[0]).is_error("ERR keyfan refuses"));
    keeper.thaw();
  }
  SECTION("new, after FLUSHALL") {
    twins.compare({{"SELECT", "4"}, {"SET", "four", "4"}, {"FLUSHALL"}, {"SET", "four", "4"}});
    const Keyfan newcomer(twins.cluster);
    CHECK(newcomer.client()(flushes[0]).is_error("ERR keyfan refuses"));
  }
  for (const Command& flush : flushes) {
    CHECK(blind(flush).is_error());
    CHECK(blind.pipeline({{"MULTI"}, flush, {"EXEC"}})[2][0].is_error());
  }
  twins.compare({{"SELECT", "0"}, {"DBSIZE"}, {"KEYS", "*"}, {"SELECT", "4"}, {"GET", "four"}});
}

TEST_CASE("databases: a script that one proxy has loaded runs through another") {
  Twins twins;
  const Keyfan other(twins.cluster);
  REQUIRE(twins.client("SELECT", 1) == "OK");
  const std::string sha = twins.client("SCRIPT", "LOAD", "return redis.call('INCR', KEYS[1])").text;
  REQUIRE(twins.client("FLUSHALL") == "OK");
  Client far = selected(other.client(), 2);
  CHECK(far("SCRIPT", "EXISTS", sha) == array(1));
  CHECK(far.pipeline(std::vector(3, command("EVALSHA", sha, 1, "n"))).back() == 3);
  CHECK(selected(other.client(), 0)("DBSIZE") == 0);
  REQUIRE(twins.client("SCRIPT", "FLUSH") == "OK");
  CHECK(far("EVALSHA", sha, 1, "n").is_error("NOSCRIPT"));
}

}  // namespace
}  // namespace keyfan::test::databases
