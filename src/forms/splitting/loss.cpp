#include "forms/splitting/loss.hpp"

#include <algorithm>
#include <set>

#include "cluster/topology.hpp"
#include "forms/splitting/splitting.hpp"
#include "io/log.hpp"
#include "parts/activity.hpp"
#include "parts/failures.hpp"
#include "parts/lifecycle.hpp"

namespace keyfan {
namespace {

/// A write to many parts, or a pop that uses up a segment, looks like a loss for less than this.
constexpr parts::Millis second_look_after{500};

std::string nodes_of(const std::vector<std::string>& names, const cluster::Topology& map) {
  std::set<std::string> nodes;
  for (const std::string& name : names) {
    if (const auto owner = map.owner(cluster::slot_of(name)))
      nodes.insert(map.primaries()[*owner].address.text());
  }
  std::string text;
  for (const std::string& node : nodes) text += (text.empty() ? "" : ", ") + node;
  return text;
}

/// A failover may drop a key's end, and leave its parts behind their gates. The next command opens those.
io::Task<std::vector<std::string>> without_those_shut_away(Engine& engine, std::vector<std::string> names) {
  std::vector<cluster::Command> reads;
  reads.reserve(names.size());
  for (const std::string& name : names) reads.push_back(cluster::Command::on_key("GET", name + ":gate"));
  const std::vector<resp::Value> gates = co_await cluster::call_all(engine.sender(), std::move(reads));
  std::vector<std::string> rest;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (gates[i].is_null() || gates[i].text.ends_with(" open")) rest.push_back(std::move(names[i]));
  }
  co_return rest;
}

io::Task<bool> may_be_evicted(Engine& engine, parts::Seen seen) {
  const LiveRule* rule = engine.rules()->find(seen->key);
  if (seen->descriptor->layout.kind != parts::Kind::string && (rule == nullptr || !rule->evictable))
    co_return false;
  auto policy = co_await io::attempt(splitting::eviction(engine));
  co_return policy && ((*policy).any_key || ((*policy).expiring_keys && seen->expires));
}

}  // namespace

io::Task<std::string> find_loss(Engine& engine, parts::Seen seen) {
  const parts::Descriptor& descriptor = *seen->descriptor;
  if (descriptor.state != parts::State::stable) co_await io::start_over();
  const SplitForm& form = split_form(descriptor.layout.kind);
  const std::vector<std::string> suspects = co_await form.lost_parts(engine, seen);
  if (suspects.empty()) co_return std::string{};

  co_await io::sleep(engine.sender().clock(), second_look_after);
  std::vector<std::string> lost = co_await form.lost_parts(engine, seen);
  const std::set<std::string_view> earlier{suspects.begin(), suspects.end()};
  std::erase_if(lost, [&](const std::string& name) { return !earlier.contains(name); });
  lost = co_await without_those_shut_away(engine, std::move(lost));
  const parts::Seen after = co_await engine.store().look(seen->key);
  if (lost.empty() || !after->descriptor || after->descriptor->layout.id != descriptor.layout.id)
    co_return std::string{};
  if (after->descriptor->state != parts::State::stable || after->descriptor->move != descriptor.move)
    co_await io::start_over();
  co_return std::to_string(lost.size()) + (lost.size() == 1 ? " part on " : " parts on ") +
      nodes_of(lost, engine.sender().topology()) + (lost.size() == 1 ? " is" : " are") + " missing or short";
}

io::Task<> report_loss(Engine& engine, parts::Seen seen, std::string message) {
  const bool is_expected = co_await may_be_evicted(engine, seen);
  if (!is_expected) parts::note_damage(seen->key, seen->descriptor->layout.id);
  io::log_warning(message);
  co_return {};
}

io::Task<std::vector<std::string>> denied(Engine& engine, std::vector<std::string> names,
                                          std::vector<cluster::Command> questions) {
  const std::vector<resp::Value> replies = co_await cluster::try_all(engine.sender(), std::move(questions));
  std::vector<std::string> lost;
  for (std::size_t i = 0; i < replies.size(); ++i) {
    if (replies[i].is_error() && !replies[i].is_wrong_type()) co_await io::fail(replies[i].text);
    if (replies[i].is_error() || replies[i].integer == 0) lost.push_back(std::move(names[i]));
  }
  co_return lost;
}

io::Task<> give_up(Engine& engine, parts::Seen seen) {
  // The transaction may only have lost its lock. A move looks again, and without locks.
  if (seen->locks != nullptr) co_await io::fail(parts::needs_whole());
  // A failover may have undone the step that put a part aside.
  const parts::State state = seen->descriptor->state;
  if (state == parts::State::moving || state == parts::State::held) co_await io::start_over();
  const bool removed = co_await parts::remove(engine.store(), seen);
  if (removed) {
    co_await report_loss(engine, seen,
                         "removed " + io::quoted(seen->key) + ": Redis has evicted or lost one of its parts");
  }
  co_await io::start_over();
  co_return {};
}

io::Task<> examine(Engine& engine, parts::Seen seen) {
  const std::string loss = co_await find_loss(engine, seen);
  if (loss.empty()) co_return {};
  co_return co_await report_loss(engine, seen,
                                 "key " + io::quoted(seen->key) + " has lost data: " + loss +
                                     "; restore it, or delete it and write it again");
}

}  // namespace keyfan
