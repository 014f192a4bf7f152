#include "forms/replicated/directory.hpp"

#include <algorithm>
#include <map>

#include "cluster/topology.hpp"
#include "forms/replicated/refill.hpp"
#include "io/log.hpp"

namespace keyfan::replicated {
namespace {

using cluster::Slot;
using parts::Millis;

constexpr Millis shortest_pause{10};
constexpr Millis longest_pause{1000};
/// An entry that no read has refreshed for this long makes room.
constexpr Millis idle_time{2000};
constexpr std::size_t most_entries = 10'000;
constexpr std::size_t most_refills = 16;
/// A refill sends about this many commands for each copy, so it has paid after as many reads.
constexpr std::uint64_t cost_of_copy = 4;

Millis longer(Millis pause) { return std::clamp(2 * pause, shortest_pause, longest_pause); }

std::vector<std::vector<Slot>> by_node(const cluster::Topology& topology, const std::vector<Slot>& slots) {
  std::map<std::size_t, std::vector<Slot>> owned;
  for (const Slot slot : slots) {
    if (const auto owner = topology.owner(slot)) owned[*owner].push_back(slot);
  }
  std::vector<std::vector<Slot>> nodes;
  nodes.reserve(owned.size());
  for (auto& [owner, list] : owned) nodes.push_back(std::move(list));
  return nodes;
}

}  // namespace

std::optional<Slot> Directory::pick(Engine& engine, std::string_view key, const LiveRule& rule,
                                    io::Instant now) {
  Entry* const entry = entry_for(key, now);
  if (entry == nullptr) return std::nullopt;
  // Writes would not remove copies that belong to an earlier form of the rule.
  const bool current = entry->rule_number == rule.number && entry->count == rule.layout.copies;
  if (!current || now - entry->refilled > rule.max_stale) entry->nodes.clear();
  if ((!current || now >= entry->due) && !entry->refilling && refills_ < most_refills) {
    engine.spawn(refresh(engine, *entry, Copies{key, rule}));
  }
  if (entry->nodes.empty()) return std::nullopt;
  const std::uint64_t chance = engine.store().random();
  // Each round of reads visits every node once: independent picks would leave one link idle while reads queue
  // at another. It starts anywhere, so that no pattern in the reads keeps the large ones on one node.
  const std::size_t turn = entry->reads++ % entry->nodes.size();
  if (turn == 0) entry->first_node = chance >> 32;
  const std::vector<Slot>& slots = entry->nodes[(entry->first_node + turn) % entry->nodes.size()];
  return slots[static_cast<std::uint32_t>(chance) % slots.size()];
}

void Directory::lost(std::string_view key) {
  const auto found = entries_.find(key);
  if (found == entries_.end() || found->second.nodes.empty()) return;
  Entry& entry = found->second;
  entry.pause = entry.reads >= cost_of_copy * entry.count ? shortest_pause : longer(entry.pause);
  entry.due = entry.refilled + entry.pause;
  entry.reads = 0;
  entry.nodes.clear();
}

Directory::Entry* Directory::entry_for(std::string_view key, io::Instant now) {
  if (const auto found = entries_.find(key); found != entries_.end()) return &found->second;
  if (now >= next_sweep_) {
    next_sweep_ = now + longest_pause;
    std::erase_if(entries_, [now](const auto& item) {
      return !item.second.refilling && now - item.second.refilled > idle_time;
    });
  }
  return entries_.size() < most_entries ? &entries_[std::string{key}] : nullptr;
}

io::Task<> Directory::refresh(Engine& engine, Entry& entry, Copies copies) {
  entry.rule_number = copies.rule_number;
  entry.count = copies.count;
  entry.refilling = true;
  ++refills_;
  const Refilled result = co_await refill(engine.sender(), copies, engine.store().random());
  --refills_;
  entry.refilling = false;
  entry.nodes = by_node(engine.sender().topology(), result.ready);
  entry.refilled = engine.store().now();
  // Copies are renewed in the second half of their life, so this looks twice before they expire.
  const Millis renewal = std::clamp(copies.max_stale / 4, shortest_pause, longest_pause);
  const bool complete = result.ready.size() == copies.count;
  if (!complete) entry.pause = longer(entry.pause);
  entry.due = entry.refilled + (complete ? renewal : std::min(entry.pause, renewal));
  if (!result.obstacle.empty() && warned_.insert(copies.rule_number).second) {
    io::log_warning("cannot make every copy of " + io::quoted(copies.key) + ": " + result.obstacle +
                    ". Its reads go to the key itself or to the other copies; further cases under this rule "
                    "are not logged");
  }
  co_return io::Done{};
}

}  // namespace keyfan::replicated
