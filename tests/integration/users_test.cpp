// Users and their ACLs, beside a standalone Redis that has the same.

#include <catch2/catch.hpp>
#include <iterator>
#include <sstream>

#include "rules/database.hpp"
#include "support/http.hpp"
#include "support/keyfan.hpp"
#include "support/lines.hpp"

namespace keyfan::test {
namespace {

Client logged_in(Port port, const std::string& user) {
  Client client{port};
  REQUIRE(client("AUTH", user, "pw") == "OK");
  return client;
}

std::string with_user(const std::string& acl, const std::string& more = "") {
  return "password: root\nusers: [{name: u, password: pw, acl: '" + acl + "'" + more + "}]\n";
}

bool is_denied(const Reply& reply) {
  return reply.is_error("NOPERM") || reply.contains("ACL") || reply.contains("The user executing the script");
}

TEST_CASE("users: a command is denied where Redis denies it, also from a script and in any database") {
  const Command rules =
      GENERATE(Command{"~{t}a*", "&news.*", "+@all", "-@dangerous"},
               Command{"%R~{t}a*", "%W~{t}b*", "+@all", "-del", "-object|refcount"},
               Command{"allkeys", "allchannels", "+@read", "+eval", "+select", "+object", "-@hash", "+hget"},
               Command{"+@all", "-@string", "~{t}a*", "(+get +set ~{t}b* &x)"});
  std::string acl;
  for (const std::string& rule : rules) acl += (acl.empty() ? "" : " ") + rule;
  Redis reference;
  reference.must("ACL", "SETUSER", "u", "on", ">pw", rules);
  const Cluster cluster;
  const Keyfan proxy(cluster, with_user(acl));

  for (const int database : {0, 1}) {
    Client client = logged_in(proxy.port(), "u");
    Client expected = logged_in(reference.port(), "u");
    REQUIRE(client("SELECT", database) == "OK");
    for (const char* line : {"GET A",
                             "SET A 1",
                             "SET A 1 GET",
                             "STRLEN A",
                             "DEL A",
                             "LPOP A",
                             "LPUSH A 1",
                             "HGET A f",
                             "HLEN A",
                             "EXISTS A B",
                             "MGET A B",
                             "COPY A B",
                             "RENAME A B",
                             "ZUNIONSTORE B 1 A",
                             "BITFIELD A GET u8 0",
                             "BITFIELD A SET u8 0 1",
                             "OBJECT REFCOUNT A",
                             "OBJECT ENCODING A",
                             "SORT A STORE B",
                             "XREAD STREAMS A B 0 0",
                             "KEYS A",
                             "PUBLISH news.1 m",
                             "PUBLISH x m"}) {
      for (const auto& [first, second] :
           {std::pair{"{t}a", "{t}b"}, {"{t}b", "{t}a"}, {"{t}c", "{t}a"}, {"{t}a1", "{t}a2"}}) {
        Command words = split_line(line);
        std::ranges::replace(words, std::string{"A"}, first);
        std::ranges::replace(words, std::string{"B"}, second);
        CAPTURE(acl, database, words);
        const bool is_denial = is_denied(expected(words));
        CHECK(is_denied(client(words)) == is_denial);
        const Command script = command("EVAL", "return redis.call(unpack(ARGV))", 0, words);
        CHECK(is_denied(client(script)) == is_denial);
      }
    }
    for (const char* line : {"SUBSCRIBE news.1 x", "PSUBSCRIBE news.?", "PSUBSCRIBE news.*"}) {
      CAPTURE(acl, line);
      CHECK(is_denied(logged_in(proxy.port(), "u")(split_line(line))) ==
            is_denied(logged_in(reference.port(), "u")(split_line(line))));
    }
  }
}

TEST_CASE("users: limits hold for cached replies, transactions, KEYFAN and SORT's patterns") {
  const Cluster cluster;
  const Keyfan proxy(
      cluster, with_user("~mine:* +@all -@dangerous +sort") + "rules: [{name: c, match: '*', cache: 1m}]");
  Client root = proxy.client();
  REQUIRE(root("AUTH", "root") == "OK");
  root.pipeline({{"SET", "theirs", "secret"}, {"GET", "theirs"}, {"GET", "theirs"}});
  Client client = logged_in(proxy.port(), "u");
  for (const char* line : {"GET theirs", "WATCH theirs", "BLPOP mine:1 theirs 1", "SORT mine:1 GET *",
                           "KEYFAN HOTKEYS", "KEYFAN RELOAD", "MONITOR", "ACL LIST", "FLUSHALL"}) {
    CAPTURE(line);
    CHECK(client(split_line(line)).is_error("NOPERM"));
  }
  CHECK_FALSE(client("KEYFAN", "HELP").is_error());
  CHECK(client.pipeline({{"MULTI"}, {"SET", "mine:1", "1"}, {"GET", "theirs"}, {"EXEC"}})
            .back()
            .is_error("EXECABORT"));
  CHECK(client("GET", "mine:1") == nil);

  CHECK(client("EVAL", "return redis.call('GET', 'theirs')", 0).is_error());
  CHECK(client("AUTH", "u", "wrong").is_error("WRONGPASS"));
  const Reply log = root("ACL", "LOG", 3);
  const auto summary = [&](std::size_t entry) {
    return log[entry][3].text + " " + log[entry][5].text + " " + log[entry][7].text + " " +
           log[entry][9].text;
  };
  CHECK(summary(0) == "auth toplevel AUTH u");
  CHECK(summary(1) == "key lua theirs u");
  CHECK(summary(2) == "key multi theirs u");
  CHECK(root("ACL", "LOG", "RESET") == "OK");
  CHECK(root("ACL", "LOG") == array());
}

TEST_CASE("users: no script or function gets past its user's limits") {
  const Cluster cluster;
  const Keyfan proxy(cluster, with_user("~{t}mine +@all -@dangerous"));
  const int database = GENERATE(0, 1);
  Client root = proxy.client();
  root.pipeline({{"AUTH", "root"}, command("SELECT", database), {"SET", "{t}theirs", "secret"}});
  Client client = logged_in(proxy.port(), "u");
  REQUIRE(client("SELECT", database) == "OK");

  for (const std::string& name : {std::string{"{t}theirs"}, stored_name(database, "{t}theirs")}) {
    const std::string call = ".call('GET', '" + name + "')";
    for (const std::string& way :
         {"return redis" + call, "return server" + call, "return _G.redis" + call,
          "return _G._G.redis" + call, "return rawget(_G, 'redis')" + call,
          "_G.redis = nil return _G.redis" + call, "return getfenv(0).redis" + call,
          "return _G.loadstring(\"return redis" + call + "\")()",
          "local t = \"return redis" + call + "\" return load(function() local s = t t = nil return s end)()",
          "return getmetatable(redis).__index" + call, "redis.call = nil return redis" + call,
          "end, error(redis" + call + "), function()"}) {
      CAPTURE(way);
      const Reply transaction =
          client.pipeline({{"MULTI"}, {"EVAL", way, "1", "{t}mine"}, {"GET", "{t}mine"}, {"EXEC"}}).back();
      client("FUNCTION", "LOAD", "REPLACE",
             "#!lua name=l\nredis.register_function('f', function() " + way + " end)");
      for (const Reply& reply :
           {client("EVAL", way, 1, "{t}mine"), transaction[0], client("FCALL", "f", 1, "{t}mine")}) {
        CHECK(reply.is_error());
        CHECK_FALSE(reply.contains("secret"));
      }
    }
  }
  REQUIRE(client("FUNCTION", "LOAD", "REPLACE",
                 "#!lua name=l\nredis.register_function('f', function(keys) return _G.redis.call('INCR', "
                 "keys[1]) end)") == "l");
  CHECK(client("FCALL", "f", 1, "{t}mine") == 1);
  CHECK(client("EVAL", "return {redis.acl_check_cmd('GET', KEYS[1]), redis.acl_check_cmd('GET', 'x')}", 1,
               "{t}mine") == array(1, nil));
}

TEST_CASE("users: one may be confined to some databases") {
  Cluster cluster({.options = {"--notify-keyspace-events", "KA"}});
  const Keyfan proxy(cluster, with_user("~* &* +@all", ", databases: [1, 2]"));
  Client client = logged_in(proxy.port(), "u");
  for (const char* line : {"GET a", "DBSIZE", "SCAN 0", "FLUSHDB", "EVAL return 0", "SELECT 3"})
    CHECK(client(split_line(line)).is_error("NOPERM"));
  REQUIRE(client("SELECT", 1) == "OK");
  REQUIRE(client("SET", "a", 1) == "OK");
  for (const char* line : {"MOVE a 0", "COPY a a DB 3", "FLUSHALL", "SELECT 0"})
    CHECK(client(split_line(line)).is_error("NOPERM"));
  CHECK(client("COPY", "a", "a", "DB", 2) == 1);

  client("PSUBSCRIBE", "__keyspace*");
  Client root = proxy.client();
  root.pipeline({{"AUTH", "root"},
                 {"SET", "zero", "1"},
                 {"SELECT", "4"},
                 {"SET", "four", "1"},
                 {"SELECT", "1"},
                 {"SET", "one", "1"}});
  CHECK(client.read()[2] == "__keyspace@1__:one");
}

TEST_CASE("users: a script keeps its user through a later AUTH, and within that user's databases") {
  Cluster cluster;
  const Keyfan proxy(cluster, with_user("~cart:* +@all", ", databases: [0, 1]"));
  Client client = logged_in(proxy.port(), "u");
  CHECK(client("EVAL", "return redis.call('FLUSHALL')", 1, "cart:1").contains("no permissions"));
  REQUIRE(client("SELECT", 1) == "OK");
  const Command forbidden{"EVAL", "return redis.call('INCR', 'secret')", "0"};
  const std::vector<Reply> replies =
      client.pipeline({forbidden, forbidden, {"AUTH", "root"}, {"GET", "secret"}});
  CHECK(replies[1].contains("No permissions"));
  CHECK(replies[3] == nil);
}

TEST_CASE("users: a reload changes them, and ACL describes them") {
  const Cluster cluster;
  const Port admin = free_port();
  const std::string page = "admin: 127.0.0.1:" + std::to_string(admin) + "\n";
  const std::string hash = "30c952fab122c3f9759f02a6d95c3758b246b4fee239957b2d4fee46e26170c4";
  const std::string chief = "{name: chief, password: '#" + hash + "', acl: '~* &* +@all'}";
  const Keyfan proxy(cluster, page + "users: [" + chief +
                                  ", {name: u, acl: '>pw >other ~a %R~b &c +@all -keys -@admin (+get ~d)'}, "
                                  "{name: gone, acl: nopass +ping}]");
  CHECK(proxy.client()("PING").is_error("NOAUTH"));
  CHECK(proxy.client()("AUTH", "anything").is_error("WRONGPASS"));
  CHECK(get(admin, "/api/status").status == 401);
  CHECK(get(admin, "/api/status", "Authorization: Bearer b3RoZXI=").status == 401);
  CHECK(get(admin, "/api/status", "Authorization: Bearer cHc=").status == 200);

  Client root = logged_in(proxy.port(), "chief");
  Client client = logged_in(proxy.port(), "u");
  Client listener = logged_in(proxy.port(), "u");
  Client gone = logged_in(proxy.port(), "gone");
  listener("SUBSCRIBE", "c");
  CHECK(client("ACL", "WHOAMI") == "u");
  CHECK(root("ACL", "USERS") == array("chief", "default", "gone", "u"));
  CHECK(root("ACL", "LIST")[0] == "user chief on #" + hash + " ~* &* +@all");
  const Reply described = root("ACL", "GETUSER", "u");
  CHECK(described[5] == "+@all -keys -@admin");
  CHECK(described[7] == "~a %R~b");
  CHECK(described[11] == array(array("commands", "-@all +get", "keys", "~d", "channels", "")));
  CHECK(root("ACL", "GETUSER", "nobody") == nil);
  CHECK(root("CLIENT", "LIST").contains(" user=gone "));

  proxy.write_config(page + "users: [" + chief + ", {name: u, password: new, acl: '~z +@all -flushal'}]");
  REQUIRE(root("KEYFAN", "RELOAD") == "OK");
  CHECK(client("GET", "a").is_error("NOPERM"));
  CHECK(client("GET", "z") == nil);
  CHECK(gone.read_until_closed().empty());
  CHECK(listener.read_until_closed().empty());
  CHECK(proxy.client()("AUTH", "u", "pw").is_error("WRONGPASS"));
  CHECK_THAT(proxy.log(), Catch::Contains("\"flushal\", which is no command"));
}

TEST_CASE("users: a mistake in the file is named, and no password with it") {
  const TempDir folder;
  for (const auto& [users, complaint] : std::vector<std::pair<std::string, std::string>>{
           {"{name: u, acl: +@all}", "has no password"},
           {"{name: u, password: pw}", "has no acl"},
           {"{name: u, password: pw, acl: +@raed}", "did you mean \"read\""},
           {"{name: u, password: pw, acl: 'cart:* +get'}", "\"cart:*\", is no ACL rule"},
           {"{name: u, acl: '>top secret'}", "word 2 of acl is"},
           {"{name: u, password: pw, acl: '(+get'}", "does not close"},
           {"{name: u, password: pw, acl: +get, databases: 16}", "15"},
           {"{name: u, acl: nopass}, {name: u, acl: nopass}", "already"},
           {"{name: default, password: pw}", "top-level"}}) {
    const Outcome outcome =
        run_keyfan({"check", "--config",
                    folder.write("k.yaml", "cluster: {seeds: 127.0.0.1:1}\nusers: [" + users + "]")});
    CHECK(outcome.status == 2);
    CHECK_THAT(outcome.err,
               Catch::Contains("k.yaml:2: ") && Catch::Contains(complaint) && !Catch::Contains("secret"));
  }
}

}  // namespace
}  // namespace keyfan::test
