// Keeps the two tables of commands in docs/reference/commands.md true.

#include <catch2/catch.hpp>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#include "session/routes.hpp"
#include "support/files.hpp"
#include "support/keyfan.hpp"
#include "support/paths.hpp"
#include "support/redis.hpp"

using namespace keyfan;

namespace {

using Row = std::vector<std::string>;

/// The first table under a heading, with its head as the first row.
std::vector<Row> table_under(const std::string& heading) {
  const std::string page = test::read_file(test::source_path("docs/reference/commands.md"));
  const std::size_t section = page.find("\n## " + heading + "\n");
  REQUIRE(section != std::string::npos);
  std::istringstream lines{page.substr(page.find("\n|", section) + 1)};
  std::vector<Row> rows;
  for (std::string line; std::getline(lines, line) && line.starts_with('|');) {
    if (line.starts_with("|-")) continue;
    Row& row = rows.emplace_back();
    for (std::string_view rest = std::string_view{line}.substr(1); !rest.empty();) {
      const std::string_view cell = resp::next_word(rest, '|');
      row.emplace_back(cell.substr(1, cell.size() - 2));
    }
  }
  return rows;
}

/// Each name in the list of every command, spelled as COMMAND does, and its handling.
std::map<std::string, std::string> documented() {
  std::map<std::string, std::string> handling;
  for (const Row& row : table_under("Every command")) {
    if (!row[0].starts_with('`')) continue;
    for (std::string_view names = std::string_view{row[0]}.substr(1); !names.empty();
         resp::next_word(names, '`')) {
      std::string name{resp::next_word(names, '`')};
      for (char& c : name) c = c == ' ' ? '|' : resp::lower(c);
      CHECK(handling.emplace(name, row[1]).second);
    }
  }
  return handling;
}

std::string handling_of(const cluster::CommandInfo& info) {
  const server::Route usual = server::route_for(info, {.mode = config::Mode::cluster});
  const server::Route admin = server::route_for(info, {.mode = config::Mode::cluster, .allow_admin = true});
  if (!usual.refusal.empty()) return admin.refusal.empty() ? "admin" : "refused";
  if (usual.local == nullptr || usual.local->takes != nullptr) return "by key";
  return server::route_for(info, {}).local == usual.local ? "keyfan" : "cluster mode";
}

/// For each column of the matrix, the strategies that it speaks for.
const std::map<std::string, std::vector<std::string>> columns{
    {"No rule", {"none", "replicated"}},
    {"Splitting",
     {"auto", "bucketed_hash", "bucketed_set", "bucketed_zset", "segmented_list", "chunked_string",
      "sharded_bitmap"}},
    {"Packed", {"packed_strings"}},
    {"Bloom", {"sharded_bloom"}},
    {"Grouped", {"grouped_strings"}},
};

/// Calls that stand for the row of the matrix which starts with `row`. The keys A and B share a slot and an
/// object, and X shares neither. A comma separates the commands of one call.
struct Samples {
  std::string row;
  std::vector<std::string> calls;
  /// Tried only on a server that has the command.
  bool is_newer = false;
};

const std::vector<Samples> samples{
    {"Strings", {"GET A", "SET A 1", "INCR A", "APPEND A x", "GETDEL A", "SETBIT A 1 1", "MSETNX A 1 B 2"}},
    {"Setting a TTL", {"EXPIRE A 9", "SETEX A 9 v", "SET A v EX 9", "GETEX A EX 9"}},
    {"DEL", {"DEL A", "EXISTS A", "TYPE A", "TTL A", "PERSIST A", "OBJECT ENCODING A", "MEMORY USAGE A"}},
    {"Hashes", {"HSET A f v", "HGETALL A", "HSCAN A 0"}},
    {"Sets", {"SADD A m", "SMEMBERS A", "SMOVE A B m"}},
    {"Sorted sets", {"ZADD A 1 m", "ZRANGE A 0 -1", "BZPOPMIN A 0.01"}},
    {"Lists", {"LPUSH A e", "LMOVE A B LEFT LEFT", "BLPOP A B 0.01"}},
    {"Streams", {"XADD A * f v", "XREAD STREAMS A 0"}},
    {"GEO", {"GEOADD A 1 1 m", "GEOPOS A m"}},
    {"SORT", {"SORT A", "SORT_RO A"}},
    {"HyperLogLog, one key", {"PFADD A m", "PFCOUNT A"}},
    {"HyperLogLog, several", {"PFCOUNT A B", "PFMERGE A B"}},
    {"LCS", {"LCS A B"}},
    {"Bloom filters", {"BF.ADD A m", "BF.EXISTS A m"}},
    {"DUMP", {"DUMP A", "RESTORE A 0 v"}},
    {"Scripts", {"EVAL return 1 A", "EVAL_RO return 1 A", "FCALL f 1 A"}},
    {"WATCH", {"WATCH A,UNWATCH"}},
    {"MULTI in one slot", {"MULTI,EXISTS A,EXISTS B,EXEC"}},
    {"MULTI across slots", {"MULTI,EXISTS A,EXISTS X,EXEC"}},
    {"Across slots: MGET",
     {"MGET A X", "MSET A 1 X 2", "DEL A X", "UNLINK A X", "EXISTS A X", "TOUCH A X", "BITOP OR A X",
      "SET A v,RENAME A X", "SET A v,RENAMENX A X", "SET A v,COPY A X"}},
    {"Across slots: set",
     {"SUNION A X", "SDIFFSTORE A X", "SINTERCARD 2 A X", "ZINTER 2 A X", "ZRANGESTORE A X 0 1"}},
    {"Across slots: MSETNX", {"MSETNX A 1 X 2", "LMOVE A X LEFT LEFT", "RPOPLPUSH A X", "SMOVE A X m"}},
    {"Across slots: others", {"BLPOP A X 0.01", "PFMERGE A X"}},
    {"SET with IFEQ", {"SET A v IFEQ w", "SET A v IFNE w"}, true},
    {"DELEX", {"DELEX A", "DELIFEQ A v", "DIGEST A", "INCREX A"}, true},
    {"Other newer", {"MSETEX 1 A v", "XDELEX A IDS 1 1-1"}, true},
};

/// A rule for each strategy, on the names that start with the strategy's own.
std::string matrix_rules(bool lenient) {
  std::string yaml = lenient ? "transactions: relaxed\nrules:\n" : "rules:\n";
  for (const auto& [column, strategies] : columns) {
    for (const std::string& strategy : strategies) {
      yaml += "  - {name: " + strategy + ", match: '" + strategy + ":*-*', strategy: " + strategy;
      if (column == "Packed") {
        yaml += ", expected_keys: 1000";
      } else if (lenient && column == "Bloom") {
        yaml += ", scripts: while_plain";
      }
      yaml += "}\n";
    }
  }
  return yaml;
}

/// The first error that a call gets on new keys under a strategy, or nothing.
std::string error_of(test::Client& client, std::string_view call, const std::string& strategy) {
  static int serial = 0;
  const std::string object = std::to_string(++serial);
  const std::map<std::string, std::string> keys{{"A", strategy + ":{a}" + object + "-a"},
                                                {"B", strategy + ":{a}" + object + "-b"},
                                                {"X", strategy + ":{x}" + object + "-a"}};
  std::vector<test::Command> commands;
  while (!call.empty()) {
    test::Command& command = commands.emplace_back();
    for (std::string_view words = resp::next_word(call, ','); !words.empty();) {
      const std::string word{resp::next_word(words, ' ')};
      command.push_back(keys.contains(word) ? keys.at(word) : word);
    }
  }
  for (const test::Reply& reply : client.pipeline(commands)) {
    if (reply.is_error()) return reply.text;
  }
  return "";
}

void check_matrix(test::Client client, bool lenient) {
  const std::vector<Row> matrix = table_under("The matrix");
  REQUIRE(matrix[0].size() == 1 + columns.size());
  REQUIRE(matrix.size() == 1 + samples.size());
  for (std::size_t i = 0; i < samples.size(); ++i) {
    const Row& row = matrix[i + 1];
    REQUIRE_THAT(row[0], Catch::StartsWith(samples[i].row));
    for (const std::string& call : samples[i].calls) {
      if (samples[i].is_newer && !error_of(client, call, "none").empty()) continue;
      for (std::size_t column = 1; column < matrix[0].size(); ++column) {
        const std::string& cell = row.at(column);
        for (const std::string& strategy : columns.at(matrix[0][column])) {
          const std::string error = error_of(client, call, strategy);
          CAPTURE(call, strategy, lenient, cell, error);
          const bool is_refused = error.starts_with("ERR keyfan ") || error.starts_with("CROSSSLOT ");
          CHECK(is_refused == (cell == "**no**" || (cell == "opt-in" && !lenient)));
        }
      }
    }
  }
}

}  // namespace

