#include "parts/janitor.hpp"

#include <algorithm>
#include <optional>
#include <vector>

#include "cluster/info.hpp"
#include "cluster/topology.hpp"
#include "io/log.hpp"
#include "parts/activity.hpp"
#include "parts/fences.hpp"
#include "parts/mover.hpp"
#include "parts/segments.hpp"
#include "parts/turn.hpp"

namespace keyfan::parts {
namespace {

using namespace std::chrono_literals;
using cluster::Command;

constexpr Millis pass_period = 10s;
/// Shorter than any wait between two passes of one janitor, so that the next finds the turn free and the
/// entries due.
constexpr Millis pass_turn = 8s;
constexpr Millis eviction_period = 1s;
constexpr Millis scan_check_period = 1min;
constexpr Millis scan_turn = 10min;
constexpr Millis log_period = 1min;

constexpr std::size_t batch_size = 32;
constexpr std::size_t entries_at_once = 8;
constexpr std::size_t shards_at_once = 4;
/// Between passes while values expire.
constexpr Millis eager_period = 1s;
/// Between two looks at one entry, for each entry that there is: 30 looks a second in the whole cluster.
constexpr Millis rest_per_entry = 33ms;
/// A look at a key that lives on is mostly a glance. It is always thorough in a shard this small.
constexpr std::uint64_t few_entries = 2;
constexpr std::uint64_t looks_per_thorough = 20;
/// Within a pass, after each entry of a key that lives on. Garbage must go as fast as it comes.
constexpr Millis pause_per_entry = 1ms;

Millis rest_for(std::uint64_t shard_size) {
  return std::max<Millis>(pass_turn, rest_per_entry * shard_size * index::shard_count);
}

/// Whether a few native commands show the entry's key stable, naming it, and alive for as long as `rest`.
io::Task<bool> glance(cluster::Sender& sender, index::Entry entry, Millis rest) {
  if (entry.phase != index::Phase::live) co_return false;
  std::vector<Command> reads;
  reads.push_back(Command::on_key("XREVRANGE", entry.key, "+", "-", "COUNT", 1));
  reads.push_back(Command::on_key("PTTL", entry.key));
  const std::vector<resp::Value> replies = co_await cluster::try_all(sender, std::move(reads));
  const std::optional<Descriptor> descriptor = Descriptor::parse(replies[0][0][1][1].text);
  const bool lasts = replies[1].integer == -1 || replies[1].integer > rest.count();
  // One part is what a split that was cut short leaves.
  if (!descriptor || descriptor->state != State::stable || !lasts || descriptor->layout.parts.size() == 1)
    co_return false;
  if (descriptor->layout.id == entry.layout.id) co_return true;
  if (descriptor->layout.kind != Kind::list) co_return false;
  co_return co_await segments::names(sender, descriptor->layout, entry.layout.id);
}

}  // namespace

io::Task<> Janitor::pass(Millis early) {
  std::vector<io::Task<>> shards;
  shards.reserve(index::shard_count);
  for (std::uint32_t shard = 0; shard < index::shard_count; ++shard) shards.push_back(sweep(shard, early));
  unknown_entry_.clear();
  ++activity.janitor_passes;
  co_await io::all(std::move(shards), shards_at_once);
  if (!unknown_entry_.empty()) {
    co_await io::fail("ERR the index has entry " + io::quoted(unknown_entry_) +
                      " in a format that this keyfan does not know, so its parts stay: upgrade keyfan");
  }
  co_return {};
}

io::Task<> Janitor::sweep(std::uint32_t shard, Millis early) {
  std::optional<io::Failure> failure;
  for (std::uint64_t taken = 0, size = 0;;) {
    // From before the keys are read, so that it notices a failover that may have undone what they showed.
    const ReplicaBarrier barrier{store_.sender()};
    const index::Due due = co_await index::take_due(store_.sender(), shard, batch_size, early);
    rest_ = rest_for(due.shard_size);
    if (due.taken == 0) break;
    if (!due.unknown.empty()) unknown_entry_ = due.unknown;
    if (taken == 0) size = due.shard_size;  // Entries may fall due again as fast as they are looked at.
    auto settled = co_await io::attempt(settle(due, barrier));
    if (!settled && !failure) failure = settled.failure;
    const std::size_t resting = settled ? *settled : due.taken;
    co_await io::sleep(store_.sender().clock(), pause_per_entry * resting * shards_at_once);
    taken += due.taken;
    if (due.taken < batch_size || taken >= size) break;
  }
  if (failure) co_await io::fail(failure->message);
  co_return {};
}

io::Task<std::size_t> Janitor::settle(index::Due due, ReplicaBarrier barrier) {
  const Millis rest = rest_for(due.shard_size);
  std::size_t staying = co_await pass_over_sound(due, rest);
  std::vector<io::Task<Verdict>> checks;
  checks.reserve(due.entries.size());
  for (const index::Entry& entry : due.entries) checks.push_back(check(entry, due.now, rest));
  auto verdicts = co_await io::attempt_all(std::move(checks), entries_at_once);
  activity.entries_checked += verdicts.size();

  std::string failure;
  std::vector<io::Task<>> retirements;
  std::size_t most_parts = 1;
  for (std::size_t i = 0; i < verdicts.size(); ++i) {
    const index::Entry& entry = due.entries[i];
    if (!verdicts[i]) {
      failure = verdicts[i].failure.message + " (key " + io::quoted(entry.key) + ")";
    } else if (*verdicts[i] == Verdict::garbage) {
      retirements.push_back(retire_unused(entry, barrier));
      most_parts = std::max<std::size_t>(most_parts, entry.layout.parts.size());
    } else if (*verdicts[i] == Verdict::stays) {
      ++staying;
    }
  }
  co_await io::all(std::move(retirements), std::max<std::size_t>(1, 2 * batch_size / most_parts));
  if (!failure.empty()) co_await io::fail(failure);
  co_return staying;
}

io::Task<std::size_t> Janitor::pass_over_sound(index::Due& due, Millis rest) {
  if (due.shard_size <= few_entries || is_policy_new_ || store_.now() < hurries_until_ + pass_period)
    co_return 0;
  std::vector<io::Task<bool>> glances;
  glances.reserve(due.entries.size());
  for (const index::Entry& entry : due.entries)
    glances.push_back(store_.random() % looks_per_thorough == 0 ? io::ready(false)
                                                                : glance(store_.sender(), entry, rest));
  const auto found = co_await io::attempt_all(std::move(glances), entries_at_once);
  std::vector<Id> sound;
  std::vector<index::Entry> others;
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (found[i].value.value_or(false)) {
      sound.push_back(due.entries[i].layout.id);
    } else {
      others.push_back(std::move(due.entries[i]));
    }
  }
  due.entries = std::move(others);
  activity.entries_checked += sound.size();
  if (!sound.empty()) co_await index::schedule(store_.sender(), sound, rest);
  co_return sound.size();
}

