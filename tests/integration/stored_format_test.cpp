#include <atomic>
#include <catch2/catch.hpp>
#include <filesystem>
#include <sstream>

#include "parts/janitor.hpp"
#include "support/crowd.hpp"
#include "support/driver.hpp"
#include "support/paths.hpp"

namespace keyfan::test {
namespace {

using Catch::Contains;
using Dump = std::map<std::string, std::string>;

const std::string folder = source_path("tests/fixtures/format1");
const std::string rules = "include: ['" + folder + "/rules.yaml']";
const std::string hash_bucket = "keyfan:1:{1060}:ac7207c7560c87c2:0";

/// A cluster that holds the fixtures.
struct Stored {
  Stored() { load(folder); }

  void load(const std::string& from) {
    for (const auto& file : std::filesystem::directory_iterator{from}) {
      if (file.path().extension() != ".redis") continue;
      std::istringstream lines{read_file(file.path())};
      for (std::string line; std::getline(lines, line);) {
        std::string key;
        std::istringstream{line} >> key >> key;
        Client node = nodes.owner(key).client();
        node.send_bytes(line + "\r\n");
        const Reply reply = node.read();
        insist(!reply.is_error(), reply);
      }
    }
  }

  Dump dump(std::string_view pattern = "*") {
    Dump all;
    for (const std::string& key : nodes.keys(pattern)) all[key] = nodes.direct("DUMP", key).text;
    return all;
  }
  /// Each looks further ahead than the last put entries off, so it finds them all due.
  io::Result<io::Done> janitor_pass() { return drive.attempt(janitor.pass(ahead += 1h)); }
  std::string inspect(const std::string& key) {
    const std::string path = files.write("keyfan.yaml", "cluster: {seeds: " + nodes.seeds() + "}\n" + rules);
    const Outcome outcome = run_keyfan({"inspect", "--config", path, key});
    return outcome.out + outcome.err + "exit " + std::to_string(outcome.status);
  }

