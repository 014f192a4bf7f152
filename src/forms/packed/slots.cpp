#include "forms/packed/slots.hpp"

#include "cluster/owner.hpp"
#include "cluster/script_reach.hpp"
#include "forms/packed/buckets.hpp"
#include "forms/packed/place.hpp"

namespace keyfan::packed {
namespace {

using cluster::Command;

const cluster::Script list_script{
    "no-writes,allow-cross-slot-keys",
#include "forms/packed/list_slots.lua.inc"
};

const cluster::Script mark_script{
    "allow-oom",
#include "forms/packed/mark_one_way.lua.inc"
};

/// Between the two, a slot's plain keys are listed both ways, so that one that grows meanwhile loses none.
constexpr std::int64_t many_names = 20'000;
constexpr std::int64_t most_names = 25'000;

bool packs(const LiveRule* rule) {
  return rule != nullptr && rule->strategy == config::Strategy::packed_strings;
}

bool is_of_packing_rule(const Engine& engine, std::string_view name) {
  return !name.starts_with(parts::reserved_prefix) && packs(engine.rules()->find(name));
}

/// Whether a script lists the slot's plain keys.
io::Task<bool> is_listed(cluster::Sender& sender, cluster::Slot slot) {
  const config::Address* owner = cluster::owner_address(sender.topology(), slot);
  return owner == nullptr ? io::ready(true) : cluster::scripts_see_all_of(sender, *owner);
}

/// Nobody waits for it, since a node that pauses or refuses writes must still be listed. Until the slot
/// shrinks, its size has the same effect.
io::Task<> mark_one_way(cluster::Sender& sender, cluster::Slot slot) {
  Command script = Command::eval(mark_script, slot, 1, parts::stand_in(slot) + ":one-way");
  co_await cluster::try_call(sender, std::move(script));
  co_return {};
}

/// For a node whose slots no script can list. It finds only the keys that are packed just then.
io::Task<listing::Page> buckets_page(Engine& engine, config::Address node, std::uint64_t cursor,
                                     std::int64_t count) {
  const std::string buckets = std::string{parts::reserved_prefix} + "*:pack:*";
  listing::Page page = co_await listing::scan(
      engine, Command::on_node(node, "SCAN", cursor, "MATCH", buckets, "COUNT", count));
  page.keys = co_await keys_in(engine, page.keys);
  page.may_miss_unpacked = true;
  co_return std::move(page);
}

}  // namespace

io::Task<std::vector<std::string>> without_those_of_slots(Engine& engine, std::vector<std::string> names) {
  std::vector<std::string> kept;
  std::vector<std::string> doubtful;
  std::vector<Command> questions;
  for (std::string& name : names) {
    bool is_doubtful = is_of_packing_rule(engine, name);
    const cluster::Slot slot = cluster::slot_of(name);
    if (is_doubtful) is_doubtful = co_await is_listed(engine.sender(), slot);
    if (is_doubtful) questions.emplace_back(slot, "CLUSTER", "COUNTKEYSINSLOT", cluster::number_of(slot));
    (is_doubtful ? doubtful : kept).push_back(std::move(name));
  }
  const auto counts = co_await cluster::try_all(engine.sender(), std::move(questions));
  for (std::size_t i = 0; i < counts.size(); ++i) {
    if (counts[i].is_error() || counts[i].integer > many_names) kept.push_back(std::move(doubtful[i]));
  }
  co_return std::move(kept);
}

io::Task<listing::Page> slots_page(Engine& engine, listing::Stop stop, std::uint64_t cursor,
                                   std::int64_t count, std::optional<std::string_view> type) {
  const bool by_script = co_await cluster::scripts_see_all_of(engine.sender(), stop.node);
  if (!by_script && type && !resp::is(*type, "string")) co_return listing::Page{};
  if (!by_script) co_return co_await buckets_page(engine, stop.node, cursor, count);
  const auto rules = engine.rules();
  Command script =
      Command::on_node(stop.node, "EVAL_RO", list_script.text(), 0,
                       std::max<std::uint64_t>(cursor, stop.first_slot), stop.end_slot, count, most_names);
  for (const LiveRule& rule : rules->all()) {
    if (packs(&rule)) script.add(rule.number, prefix_of(rule));
  }
  script.via(cluster::Line::bulk);
  const resp::Value found = co_await cluster::call(engine.sender(), std::move(script));

  listing::Page page{.may_miss_unpacked = !found[4].items.empty()};
  if (std::cmp_less(found[0].integer, stop.end_slot)) page.cursor = found[0].integer;
  for (std::size_t i = 0; i + 1 < found[1].items.size(); i += 2) {
    const std::string& name = found[1][i].text;
    if (!is_of_packing_rule(engine, name)) continue;
    resp::Value its_type = found[1][i + 1];
    // A script cannot ask about a key of a migrating slot.
    if (its_type.text.empty())
      its_type = co_await cluster::call(engine.sender(), Command::on_key("TYPE", name));
    if (its_type.text != "none" && (!type || resp::upper_case(*type) == resp::upper_case(its_type.text)))
      page.keys.push_back(name);
  }
  if (type && !resp::is(*type, "string")) co_return std::move(page);

  for (const resp::Value& key : found[2].items) page.keys.push_back(key.text);
  std::vector<std::string> unread;
  for (const resp::Value& bucket : found[3].items) unread.push_back(bucket.text);
  for (const resp::Value& number : found[4].items) {
    const cluster::Slot slot = cluster::slot_numbered(number.integer);
    engine.spawn(mark_one_way(engine.sender(), slot));
    for (const LiveRule& rule : rules->all()) {
      if (packs(&rule)) std::ranges::move(buckets_in(rule, slot), std::back_inserter(unread));
    }
  }
  std::vector<std::string> more = co_await keys_in(engine, unread);
  std::ranges::move(more, std::back_inserter(page.keys));
  // A plain key hides a field of its name.
  std::ranges::sort(page.keys);
  page.keys.erase(std::unique(page.keys.begin(), page.keys.end()), page.keys.end());
  co_return std::move(page);
}

}  // namespace keyfan::packed
