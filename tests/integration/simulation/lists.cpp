// A list counts as one element, whose value is the number of its contents in a table of all that were met.

#include <algorithm>
#include <map>

#include "integration/simulation/workloads.hpp"

namespace keyfan::test::simulation {
namespace {

using resp::Value;
using Items = std::vector<std::string>;

struct Table {
  Held number_of(const Items& items) {
    const auto [entry, is_new] = numbers.emplace(items, static_cast<Held>(contents.size()));
    if (is_new) contents.push_back(items);
    return entry->second;
  }

  std::vector<Items> contents{Items{}};
  std::map<Items, Held> numbers{{Items{}, nothing}};
};

/// `effect` changes the list, and gives the texts that the reply must have.
Operation on_list(Command words, std::function<Items(Items&)> effect) {
  const auto apply = [effect = std::move(effect)](std::size_t, Held& held, const Value* reply) {
    static Table table;
    Items items = table.contents.at(held);
    const Items expected = effect(items);
    held = table.number_of(items);
    if (reply == nullptr) return true;
    Items got;
    for (const Value& item : reply->items) got.push_back(item.text);
    if (reply->type == Value::Type::integer) got.push_back(std::to_string(reply->integer));
    if (reply->type == Value::Type::text) got.push_back(reply->text);
    return !reply->is_error() && got == expected;
  };
  const bool writes = words[0] != "LRANGE";
  const bool shrinks = words[0].ends_with("POP") || words[0] == "LTRIM" || words[0] == "LREM";
  return {std::move(words), apply, 0, writes,
          shrinks ? Operation::Expiry::may_clear : Operation::Expiry::keeps};
}

Operation read_list(std::size_t /*element*/) {
  return on_list(command("LRANGE", the_key, 0, -1), [](Items& items) { return items; });
}

Operation draw_list(World& world) {
  const bool at_left = world.below(2) == 0;
  const std::size_t count = 1 + world.below(5);
  const std::uint64_t choice = world.below(100);
  // No element comes twice, so an edit in the middle has only one that it can find.
  static std::uint64_t made = 100;
  const std::string recent = std::to_string(made - world.below(25));
  if (choice < 8) return read_list(0);
  if (choice < 14) {
    return on_list(command("LREM", the_key, at_left ? 1 : -1, recent),
                   [=](Items& items) { return Items{std::to_string(std::erase(items, recent))}; });
  }
  if (choice < 20) {
    const std::string added = std::to_string(++made);
    return on_list(command("LINSERT", the_key, "BEFORE", recent, added), [=](Items& items) {
      const auto pivot = std::ranges::find(items, recent);
      if (pivot == items.end()) return Items{items.empty() ? "0" : "-1"};
      items.insert(pivot, added);
      return Items{std::to_string(items.size())};
    });
  }
  if (choice < 55) {
    Items added(count + 2);
    for (std::string& item : added) item = std::to_string(++made);
    return on_list(command(at_left ? "LPUSH" : "RPUSH", the_key, added), [=](Items& items) {
      for (const std::string& item : added) items.insert(at_left ? items.begin() : items.end(), item);
      return Items{std::to_string(items.size())};
    });
  }
  if (choice < 85) {
    return on_list(command(at_left ? "LPOP" : "RPOP", the_key, count), [=](Items& items) {
      Items taken;
      while (taken.size() < count && !items.empty()) {
        const auto end = at_left ? items.begin() : items.end() - 1;
        taken.push_back(*end);
        items.erase(end);
      }
      return taken;
    });
  }
  if (choice < 92) {
    return on_list(command("RPOPLPUSH", the_key, the_key), [](Items& items) {
      if (items.empty()) return Items{};
      std::rotate(items.begin(), items.end() - 1, items.end());
      return Items{items.front()};
    });
  }
  return on_list(command("LTRIM", the_key, count, 20), [=](Items& items) {
    items.resize(std::min<std::size_t>(items.size(), 21));
    items.erase(items.begin(), items.begin() + static_cast<std::ptrdiff_t>(std::min(count, items.size())));
    return Items{"OK"};
  });
}

}  // namespace

Workload list_workload() {
  config::Rule rule = config::default_rule(config::Strategy::segmented_list);
  rule.split_at = 0;
  rule.layout.segment = 2;
  return {rule, draw_list, read_list, [](World&, Actor& mover) { return mover.judge(); }, true};
}

}  // namespace keyfan::test::simulation