io::Task<> Janitor::retire_unused(index::Entry entry, ReplicaBarrier barrier) {
  // A failover must bring back neither a key that names the id, nor an entry that its owner could renew.
  std::vector<cluster::Slot> slots{cluster::slot_of(entry.key), index::slot_of(entry.layout.id)};
  const bool replicated = co_await barrier.pass_slots(std::move(slots));
  if (!replicated) co_await io::fail("TRYAGAIN unused parts stay until the replicas have caught up");
  co_await retire(store_, entry.layout, entry.key, true);
  ++activity.layouts_retired;
  co_return {};
}

/// Does what is due for one entry, short of retiring it.
io::Task<Janitor::Verdict> Janitor::check(index::Entry entry, NodeTime shard_time, Millis rest) {
  cluster::Sender& sender = store_.sender();
  const Id id = entry.layout.id;
  const std::span<const Id> own{&id, 1};
  if (entry.phase == index::Phase::fenced && shard_time < entry.deadline) co_return Verdict::stays;

  const Seen seen = co_await store_.open(entry.key);
  bool named = seen->descriptor && seen->descriptor->names(id);
  if (named && seen->descriptor->state == State::stable) {
    // Fenced, it is a key that a failover has brought back after its deletion.
    io::Task<> upkeep = entry.phase == index::Phase::fenced ? abort_move(store_, seen) : tidy_(seen);
    co_await std::move(upkeep);
  }
  // After the look: if that was past the deadline, a segment that the directory lacks now will never enter
  // it.
  if (!named && seen->descriptor && seen->descriptor->layout.kind == Kind::list)
    named = co_await segments::names(sender, seen->descriptor->layout, id);
  if (named) {
    if (seen->expires) rest = std::min(rest, *seen->expires - seen->now);
    co_await index::schedule(sender, own, rest);
    co_return Verdict::stays;
  }
  if (entry.phase == index::Phase::fenced) {
    co_await clear_fences(std::move(entry));
    co_return Verdict::gone;
  }
  if (entry.phase == index::Phase::condemned) co_return Verdict::garbage;
  if (seen->now <= entry.deadline) {
    co_await index::schedule(sender, own, std::min(owner_time, entry.deadline - seen->now));
    co_return Verdict::stays;
  }
  const bool condemned = co_await index::condemn(sender, id, entry.deadline);
  co_return condemned ? Verdict::garbage : Verdict::stays;
}

io::Task<> Janitor::clear_fences(index::Entry entry) {
  std::vector<Command> unlinks;
  for (const std::uint32_t part : entry.layout.parts.list()) {
    // An overwrite may have set the part aside, unknown to whoever fenced it.
    for (const std::string& name : gate_keys(entry.layout, part))
      unlinks.emplace_back(entry.layout.slot(part), "UNLINK", name);
    unlinks.emplace_back(entry.layout.slot(part), "UNLINK", undo_key(gate_keys(entry.layout, part).front()));
    if (unlinks.size() >= cluster::default_window) {
      co_await cluster::call_all(store_.sender(), std::exchange(unlinks, {}));
    }
  }
  co_await cluster::call_all(store_.sender(), std::move(unlinks));
  co_await index::drop(store_.sender(), entry.layout.id, entry.deadline);
  co_return {};
}