  Cluster nodes;
  TempDir files;
  parts::Millis ahead{};
  Driver drive{nodes};
  parts::Recalls recalls;
  parts::Store store{drive, recalls, 1};
  parts::Janitor janitor{store, [](const parts::Seen&) { return io::ready(io::Done{}); }};
};

void check_values(Client client) {
  std::map<std::string, std::string> fields;
  Command members;
  for (int i = 1; i <= 8; ++i) {
    const std::string number = std::to_string(i);
    fields["f" + number] = "v" + number;
    members.push_back("m" + number);
    CHECK(client("HGET", "hash:1", "f" + number) == "v" + number);
    CHECK(client("SISMEMBER", "set:1", members.back()) == 1);
    CHECK(std::stod(client("ZSCORE", "zset:1", members.back()).text) == i / 2.0);
  }
  CHECK(client("HGETALL", "hash:1").pairs() == fields);
  CHECK(client("PEXPIRETIME", "hash:1") == 4102444800000);
  CHECK(client("SMEMBERS", "set:1").sorted_strings() == members);
  CHECK(client("ZRANGE", "zset:1", 0, -1).strings() == members);
  Command elements;
  for (int i = 1; i <= 20; ++i) append(elements, i);
  CHECK(client("LRANGE", "list:1", 0, -1).strings() == elements);
  std::string digits;
  while (digits.size() < 100) digits += "0123456789";
  CHECK(client("GET", "string:1") == digits);
  CHECK(client("GET", "bitmap:1") == "\x01" + std::string(124, '\0') + "\x80");
  CHECK(client("BF.MEXISTS", "bloom:1", "ann", "bob", "cy", "dee", "eve") == array(1, 1, 1, 1, 0));
  CHECK(client("MGET", "packed:1", "packed:2", "user.ann-age", "banner:1") ==
        array("one", "two", "30", "hello"));
}

TEST_CASE_METHOD(Stored, "stored format: format 1 is read, with the rules from the record alone") {
  const Dump record = dump("keyfan:record");
  drive(store.look("topology"));
  REQUIRE(janitor_pass());
  CHECK(nodes.keys("keyfan:*1c7f48619d61b015*").empty());  // A fence whose time was up.

  const Keyfan proxy(nodes.seeds(), "");
  check_values(proxy.client());
  CHECK(dump("keyfan:record") == record);
  CHECK(proxy.client()("DEL", "banner:1") == 1);
  CHECK(nodes.keys("keyfan:10:*:copy:*").empty());

  // Only the index leads to these parts now.
  nodes.direct("DEL", "hash:1");
  CHECK(wait_until([&] { return janitor_pass() && nodes.direct("GET", hash_bucket) == "fence"; }));
}

TEST_CASE_METHOD(Stored, "stored format: format 2 is read") {
  load(source_path("tests/fixtures/format2"));
  const Keyfan proxy(nodes.seeds(), rules);
  Client client = proxy.client();
  for (int item = 1; item <= 60; ++item)
    CHECK(client("BF.EXISTS", "bloom:grown", item) == (item <= 56 ? 1 : 0));
  CHECK(client("BF.MADD", "bloom:grown", 1, 3, 56, 57) == array(0, 0, 0, 1));
  CHECK(client("BF.CARD", "bloom:grown") == 57);
  CHECK(client("BF.INFO", "bloom:grown", "CAPACITY") == array(1302));

  wait_until("the rename is finished", [&] { return client("GET", "final") == "text"; });
  CHECK(client("MSET", "more:1", "packed", "more:plain:1", "plain") == "OK");
  CHECK_THAT(inspect("more:1"), Contains("rule:    more: "));
  CHECK_THAT(inspect("more:plain:1"), Contains("rule:    none") && Contains("a plain string"));
}

TEST_CASE_METHOD(Stored, "stored format: the databases of format 2 are read") {
  load(source_path("tests/fixtures/format2/databases"));
  const Keyfan proxy(nodes.seeds(), rules);
  Client client = proxy.client();
  REQUIRE(client("SELECT", 1) == "OK");
  CHECK(client("LRANGE", "queue:{mail}", 0, -1) == array("first", "second"));
  REQUIRE(client("SELECT", 15) == "OK");
  CHECK(client("KEYS", "*") == array("hash:1"));
  CHECK(client("GET", "hash:1") == "plain");
}

TEST_CASE_METHOD(Stored, "stored format: the locks of format 2 end as their tickets say") {
  load(source_path("tests/fixtures/format2/locks"));
  const Keyfan proxy(nodes.seeds(), rules);
  Client client = proxy.client();
  CHECK(client("HGET", "hash:1", "f3") == "kept");
  CHECK(nodes.direct("GET", "hash:{1060}:new") == "kept");
  CHECK(client("HGET", "hash:1", "f1") == "v1");
  CHECK(client("GET", "hash:{1060}:old") == "before");
  CHECK(nodes.keys("keyfan:*:undo").empty());
  CHECK(nodes.keys("keyfan:lock:*:hash:*").empty());
}

TEST_CASE_METHOD(Stored,
                 "stored format: a Bloom filter of format 1 stays so until it is full, and then grows") {
  const Keyfan proxy(nodes.seeds(), rules);
  Client client = proxy.client();
  const auto descriptor = [&] { return nodes.direct("XRANGE", "bloom:1", "-", "+")[0][1][1].text; };
  auto add_up_to = [&, next = 0](int last) mutable {
    Command items;
    while (next < last) append(items, next++);
    const Reply answers = client("BF.MADD", "bloom:1", items);
    return std::ranges::count_if(answers.elements, [](const Reply& answer) { return answer == 1; });
  };
  CHECK(client("BF.CARD", "bloom:1") == 4);
  std::int64_t count = 4 + add_up_to(15'000);
  CHECK(client("BF.CARD", "bloom:1") == count);
  CHECK(descriptor().starts_with("1 stable "));

  count += add_up_to(20'000);
  CHECK(descriptor().starts_with("2 stable "));
  CHECK(client("BF.CARD", "bloom:1") == count);
  CHECK(client("BF.INFO", "bloom:1", "CAPACITY") == array(3 * 15'082));
  CHECK(client("BF.MEXISTS", "bloom:1", "ann", "bob", "cy", "dee", 0, 19'999) == array(1, 1, 1, 1, 1, 1));
}

TEST_CASE_METHOD(Stored, "stored format: what format 1 left half done is finished or undone") {
  load(folder + "/under_way");
  // A newer keyfan's rename is its own to finish.
  const std::string newer = "3 0000000000000001 1 rename 0 0 1 ab";
  nodes.direct("HSET", "keyfan:renames", "0000000000000001", newer);
  const Keyfan proxy(nodes.seeds(), rules);
  wait_until("the renames are over", [&] { return nodes.direct("HLEN", "keyfan:renames") == 1; });
  CHECK(nodes.direct("HVALS", "keyfan:renames") == array(newer));
  CHECK(nodes.keys("keyfan:parcel:*").empty());
  CHECK(nodes.keys("keyfan:ticket:*").empty());

  Client client = proxy.client();
  const Command members{"m1", "m2", "m3", "m4", "m5", "m6", "m7", "m8"};
  CHECK(client("EXISTS", "session:old", "draft", "set:new", "zset:old") == 0);
  CHECK(client("HGETALL", "session:new") == array("user", "ann"));
  CHECK(client("GET", "final") == "text");
  CHECK(client("SMEMBERS", "set:old").sorted_strings() == members);
  CHECK(client("ZRANGE", "zset:new", 0, -1).strings() == members);
  CHECK(client("GET", "string:over") == std::string(70, 'b'));
  CHECK(client("HKEYS", "hash:moving").sorted_strings() == members);
  CHECK(client("LRANGE", "list:trimmed", 0, -1) == array("8", "9", "10", "11", "12", "13", "14", "15"));
  check_values(proxy.client());
}

TEST_CASE_METHOD(Stored,
                 "stored format: a newer descriptor or index entry gets an error, and stays with its parts") {
  nodes.direct("XADD", "hash:1", "MAXLEN", 1, "*", "keyfan:descriptor",
               "3 stable hash/1/ac7207c7560c87c2/1688/0-2/");
  const std::string shard = "keyfan:index:{3635}:27";
  nodes.direct("HSET", shard, "40726fa3bfb2c21b", "2 live 1 set 2 7719 0-2 set:1");
  nodes.direct("DEL", "set:1");
  const auto newer = [&] {
    return std::vector{dump("hash:1"), dump(shard), dump("*:ac7207c7560c87c2:*"),
                       dump("*:40726fa3bfb2c21b:*")};
  };
  const auto before = newer();

  const Keyfan proxy(nodes.seeds(), rules);
  Client client = proxy.client();
  client("SET", "plain", "v");
  const std::string unknown = "in a format that this keyfan does not know";
  for (const Command& words : std::vector<Command>{{"HGET", "hash:1", "f1"},
                                                   {"HSET", "hash:1", "f", "v"},
                                                   {"DEL", "hash:1"},
                                                   {"UNLINK", "hash:1", "other"},
                                                   {"SET", "hash:1", "v"},
                                                   {"MSET", "hash:1", "v"},
                                                   {"EXPIRE", "hash:1", "0"},
                                                   {"PERSIST", "hash:1"},
                                                   {"RENAME", "hash:1", "other"},
                                                   {"RENAME", "plain", "hash:1"},
                                                   {"COPY", "plain", "hash:1", "REPLACE"},
                                                   {"BITOP", "NOT", "hash:1", "plain"},
                                                   {"GETDEL", "hash:1"},
                                                   {"XADD", "hash:1", "*", "f", "v"},
                                                   {"SUNIONSTORE", "hash:1", "other"}}) {
    INFO(words[0]);
    CHECK_THAT(client(words).text, Contains("\"hash:1\" is stored " + unknown));
  }
  CHECK_THAT(inspect("hash:1"), Contains(unknown) && Contains("exit 1"));
  CHECK_THAT(janitor_pass().failure.message, Contains("hash:1") && Contains(unknown));
  for (int look = 0; look < 3; ++look) {
    drive.attempt(janitor.scan());
    drive.skip(1min);
  }
  CHECK(newer() == before);

  nodes.direct("DEL", "hash:1");
  CHECK_THAT(janitor_pass().failure.message, Contains("\"40726fa3bfb2c21b\" " + unknown));
  CHECK(newer().back() == before.back());
}

TEST_CASE_METHOD(Stored, "stored format: a newer record is neither obeyed nor written, also by a reload") {
  const Keyfan proxy(nodes.seeds(), rules);
  const std::string newer = "keyfan-record 2 9 0\nwhatever comes next\n";
  nodes.direct("SET", "keyfan:record", newer);
  const std::string complaint = "run the newer keyfan";
  proxy.wait_for_log(complaint);
  proxy.write_config(rules + "\nrules: [{name: more, match: 'more:*', strategy: bucketed_set}]");
  CHECK_THAT(proxy.client()("KEYFAN", "RELOAD").text, Contains(complaint));
  check_values(proxy.client());
  CHECK_THAT(inspect("hash:1"), Contains(complaint) && Contains("exit 1"));
  CHECK_THAT(proxy.run("migrate").err, Contains(complaint));
  CHECK(nodes.direct("GET", "keyfan:record") == newer);
}

TEST_CASE_METHOD(Stored, "inspect: it shows every form with its sizes and nodes, and writes nothing") {
  nodes.direct("SET", "plain", "12345");
  nodes.direct("XADD", "set:many", "*", "keyfan:descriptor",
               "1 stable set/2/0000000000000001/0/0-99/ revision=1 generation=1");
  // An overdue move, which any command would undo.
  nodes.direct("XADD", "hash:1", "MAXLEN", 1, "*", "keyfan:descriptor",
               "1 moving hash/1/ac7207c7560c87c2/1688/0-2/ revision=4 generation=1 move=1 deadline=1 "
               "target=hash/1/0000000000000002/1688/0-3/");
  nodes.direct("RENAME", hash_bucket, hash_bucket + ":aside");
  nodes.direct("SET", hash_bucket, "fence");
  const Dump before = dump();

  for (const auto& [key, phrases] : std::map<std::string, std::vector<std::string>>{
           {"absent", {"rule:    none", "stored:  absent"}},
           {"plain", {"a plain string", "ttl:     none", "5 bytes in "}},
           {"hash:1",
            {"hashes: ", " ms\n", "state:   moving", "3 of 3 stored, 8 elements", "target:  0 of 4",
             nodes.owner(hash_bucket).address() + ": 2 elements"}},
           {"set:1", {"state:   stable", "layout:  set/2/40726fa3bfb2c21b/7719/0-2/", "8 elements"}},
           {"set:many", {"0 of 100 stored", " slots on " + nodes.node(2).address()}},
           {"zset:1", {"a split zset of 3 parts", "8 elements"}},
           {"list:1", {"ends:    1 of 2 stored, 5 elements", "middle:  5 of 5 stored, 15 elements"}},
           {"string:1", {"length:  100 bytes", "3 of 3 stored"}},
           {"bitmap:1", {"length:  126 bytes", "2 of 2 stored"}},
           {"bloom:1", {"filter:  ", "2 of 2 stored, 8,160 bytes"}},
           {"packed:1", {"a packed string", "length:  3 bytes", "keyfan:8:{21269}:pack:0"}},
           {"user.ann-city", {R"(field "city" of the hash "user.ann")", "length:  4 bytes", "2 elements"}},
           {"banner:1", {"a plain string", "copies:  2 of 2 stored"}},
       }) {
    const std::string shown = inspect(key);
    CHECK_THAT(shown, Contains(", on " + nodes.owner(key).address()) && Contains("exit 0"));
    for (const std::string& phrase : phrases) CHECK_THAT(shown, Contains(phrase));
  }
  CHECK(dump() == before);
}

TEST_CASE_METHOD(Stored, "backup: snapshots taken in a pause of writes restore every key") {
  Keyfan proxy(nodes.seeds(), "cluster:\n  timeout: 30s\n" + rules);
  std::atomic<int> acknowledged = 0;
  std::atomic<bool> stopping = false;
  // Each round overwrites a split string, and soon splits a hash or cuts a segment.
  auto writer = std::async(std::launch::async, [&] {
    Client client = proxy.client();
    for (int i = 0; !stopping; acknowledged = ++i) {
      for (const Reply& reply : client.pipeline({command("RPUSH", "list:2", i),
                                                 command("HSET", "hash:n" + std::to_string(i / 10), i, i),
                                                 command("SET", "string:2", std::string(200, 'x'))})) {
        insist(!reply.is_error(), reply);
      }
    }
  });
  CHECK(wait_until([&] { return acknowledged > 100; }));
  const int saved = acknowledged;
  nodes.on_primaries("CLIENT", "PAUSE", 30'000, "WRITE");
  nodes.on_primaries("BGSAVE");
  nodes.on_primaries("CLIENT", "UNPAUSE");
  stopping = true;
  writer.get();
  proxy.client()("DEL", "hash:1", "list:2");
  proxy.stop();
  wait_until("the snapshots are written", [&] { return nodes.stat("rdb_bgsave_in_progress") == 0; });

  for (std::size_t i = 0; i < nodes.size(); ++i) nodes.node(i).restart();
  nodes.wait_until_settled();
  proxy.restart();
  check_values(proxy.client());
  Client client = proxy.client();
  const Reply list = client("LRANGE", "list:2", 0, saved - 1);
  for (int i = 0; i < saved; ++i) {
    CHECK(list[i] == std::to_string(i));
    CHECK(client("HGET", "hash:n" + std::to_string(i / 10), i) == std::to_string(i));
  }
  CHECK(client("GET", "string:2") == std::string(200, 'x'));
}

TEST_CASE_METHOD(Stored, "backup: what snapshots of different instants do to split keys") {
  // A snapshot from before these parts were written, and one from after that one was retired.
  for (const char* part : {"keyfan:2:{2756}:40726fa3bfb2c21b:2", "keyfan:5:{45885}:016469b5de74e4a3:1",
                           "keyfan:4:{1433}:2cde1e02c0c5d5ce:0", "keyfan:7:{42953}:4673a0406f1696bf:0"}) {
    nodes.direct("DEL", part);
  }
  nodes.direct("SET", hash_bucket, "fence");
  const Keyfan proxy(nodes.seeds(), rules);
  Client client = proxy.client();
  CHECK(client("SCARD", "set:1") == 2);
  CHECK(client("GET", "string:1") == nil);
  CHECK(client("LRANGE", "list:1", 0, -1).is_error());
  CHECK(client("LRANGE", "list:1", 0, -1).size() == 17);
  CHECK(client("BF.MEXISTS", "bloom:1", "ann", "bob", "cy", "dee")[0] == 0);
  CHECK(client("EXISTS", "bloom:1") == 0);
  CHECK(client("HGET", "hash:1", "f2") == nil);
  CHECK(client("EXISTS", "hash:1") == 0);
  CHECK(client("HSET", "hash:1", "f2", "new") == 1);
}

}  // namespace
}  // namespace keyfan::test