TEST_CASE("the commands page says what keyfan does with every command") {
  test::Redis redis;
  test::Client client = redis.client();
  client.send_bytes("COMMAND\r\nQUIT\r\n");
  const auto table = cluster::CommandTable::parse(client.read_until_closed());
  REQUIRE(table);
  const bool is_newer = !redis.info().at("redis_version").starts_with("7.0.");
  const auto page = documented();

  for (const cluster::CommandInfo& info : table->all()) {
    // A bare container only ever gets the error for its arity.
    if (info.has_subcommands && !info.accepts(1)) continue;
    CAPTURE(info.name);
    auto row = page.find(info.name);
    // The rows with `*` speak for Redis 7.0.
    if (row == page.end() && is_newer) continue;
    if (row == page.end())
      row = page.find(info.name.ends_with("|help") ? "*|help"
                                                   : info.name.substr(0, info.name.find('|')) + "|*");
    CHECK((row == page.end() ? "not on the page" : row->second) == handling_of(info));
  }
  for (const auto& [name, handling] : page) {
    CAPTURE(name);
    CHECK((name.find('*') != std::string::npos || table->named(name) != nullptr));
  }
}

TEST_CASE("the commands page says what each strategy refuses") {
  const test::Cluster cluster;
  test::Keyfan proxy(cluster, matrix_rules(false));
  REQUIRE(proxy.run("migrate").status == 0);  // Until then, a grouping rule also serves plain keys.
  for (const bool lenient : {false, true}) {
    proxy.write_config(matrix_rules(lenient));
    proxy.restart();
    check_matrix(proxy.client(), lenient);
  }
}
