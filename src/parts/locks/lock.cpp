#include "parts/locks/lock.hpp"

#include <algorithm>
#include <map>

#include "cluster/topology.hpp"
#include "parts/failures.hpp"
#include "parts/fences.hpp"
#include "parts/replicas.hpp"

namespace keyfan::parts {
namespace {

using cluster::Command;

const cluster::Script unlock_part_script{
    "allow-oom",
#include "parts/locks/unlock_part.lua.inc"
};
const cluster::Script unlock_key_script{
    "allow-oom",
#include "parts/locks/unlock_key.lua.inc"
};
const cluster::Script decide_script{
    "allow-oom",
#include "parts/locks/decide.lua.inc"
};

constexpr std::string_view locked = "2 locked ";
/// Of a used ticket whose locks have ended, for those who have just met one of them.
constexpr Millis afterlife{60'000};

bool is_part(const Lock& lock) { return lock.name.starts_with(reserved_prefix); }

std::string stem(cluster::Slot slot, const Ticket& ticket) {
  return std::string{lock_prefix} + "{" + std::string{cluster::tag_for(slot)} + "}:" + ticket.text;
}

io::Task<> unlock_all(cluster::Sender& sender, const Ticket& ticket, const std::vector<Lock>& locks,
                      bool keeps_writes) {
  std::vector<Command> commands;
  commands.reserve(locks.size());
  for (const Lock& lock : locks) commands.push_back(lock.unlock(ticket, keeps_writes).impatient());
  co_await cluster::call_all(sender, std::move(commands));
  co_return {};
}

/// Ends every lock that a used ticket lists, and then the ticket.
io::Task<> finish(cluster::Sender& sender, const Ticket& ticket, const std::string& list) {
  std::vector<Lock> locks;
  std::vector<cluster::Slot> slots;
  const resp::Value names = resp::Value::parse(list);
  if (names.items.empty()) co_await io::fail("ERR a lock has a format that this keyfan does not know");
  for (const resp::Value& name : names.items) {
    locks.push_back({name.text});
    slots.push_back(cluster::slot_of(name.text));
  }
  const ReplicaBarrier barrier{sender};
  co_await unlock_all(sender, ticket, locks, true);
  const bool is_safe = co_await outlast_failovers(sender, barrier, std::move(slots));
  Command expire = Command::on_key("PEXPIRE", ticket.name(), afterlife.count(), "NX");
  if (is_safe) co_await cluster::call(sender, std::move(expire));
  co_return {};
}

io::Task<> try_to_settle(cluster::Sender& sender, Ticket ticket, std::vector<Lock> locks, bool by_force) {
  const ReplicaBarrier barrier{sender};
  const resp::Value state = co_await cluster::call(sender, decision(ticket, by_force));
  if (state.text == "open") co_return {};
  std::vector<cluster::Slot> own(1, ticket.slot());
  const bool is_final = co_await outlast_failovers(sender, barrier, std::move(own));
  if (!is_final) co_await io::fail(unreplicated());
  const bool is_used = state.text != "void";
  co_await unlock_all(sender, ticket, locks, is_used);
  if (is_used) co_await io::attempt(finish(sender, ticket, state.text));
  co_return {};
}

io::Task<> settle_each(cluster::Sender& sender, std::map<std::string, std::vector<Lock>> by_ticket,
                       bool by_force) {
  std::vector<io::Task<>> steps;
  steps.reserve(by_ticket.size());
  for (auto& [text, locks] : by_ticket)
    steps.push_back(settle(sender, Ticket{text}, std::move(locks), by_force));
  co_await io::all(std::move(steps));
  co_return {};
}

}  // namespace

Ticket Ticket::make(cluster::Slot slot, unsigned rank, std::uint64_t random) {
  constexpr unsigned lowest = 1000;  // All ranks have as many digits.
  return {std::to_string(cluster::number_of(slot)) + "-" + std::to_string(lowest + std::min(rank, lowest)) +
          "-" + text_of(Id{random})};
}

std::optional<Ticket> Ticket::in_descriptor(std::string_view descriptor) {
  if (!descriptor.starts_with(locked)) return std::nullopt;
  descriptor.remove_prefix(locked.size());
  return Ticket{std::string{resp::next_word(descriptor)}};
}

cluster::Slot Ticket::slot() const {
  std::string_view rest = text;
  return cluster::slot_numbered(resp::to_number<std::uint16_t>(resp::next_word(rest, '-')).value_or(0));
}

std::string Ticket::name() const { return stem(slot(), *this); }

std::string Ticket::descriptor() const { return std::string{locked} + text; }

bool Ticket::outranks(const Ticket& other) const {
  const auto standing = [](std::string_view ticket) { return ticket.substr(ticket.find('-') + 1); };
  return standing(text) > standing(other.text);
}

std::string Lock::aside(const Ticket& ticket, bool is_copy) const {
  return stem(cluster::slot_of(name), ticket) + (is_copy ? ":new:" : ":old:") + name;
}

std::vector<std::string> Lock::keys(const Ticket& ticket) const {
  if (!is_part(*this)) return {name, aside(ticket, false), aside(ticket, true)};
  std::vector<std::string> all = gate_keys(name);
  all.push_back(never_key(cluster::slot_of(name)));
  all.push_back(undo_key(name));
  return all;
}

Command Lock::unlock(const Ticket& ticket, bool keeps_writes, bool is_quiet) const {
  const cluster::Slot slot = cluster::slot_of(name);
  const int keeps = keeps_writes ? 1 : 0;
  if (is_part(*this))
    return Command::eval(unlock_part_script, slot, 7, keys(ticket), sign_of_change(name), ticket.text, keeps);
  return Command::eval(unlock_key_script, slot, 4, never_key(slot), keys(ticket), ticket.descriptor(),
                       is_quiet ? 2 * keeps : keeps);
}

std::string sign_of_change(std::string_view part) { return std::string{part} + ":changed"; }

std::string list_of(const std::vector<Lock>& locks) {
  resp::Writer list;
  list.array(locks.size());
  for (const Lock& lock : locks) list.bulk(lock.name);
  return list.take();
}

Command decision(const Ticket& ticket, bool by_force) {
  return Command::eval(decide_script, ticket.slot(), 1, ticket.name(), by_force ? 1 : 0);
}

io::Task<bool> outlast_failovers(cluster::Sender& sender, const ReplicaBarrier& barrier,
                                 std::vector<cluster::Slot> slots) {
  if (!barrier.has_replicas()) co_return true;
  const bool replicated = co_await barrier.pass_slots(slots);
  if (replicated) co_return true;
  std::map<std::optional<std::size_t>, cluster::Slot> one_on_each_node;
  for (const cluster::Slot slot : slots) one_on_each_node.emplace(sender.topology().owner(slot), slot);
  std::vector<io::Task<bool>> checks;
  checks.reserve(one_on_each_node.size());
  for (const auto& [node, slot] : one_on_each_node) checks.push_back(barrier.is_unbroken(slot));
  const std::vector<bool> unbroken = co_await io::all(std::move(checks));
  co_return std::ranges::count(unbroken, false) == 0;
}

io::Task<> settle(cluster::Sender& sender, Ticket ticket, std::vector<Lock> locks, bool by_force) {
  const auto settled =
      co_await io::attempt(try_to_settle(sender, std::move(ticket), std::move(locks), by_force));
  // The command that waits for this has not run, whatever became of it.
  if (!settled)
    co_await io::fail(io::not_run("a transaction has its key locked (" + settled.failure.message + ")"));
  co_return {};
}

io::Task<bool> settle_locks(cluster::Sender& sender, Layout layout) {
  const std::vector<std::uint32_t> parts = layout.parts.list();
  std::vector<Command> reads;
  reads.reserve(parts.size());
  for (const std::uint32_t part : parts)
    reads.push_back(Command::on_key("GET", gate_keys(layout, part)[2]).impatient());
  const auto gates = co_await cluster::try_all(sender, std::move(reads));
  std::map<std::string, std::vector<Lock>> by_ticket;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    std::string_view rest = gates[i].is_error() ? std::string_view{} : gates[i].text;
    resp::next_word(rest);
    resp::next_word(rest);
    if (!rest.empty()) by_ticket[std::string{rest}].push_back({layout.name(parts[i])});
  }
  const bool any = !by_ticket.empty();
  co_await settle_each(sender, std::move(by_ticket), false);
  co_return any;
}

io::Task<std::vector<resp::Value>> past_locks(cluster::Sender& sender, const Layout& layout,
                                              std::span<const std::uint32_t> parts,
                                              std::vector<Command> steps, std::size_t window) {
  auto replies = co_await cluster::call_all(sender, steps, window);
  for (Patience patience{sender};;) {
    std::map<std::string, std::vector<Lock>> by_ticket;
    std::vector<std::size_t> places;
    std::vector<Command> again;
    for (std::size_t i = 0; i < replies.size(); ++i) {
      if (replies[i].type != resp::Value::Type::text) continue;
      by_ticket[replies[i].text].push_back({layout.name(parts[i])});
      places.push_back(i);
      again.push_back(steps[i]);
    }
    if (places.empty()) co_return std::move(replies);
    co_await patience.wait();
    co_await settle_each(sender, std::move(by_ticket), true);
    auto later = co_await cluster::call_all(sender, std::move(again), window);
    for (std::size_t i = 0; i < places.size(); ++i) replies[places[i]] = std::move(later[i]);
  }
}

io::Task<> settle_leftover(cluster::Sender& sender, std::string name) {
  std::string_view rest = std::string_view{name}.substr(lock_prefix.size());
  resp::next_word(rest, ':');
  Ticket ticket{std::string{resp::next_word(rest, ':')}};
  std::vector<Lock> locks;
  if (!resp::next_word(rest, ':').empty()) {
    locks.push_back({std::string{rest}});
  } else {
    // Any other ticket goes by itself, and asking about an absent one would void it anew.
    const resp::Value ttl = co_await cluster::call(sender, Command::on_key("PTTL", name));
    if (ttl.integer != -1) co_return {};
  }
  co_return co_await settle(sender, std::move(ticket), std::move(locks), false);
}

}  // namespace keyfan::parts
