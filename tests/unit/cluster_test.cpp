#include <catch2/catch.hpp>

#include "cluster/command_table.hpp"
#include "cluster/redirect.hpp"
#include "resp/framer.hpp"
#include "support/redis.hpp"

using namespace keyfan;
using namespace keyfan::cluster;

namespace {

CommandTable table_of(const test::Redis& redis) {
  test::Client client = redis.client();
  client.send_bytes("COMMAND\r\nQUIT\r\n");
  const std::string input = client.read_until_closed();
  return CommandTable::parse(input.substr(0, resp::Framer{}.scan(input).size)).value();
}

std::vector<std::string_view> split(std::string_view line) {
  std::vector<std::string_view> words;
  while (!line.empty()) words.push_back(resp::next_word(line));
  return words;
}

}  // namespace

TEST_CASE("keys land in the slots that Redis gives them") {
  CHECK(number_of(slot_of("123456789")) == 0x31c3);
  CHECK(number_of(slot_of("{abc")) == 444);
  CHECK(number_of(slot_of("{}abc")) == 5980);
  test::Redis redis({"--cluster-enabled", "yes", "--cluster-port", std::to_string(test::free_port())});
  for (const char* key : {"", "a{b}c", "a{}{b}", "a{{b}}", "a{b}{c}", "}a{b", "\xff\x80{\xfe}"}) {
    CAPTURE(key);
    CHECK(redis("CLUSTER", "KEYSLOT", key).integer() == static_cast<std::int64_t>(number_of(slot_of(key))));
  }
  for (std::string key; key.size() < 40; key += static_cast<char>(255 - 3 * key.size())) {
    CAPTURE(key.size());
    CHECK(redis("CLUSTER", "KEYSLOT", key).integer() == static_cast<std::int64_t>(number_of(slot_of(key))));
  }
}

TEST_CASE("the tag table is stored format") {
  CHECK(tag_for(slot_numbered(0)) == "3560");
  CHECK(tag_for(slot_numbered(1)) == "22179");
  CHECK(tag_for(slot_numbered(10125)) == "379");
  CHECK(tag_for(slot_numbered(16383)) == "39296");
  std::size_t misplaced = 0;
  for (std::size_t number = 0; number < slot_count; ++number) {
    if (slot_of(tag_for(slot_numbered(number))) != slot_numbered(number)) ++misplaced;
  }
  CHECK(misplaced == 0);
}

TEST_CASE("a redirect names the request's slot and another node") {
  const Address source{"10.0.0.1", 7000};
  const auto read = [&](std::string_view frame) -> std::string {
    const auto redirect = redirect_in(frame, slot_numbered(5), source);
    return redirect ? (redirect->moved ? "moved " : "ask ") + redirect->target.text() : "none";
  };
  CHECK(read("-MOVED 5 redis-2:7001\r\n") == "moved redis-2:7001");
  CHECK(read("-ASK 5 ::1:7001\r\n") == "ask [::1]:7001");
  CHECK(read("-MOVED 5 :7001\r\n") == "moved 10.0.0.1:7001");
  for (const char* frame : {"-MOVED 6 a:1\r\n", "-MOVED 5 10.0.0.1:7000\r\n", "-MOVED 5 a\r\n", "-ASK \r\n",
                            "-MOVED 5 a:1 script: f\r\n", "-MOVED 5 a:70000\r\n", "+MOVED 5 a:1\r\n"}) {
    CHECK(read(frame) == "none");
  }
}

