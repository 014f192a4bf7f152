// Stock Redis has no BF commands, so the reference is a model of RedisBloom that keeps items exactly. The
// filters stay far too empty to take a stranger for a member, or to miscount.

#include <catch2/catch.hpp>
#include <map>
#include <random>
#include <set>
#include <tuple>
#include <utility>

#include "support/environment.hpp"
#include "support/keyfan.hpp"

namespace keyfan::test {
namespace {

constexpr std::string_view rules = R"(
cluster:
  timeout: 20s
rules:
  - {name: small, match: 'f:*', strategy: sharded_bloom, shards: 8, part_size: 4096, hashes: 20}
)";
constexpr std::int64_t rule_capacity = 9049;
constexpr std::string_view wrong_type = "WRONGTYPE Operation against a key holding the wrong kind of value";

Reply number(std::int64_t value) { return {Reply::Type::integer, std::to_string(value), {}}; }

struct Key {
  std::string type = "none";
  std::set<std::string> items;
  std::int64_t capacity = 0;
  bool non_scaling = false;
  bool expires = false;
};

struct Step {
  Command words;
  Reply reply;
};

class Model {
 public:
  explicit Model(std::uint64_t seed) : random_(seed) {}

  std::uint64_t below(std::uint64_t limit) { return random_() % limit; }

  /// Draws a command, and applies it.
  Step draw(int protocol) {
    resp3_ = protocol == 3;
    name_ = "f:" + std::to_string(below(3));
    key_ = &keys_[name_];
    const std::uint64_t choice = below(100);
    if (choice < 20) return add({"BF.ADD", name_}, false);
    if (choice < 28) return add({"BF.MADD", name_}, true);
    if (choice < 36) return insert();
    if (choice < 54) return look_up("BF.EXISTS", false);
    if (choice < 62) return look_up("BF.MEXISTS", true);
    if (choice < 68) return reserve();
    return choice < 80 ? describe() : on_keyspace();
  }

 private:
  [[nodiscard]] bool exists() const { return key_->type != "none"; }
  [[nodiscard]] bool is_filter() const { return key_->type == "MBbloom--"; }
  [[nodiscard]] Reply null() const { return {resp3_ ? Reply::Type::null : Reply::Type::null_bulk, "", {}}; }
  void create(std::int64_t capacity, bool non_scaling) { *key_ = {"MBbloom--", {}, capacity, non_scaling}; }

  /// Appends items, now and then more than one batch of them, and gives `answer` for each.
  template <class Answer>
  Step on_items(Command words, bool several, Answer answer) {
    Reply all{Reply::Type::array, "", {}};
    for (std::uint64_t left = several ? 1 + below(below(20) == 0 ? 600 : 6) : 1; left > 0; --left) {
      words.emplace_back(below(12), "a\0\n"[below(3)]);
      const bool yes = answer(words.back());
      all.elements.push_back(resp3_ ? Reply{Reply::Type::boolean, yes ? "t" : "f", {}} : number(yes ? 1 : 0));
    }
    return {words, several ? all : all[0]};
  }

  Step add(const Command& words, bool several) {
    if (!exists()) create(rule_capacity, false);
    if (!is_filter()) return {command(words, "a"), error(wrong_type)};
    return on_items(words, several, [&](const std::string& item) { return key_->items.insert(item).second; });
  }

  Step look_up(const std::string& name, bool several) {
    return on_items({name, name_}, several,
                    [&](const std::string& item) { return key_->items.contains(item); });
  }

  Step insert() {
    if (below(2) == 0) {
      const Command words{"BF.INSERT", name_, "nocreate", "items"};
      return exists() ? add(words, true) : Step{command(words, "a"), error("ERR not found")};
    }
    if (!exists()) create(3000, false);
    return add({"BF.INSERT", name_, "ERROR", "1e-7", "CAPACITY", "3000", "ITEMS"}, true);
  }