io::Task<> Janitor::run(std::function<bool()> enabled) {
  enabled_ = std::move(enabled);
  std::vector<io::Task<>> loops;
  loops.push_back(keep_passing());
  loops.push_back(keep_up_with_expiries());
  loops.push_back(watch_evictions());
  loops.push_back(keep_scanning());
  co_await io::all(std::move(loops));
  co_return {};
}

io::Task<> Janitor::keep_passing() {
  for (;;) {
    co_await io::sleep(store_.sender().clock(), about(pass_period));
    if (!enabled_()) continue;
    if (scanning_)
      co_await take_turn(store_.sender(), "scan", scan_turn, true);  // That of a large cluster takes hours.
    const bool my_turn = co_await take_turn(store_.sender(), "pass", pass_turn);
    if (my_turn) co_await logging_failure(pass());
  }
}

/// It takes no turn: each proxy that writes such values helps to free them.
io::Task<> Janitor::keep_up_with_expiries() {
  for (io::Instant last_pass = store_.now();;) {
    co_await io::sleep(store_.sender().clock(), about(eager_period));
    if (activity.garbage_until.load() < last_pass - eager_period || !enabled_()) continue;
    last_pass = store_.now();
    co_await logging_failure(pass());
  }
}

io::Task<> Janitor::keep_scanning() {
  for (;;) {
    co_await io::sleep(store_.sender().clock(), about(scan_check_period));
    if (!enabled_()) continue;
    // Only this janitor knows what its first look found, so the second is part of the same turn.
    scanning_ = co_await take_turn(store_.sender(), "scan", scan_turn, strays_.has_suspects());
    if (scanning_) co_await logging_failure(scan());
    scanning_ = false;
  }
}

/// An evicted descriptor frees next to nothing until its parts follow, and meanwhile Redis evicts other keys.
io::Task<> Janitor::watch_evictions() {
  for (;;) {
    const Millis period = may_evict_ ? eviction_period : 3 * eviction_period;
    co_await io::sleep(store_.sender().clock(), period);
    if (!enabled_()) continue;
    const bool is_pressing = co_await look_at_memory();
    if (!is_pressing) continue;
    const bool my_turn = co_await take_turn(store_.sender(), "evictions", eviction_period / 2);
    if (my_turn) co_await logging_failure(pass(std::max(pass_period, rest_ * 7 / 8)));
  }
}

io::Task<bool> Janitor::look_at_memory() {
  const std::vector<cluster::Primary> primaries = store_.sender().topology().primaries();
  std::vector<Command> questions;
  questions.reserve(primaries.size());
  for (const cluster::Primary& primary : primaries) {
    questions.push_back(Command::on_node(primary.address, "INFO", "stats", "memory").impatient());
  }
  const auto answers = co_await cluster::try_all(store_.sender(), std::move(questions));

  bool has_evicted = false;
  may_evict_ = false;
  auto before = std::exchange(memories_, {});
  for (std::size_t i = 0; i < answers.size(); ++i) {
    const std::string address = primaries[i].address.text();
    const Memory earlier = memories_[address] = before[address];
    if (answers[i].is_error()) continue;
    const Memory& memory =
        memories_[address] = {std::string{cluster::info_field(answers[i].text, "evicted_keys")},
                              std::string{cluster::info_field(answers[i].text, "maxmemory_policy")}};
    has_evicted |= memory.evicted != "0" && memory.evicted != earlier.evicted;
    const bool evicts = memory.policy != "noeviction";
    may_evict_ |= evicts;
    // Each key must now be made whole, or offer its parts.
    is_policy_new_ |= evicts && memory.policy != earlier.policy &&
                      (!earlier.policy.empty() || memory.policy.starts_with("allkeys"));
  }
  if (is_policy_new_ && rest_ > Millis{}) {
    is_policy_new_ = false;
    hurries_until_ = store_.now() + std::max(pass_period, rest_ / 4);
  }
  if (has_evicted) hurries_until_ = std::max(hurries_until_, store_.now() + eviction_period / 2);
  co_return is_policy_new_ || store_.now() < hurries_until_;
}

io::Task<> Janitor::logging_failure(io::Task<> work) {
  auto outcome = co_await io::attempt(std::move(work));
  if (!outcome) ++activity.janitor_failures;
  if (!outcome && store_.now() >= quiet_until_) {
    quiet_until_ = store_.now() + log_period;
    io::log_warning("the janitor will try again later: " + outcome.failure.message);
  }
  co_return {};
}

/// Within a tenth of `period`.
Millis Janitor::about(Millis period) {
  return period * static_cast<std::int64_t>(900 + store_.random() % 200) / 1000;
}

}  // namespace keyfan::parts