TEST_CASE("the command table finds the keys that Redis finds") {
  test::Redis redis;
  const CommandTable table = table_of(redis);
  std::vector<KeyPosition> positions;
  const auto compare = [&](const std::vector<std::string_view>& words) {
    const test::Command sent{words.begin(), words.end()};
    CAPTURE(sent);
    const CommandInfo* info = table.find(words);
    REQUIRE(info != nullptr);
    info->find_keys(words, positions);
    std::vector<std::string> found;
    found.reserve(positions.size());
    for (const KeyPosition& key : positions) found.emplace_back(words[key.word]);
    std::ranges::sort(found);
    const test::Reply expected = redis("COMMAND", "GETKEYS", sent);
    CHECK(found == (expected.is_error() ? std::vector<std::string>{} : expected.sorted_strings()));
  };

  for (const CommandInfo& info : table.all()) {
    // A shard channel is routed as a key, though it is none.
    if (info.has("movablekeys") || info.has("pubsub") || info.has_subcommands) continue;
    if (info.name == "clusterscan") continue;    // So is this cursor of Valkey, which keyfan refuses.
    if (info.name.starts_with("bf.")) continue;  // Stock Redis does not know them.
    std::string line = info.name;
    std::ranges::replace(line, '|', ' ');
    const auto count = static_cast<std::size_t>(info.arity < 0 ? 2 - info.arity : info.arity);
    for (std::size_t i = split(line).size(); i < count; ++i) line += " w" + std::to_string(i);
    compare(split(line));
  }
  for (const char* line : {"EVAL s 2 a b c",
                           "evalsha s 0 a",
                           "EVAL s 3 a",
                           "EVAL s -1 a",
                           "EVAL s x a",
                           "FCALL_RO f 1 a b",
                           "ZUNIONSTORE d 2 a b WEIGHTS 1 2",
                           "ZINTER 2 a b",
                           "ZDIFFSTORE d 3 a",
                           "SINTERCARD 2 a b LIMIT 1",
                           "LMPOP 2 a b LEFT",
                           "BZMPOP 0 1 a MIN",
                           "XREAD COUNT 1 STREAMS a b 0 0",
                           "XREAD streams streams 0",
                           "XREADGROUP GROUP g c STREAMS a >",
                           "XREADGROUP GROUP g streams STREAMS a >",
                           "XREADGROUP GROUP streams c COUNT 1 STREAMS a b > >",
                           "SORT a",
                           "SORT a BY store GET store STORE d",
                           "SORT a LIMIT 0 1 STORE c STORE d",
                           "SORT_RO a",
                           "GEORADIUS a 0 0 1 m STORE d",
                           "GEORADIUSBYMEMBER a store 1 m STOREDIST d"}) {
    compare(split(line));
  }

  // Redis writes the last destination, though GETKEYS names the first.
  table.named("GEORADIUS")->find_keys(split("GEORADIUS a 0 0 1 m STORE c STORE d"), positions);
  CHECK(positions.back().word == 9);

  table.named("COPY")->find_keys(split("COPY a b"), positions);
  CHECK_FALSE(positions.at(0).written);
  CHECK(positions.at(1).written);
}

TEST_CASE("the command table tells all names apart, in either case") {
  test::Redis redis;
  const CommandTable table = table_of(redis);
  for (const CommandInfo& info : table.all()) {
    CAPTURE(info.name);
    CHECK(table.named(info.name) == &info);
    CHECK(table.named(resp::upper_case(info.name)) == &info);
    CHECK(table.named("?" + info.name.substr(1)) == nullptr);
    CHECK(table.named('\0' + info.name) == nullptr);
  }
  CHECK(table.named("") == nullptr);
}

TEST_CASE("the command table words an unknown command as Redis does") {
  test::Redis redis;
  const CommandTable table = table_of(redis);
  for (const std::string& line :
       std::vector<std::string>{"NoSuch a b", "OBJECT nosuch k", "nosuch " + std::string(200, 'x') + " y"}) {
    const auto words = split(line);
    CHECK(table.find(words) == nullptr);
    CHECK(table.unknown(words) == redis(test::Command{words.begin(), words.end()}).text);
  }
  // Redis 8.8 stops before the comma.
  CHECK(table.unknown(split("nosuch")) == "ERR unknown command 'nosuch', with args beginning with: ");
  CHECK(table.unknown(split("nosuch")).starts_with(redis("nosuch").text));
  CHECK(table.find(split("object|encoding k")) == nullptr);
  CHECK_FALSE(CommandTable::parse("-ERR unknown command\r\n"));
}
