// How Locks ends. Replicas have the work before the commit, the commit before any lock ends, and the locks'
// end before the ticket goes.

#include "parts/failures.hpp"
#include "parts/locks/locks.hpp"
#include "resp/framer.hpp"

namespace keyfan::parts {
namespace {

using cluster::Command;

const cluster::Script commit_script{
    "allow-oom",
#include "parts/locks/commit.lua.inc"
};

}  // namespace

std::vector<cluster::Slot> Locks::slots() const {
  std::vector<cluster::Slot> all(1, slot());
  for (const auto& [name, standing] : locks_) all.push_back(cluster::slot_of(name));
  return all;
}

io::Task<> Locks::commit(std::optional<NewExpiry> change) {
  co_await flush();
  if (store_.now() >= first_expiry_) co_await io::start_over();
  if (!change && std::ranges::none_of(locks_, [](const auto& lock) { return lock.second.is_written; })) {
    // What was read is of one moment if every lock has lasted.
    const std::size_t ended = co_await unlock_all(false);
    if (ended < locks_.size()) co_await io::start_over();
    locks_.clear();
    co_return {};
  }
  const bool is_safe = co_await outlast_failovers(store_.sender(), barrier_, slots());
  if (!is_safe) co_await io::fail(unreplicated());
  co_await use_ticket(std::move(change));

  std::vector<cluster::Slot> own(1, slot());
  auto is_final = co_await io::attempt(outlast_failovers(store_.sender(), barrier_, std::move(own)));
  if (!is_final || !*is_final) co_await io::fail(io::unknown_outcome("a primary failed during the commit"));
  co_await unlock_all(true);
  for (std::size_t i = 0; is_unlocked_ && i < after_commit.size(); ++i) after_commit[i]();
  co_return {};
}

io::Task<> Locks::use_ticket(std::optional<NewExpiry> change) {
  std::vector<Lock> written;
  for (const auto& [name, standing] : locks_) {
    if (standing.is_written || (change && written.empty())) written.push_back({name});
  }
  std::vector<std::string> keys(1, ticket_.name());
  if (change) keys.push_back(change->seen->key);
  if (change && is_quiet) keys.push_back(never_key(slot()));
  Command script = Command::eval(commit_script, slot(), keys.size(), keys, list_of(written));
  script.impatient();
  if (change) {
    Descriptor next = *change->seen->descriptor;
    ++next.revision;
    next.expires = change->expiry.at;
    script.add(change->seen->stored, next.text(), change->expiry.text());
  }
  may_count_ = true;
  const resp::Value used = co_await cluster::try_call(store_.sender(), std::move(script));
  if (used.integer == 1) co_return {};
  if (!used.fault().may_have_run()) {
    may_count_ = false;
    if (used.is_error()) co_await io::fail(used.text);
    co_await io::start_over();
  }
  // From here on, whoever meets a lock settles it.
  co_await io::fail(used.text);
  co_return {};
}

io::Task<std::size_t> Locks::unlock_all(bool keeps_writes) {
  std::vector<Command> commands;
  commands.reserve(locks_.size());
  for (const auto& [name, standing] : locks_) {
    commands.push_back(Lock{name}.unlock(ticket_, keeps_writes, is_quiet));
    if (!standing.is_taken) commands.back().impatient();
  }
  const auto replies = co_await cluster::frames(store_.sender(), std::move(commands));
  is_unlocked_ = std::ranges::none_of(replies, resp::is_error);
  co_return static_cast<std::size_t>(std::ranges::count(replies, resp::integer(1)));
}

io::Task<> Locks::release() {
  if (may_count_ || locks_.empty()) co_return {};
  co_await unlock_all(false);
  // Others then need not wait for the ticket to run out.
  Command giving_up = decision(ticket_, true);
  if (!is_unlocked_) co_await cluster::frame(store_.sender(), std::move(giving_up.impatient()));
  co_return {};
}

io::Task<> Locks::tidy() {
  if (!may_count_) co_return {};
  bool is_safe = false;
  if (is_unlocked_) is_safe = co_await outlast_failovers(store_.sender(), barrier_, slots());
  if (is_safe) {
    co_await cluster::frame(store_.sender(), Command::on_key("UNLINK", ticket_.name()));
    co_return {};
  }
  std::vector<Lock> all;
  all.reserve(locks_.size());
  for (const auto& [name, standing] : locks_) all.push_back({name});
  co_return co_await settle(store_.sender(), ticket_, std::move(all), true);
}

}  // namespace keyfan::parts
