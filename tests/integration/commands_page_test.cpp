// Keeps the table in docs/commands.md true.

#include <catch2/catch.hpp>
#include <sstream>

#include "server/routes.hpp"
#include "support/files.hpp"
#include "support/paths.hpp"
#include "support/redis.hpp"

using namespace keyfan;

namespace {

/// Each name in the table, spelled as COMMAND does, and its handling.
std::map<std::string, std::string> documented() {
  std::map<std::string, std::string> handling;
  std::istringstream page{test::read_file(test::source_path("docs/commands.md"))};
  for (std::string line; std::getline(page, line);) {
    if (!line.starts_with("| `")) continue;
    std::string_view row = std::string_view{line}.substr(3);
    std::string_view names = resp::next_word(row, '|');
    const std::string_view cell = resp::next_word(row, '|');
    for (; !names.empty(); resp::next_word(names, '`')) {
      std::string name{resp::next_word(names, '`')};
      for (char& c : name) c = c == ' ' ? '|' : resp::lower(c);
      CHECK(handling.emplace(name, cell.substr(1, cell.size() - 2)).second);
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