  Step reserve() {
    const auto capacity = static_cast<std::int64_t>(1000 + below(5000));
    Command words = command("BF.RESERVE", name_, "0.0000001", capacity);
    const std::uint64_t option = below(3);
    if (option > 0) append(words, option == 1 ? command("NONSCALING") : command("EXPANSION", 0));
    if (exists()) return {words, error(is_filter() ? "ERR item exists" : wrong_type)};
    create(capacity, option > 0);
    return {words, status("OK")};
  }

  Step describe() {
    const Reply count = number(std::ssize(key_->items));
    const bool is_other = exists() && !is_filter();
    if (below(2) == 0) return {{"BF.CARD", name_}, is_other ? error(wrong_type) : count};
    const std::vector<std::tuple<std::string, std::string, Reply>> figures{
        {"capacity", "Capacity", number(key_->capacity)},
        {"FILTERS", "Number of filters", number(1)},
        {"Items", "Number of items inserted", count},
        {"expansion", "Expansion rate", key_->non_scaling ? null() : number(2)},
    };
    const auto& [option, title, value] = figures[below(figures.size())];
    const Command words{"BF.INFO", name_, option};
    if (!is_filter()) return {words, error(is_other ? wrong_type : "ERR not found")};
    if (resp3_) return {words, {Reply::Type::map, "", {status(title), value}}};
    return {words, {Reply::Type::array, "", {value}}};
  }

  Step on_keyspace() {
    const Reply existed = number(exists() ? 1 : 0);
    switch (below(10)) {
      case 0:
        *key_ = {.type = "string"};
        return {{"SET", name_, "text"}, status("OK")};
      case 1:
        if (key_->type == "string") return {{"GET", name_}, {Reply::Type::bulk, "text", {}}};
        return {{"GET", name_}, exists() ? error(wrong_type) : null()};
      case 2:
        return {{"HLEN", name_}, exists() ? error(wrong_type) : number(0)};
      case 3:
        return {{"TYPE", name_}, status(key_->type)};
      case 4:
        key_->expires = exists();
        return {{"EXPIRE", name_, "10000"}, existed};
      case 5:
        return {{"PERSIST", name_}, number(std::exchange(key_->expires, false) ? 1 : 0)};
      case 6:
        *key_ = {};
        return {{"PEXPIRE", name_, "0"}, existed};
      default:
        *key_ = {};
        return {{below(2) == 0 ? "DEL" : "UNLINK", name_}, existed};
    }
  }

  std::mt19937_64 random_;
  std::map<std::string, Key> keys_;
  bool resp3_ = false;
  std::string name_;
  Key* key_ = nullptr;
};

TEST_CASE("differential: sharded_bloom against an exact model") {
  const std::uint64_t seed = number_from_environment("SEED", 1);
  Cluster cluster;
  const Keyfan one{cluster, rules};
  const Keyfan other{cluster, rules};
  std::vector<Client> clients;
  for (const Keyfan* proxy : {&one, &other}) {
    clients.push_back(proxy->client(2));
    clients.push_back(proxy->client(3));
  }
  Model model{seed};
  for (std::uint64_t round = 0; round < 150 * number_from_environment("LENGTH", 1); ++round) {
    const std::uint64_t which = model.below(clients.size());
    std::vector<Command> commands;
    std::vector<Reply> expected;
    for (std::uint64_t left = 1 + model.below(16); left > 0; --left) {
      const Step step = model.draw(which % 2 == 0 ? 2 : 3);
      commands.push_back(step.words);
      expected.push_back(step.reply);
    }
    const std::vector<Reply> replies = clients[which].pipeline(commands);
    for (std::size_t i = 0; i < replies.size(); ++i) {
      CAPTURE(seed, round, commands[i]);
      REQUIRE(replies[i] == expected[i]);
    }
  }
}

}  // namespace
}  // namespace keyfan::test
