#include "parts/mover.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "io/log.hpp"
#include "parts/activity.hpp"
#include "parts/failures.hpp"
#include "parts/fences.hpp"
#include "parts/index.hpp"
#include "parts/kinds.hpp"
#include "parts/lifecycle.hpp"
#include "parts/locks/lock.hpp"
#include "parts/move_number.hpp"
#include "parts/segments.hpp"
#include "parts/ticket.hpp"

namespace keyfan::parts {
namespace {

using cluster::Command;

const cluster::Script move_script{
    "allow-oom",
#include "parts/move.lua.inc"
};

io::Failure overtaken() { return {io::Fault::Kind::overtaken, "ERR the move was overtaken"}; }
constexpr std::size_t parts_a_step = 512;
/// A backlog that is replayed in a few milliseconds.
constexpr std::int64_t short_log = 200;
/// Rounds of replay without gaining on the writers, for each quarter of the timeout that they may be held.
constexpr unsigned fruitless_rounds = 8;
constexpr unsigned most_quarters = 3;
constexpr unsigned most_tries = 16;
/// Between two looks at someone else's move.
constexpr Millis watch_period{20};

/// No move takes a list's segments aside, but they may have TTLs, which an abort takes as it does a part's.
io::Task<> restore_segments(cluster::Sender& sender, Descriptor list, std::vector<Id> ids) {
  constexpr std::array<std::uint32_t, 1> only_part{0};
  std::vector<Command> commands;
  commands.reserve(ids.size());
  for (const Id id : ids) {
    const Descriptor segment{.layout = segments::layout_of(list.layout, id), .move = list.move};
    commands.push_back(std::move(gate_steps(segment, only_part, "restore", "open")[0]));
  }
  co_await cluster::call_all(sender, std::move(commands));
  co_return {};
}

/// The elements that one round of replay found in the logs, and those that it took.
struct Round {
  std::int64_t backlog = 0;
  std::int64_t taken = 0;
};

/// A move, as its owner sees it. Each step fails with `overtaken` once the move is no longer the owner's.
class Move {
 public:
  /// `report`, if any, hears of each stage.
  Move(Store& store, Seen seen, MoveReport* report = nullptr)
      : store_(store), seen_(std::move(seen)), barrier_(store.sender()), report_(report) {}

  /// Tries again while only something else than the parts, such as the expiry or a length, has changed.
  io::Task<bool> begin_despite_changes(Layout target, NodeTime before) {
    const Layout source = seen_->descriptor->layout;
    for (unsigned tries = 0; tries < most_tries; ++tries) {
      const bool begun = co_await begin(target, before);
      if (begun) co_return true;
      seen_ = co_await store_.look(seen_->key);
      if (!seen_->descriptor || seen_->descriptor->layout.id != source.id ||
          seen_->descriptor->layout.parts != source.parts || seen_->descriptor->state != State::stable ||
          seen_->expired()) {
        break;
      }
    }
    co_return false;
  }

  io::Task<bool> begin(std::optional<Layout> target, std::optional<NodeTime> before) {
    Descriptor next = *seen_->descriptor;
    if (next.state != State::stable) co_return false;
    next.state = State::moving;
    next.move = next_move(*seen_);
    next.deadline = store_.node_now(*seen_) + owner_time;
    next.target = std::move(target);
    mine_ = next;
    Seen marked = co_await store_.swap(seen_, std::move(next), Expiry::keep(), before);
    if (!marked || !marked->descriptor) co_return false;
    seen_ = std::move(marked);
    co_return true;
  }

  /// Ends with writes held, and every one of them in the cargo.
  io::Task<> load(Cargo& cargo) {
    enter("copying");
    const std::vector<std::uint32_t> filled = co_await divert("logging");
    for (const std::uint32_t part : filled) {
      std::uint64_t cursor = 0;
      do {
        co_await keep_alive();
        cursor = co_await cargo.copy(source(part), cursor);
      } while (cursor != 0);
    }
    // The last wait is short if the bulk has arrived by then.
    co_await replicate(mine_.target);
    enter("replaying");
    co_await gain_on_writers(cargo);
    enter("holding");
    for (std::vector<std::uint32_t> parts = mine_.layout.parts.list(); !parts.empty();)
      co_await replay(cargo, parts, "held");
    co_return {};
  }

  io::Task<> carry(Cargo& cargo, bool to_plain) {
    to_plain_ = to_plain;
    co_await load(cargo);
    const Layout target = co_await cargo.seal(*mine_.target);
    if (to_plain) co_return co_await commit_plain();
    co_await replicate(target);
    const auto commit = [&](Descriptor& next) {
      mine_.layout.parts = next.layout.parts;  // A string may have gained some, which are retired too.
      next = {.layout = target, .generation = next.generation + 1, .expires = next.expires};
    };
    co_return co_await change(commit);
  }

  /// True if the key was empty, and is dying now.
  io::Task<bool> hold_and_recount() {
    const std::vector<std::uint32_t> filled = co_await divert("held");
    if (!filled.empty()) co_return false;
    const auto commit = [](Descriptor& next) { next.state = State::dying; };
    co_await change(commit);
    co_return true;
  }

  io::Task<bool> hold_and_end(const std::function<io::Task<bool>(Seen)>& end, Cargo* cargo) {
    if (cargo != nullptr) {
      co_await load(*cargo);
    } else {
      co_await divert("held");
    }
    co_return co_await end(seen_);
  }

  /// After the commit. Without the replicas' word, the janitor does it later; the gates stay held till then.
  io::Task<> retire_source(bool to_plain) {
    const bool replicated = co_await barrier_.pass(cluster::slot_of(seen_->key));
    if (!replicated) co_return {};
    co_await retire(store_, mine_.layout, seen_->key, true);
    // No proxy ever had a lease on it, so it needs no fence.
    if (to_plain) co_await index::mark_fenced(store_.sender(), *mine_.target, seen_->key);
    co_return {};
  }

  io::Task<> abort() {
    for (Patience patience{store_.sender()};;) {
      seen_ = co_await store_.look(seen_->key);
      if (!is_mine()) co_return {};
      co_await patience.wait();
      co_await abort_move(store_, seen_);
    }
  }

  [[nodiscard]] const Seen& seen() const { return seen_; }

 private:
  void enter(std::string_view stage) {
    if (report_ != nullptr) report_->enter(stage);
  }

  [[nodiscard]] bool is_mine() const {
    const auto& descriptor = seen_->descriptor;
    return descriptor && descriptor->state == State::moving && descriptor->layout.id == mine_.layout.id &&
           descriptor->move == mine_.move;
  }

  [[nodiscard]] Source source(std::uint32_t part) const {
    return {part, mine_.layout.slot(part), gate_keys(mine_.layout, part)[1]};
  }

  [[nodiscard]] bool is_alive() const { return is_mine() && seen_->now < seen_->descriptor->deadline; }

  /// The source's parts are fences by now, so every lease on them has ended. It waits for no replica, since
  /// the target lies beside the descriptor: a failover that takes some of it takes the later deadline too.
  io::Task<> commit_plain() {
    const NodeTime last_deadline =
        std::max(seen_->descriptor->deadline + Millis{1}, store_.node_now(*seen_) + owner_time);
    const auto renew = [&](Descriptor& next) { next.deadline = last_deadline; };
    co_await change(renew);
    const bool is_whole = co_await barrier_.is_unbroken(cluster::slot_of(seen_->key));
    const bool is_held = co_await are_held(store_.sender(), mine_.layout, mine_.move);
    if (!is_whole || !is_held) co_await io::fail(unreplicated());
    while (is_alive() && seen_->descriptor->deadline == last_deadline) {
      mine_.layout.parts = seen_->descriptor->layout.parts;
      const bool committed = co_await give_name_to_target(store_, seen_);
      if (committed) co_return {};
      seen_ = co_await store_.look(seen_->key);
    }
    co_await io::fail(overtaken());
    co_return {};
  }

  /// Changes the descriptor, again if something else, such as EXPIRE, changed it first. Never after the
  /// deadline: an owner that stalled may be acting on a rule that has changed since.
  io::Task<> change(std::function<void(Descriptor&)> edit) {
    while (is_alive()) {
      Descriptor next = *seen_->descriptor;
      const std::optional<NodeTime> before = next.deadline;
      edit(next);
      Seen changed = co_await store_.swap(seen_, std::move(next), Expiry::keep(), before);
      if (changed) {
        seen_ = std::move(changed);
        co_return {};
      }
      seen_ = co_await store_.look(seen_->key);
    }
    co_await io::fail(overtaken());
    co_return {};
  }

  io::Task<> keep_alive() {
    const NodeTime now = store_.node_now(*seen_);
    if (is_mine() && seen_->descriptor->deadline - now > owner_time * 2 / 3) co_return {};
    const auto renew = [&](Descriptor& next) { next.deadline = now + owner_time; };
    co_return co_await change(renew);
  }

  io::Task<> replicate(std::optional<Layout> target) {
    if (!target || to_plain_) co_return {};
    const bool replicated = co_await barrier_.pass_slots(index::slots_behind(*target));
    if (!replicated) co_await io::fail(unreplicated());
    co_return {};
  }

  io::Task<std::vector<resp::Value>> step(std::span<const std::uint32_t> parts, std::string_view name,
                                          std::string_view gate) {
    co_await keep_alive();
    auto replies =
        co_await past_locks(store_.sender(), mine_.layout, parts, gate_steps(mine_, parts, name, gate));
    if (std::ranges::any_of(replies, &resp::Value::is_null)) co_await io::fail(overtaken());
    co_return std::move(replies);
  }

  /// Gives the parts that have data.
  io::Task<std::vector<std::uint32_t>> divert(std::string_view gate) {
    const std::vector<std::uint32_t> parts = mine_.layout.parts.list();
    std::vector<std::uint32_t> filled;
    for (std::size_t first = 0; first < parts.size(); first += parts_a_step) {
      const auto some = std::span{parts}.subspan(first, std::min(parts_a_step, parts.size() - first));
      const auto replies = co_await step(some, "divert", gate);
      for (std::size_t i = 0; i < some.size(); ++i) {
        if (replies[i].integer == 1) filled.push_back(some[i]);
      }
    }
    co_return std::move(filled);
  }

  /// Replays until the log is short, or has stopped shrinking and the rest fits in a hold that commands
  /// outlast. Writers that keep it longer than that delay the move, rather than fail.
  io::Task<> gain_on_writers(Cargo& cargo) {
    std::int64_t least = std::numeric_limits<std::int64_t>::max();
    for (unsigned fruitless = 0;;) {
      std::vector<std::uint32_t> parts = mine_.layout.parts.list();
      const io::Instant start = store_.now();
      const Round round = co_await replay(cargo, parts, "logging");
      if (round.backlog <= short_log) co_return {};
      fruitless = round.backlog < least ? 0 : fruitless + 1;
      least = std::min(least, round.backlog);
      const unsigned quarters = std::min(fruitless / fruitless_rounds, most_quarters);
      if (quarters == 0) continue;
      // No hold is shorter than one round, so a log that one round empties is as short as it need be.
      if (parts.empty()) co_return {};
      const io::Duration hold = (store_.now() - start) / round.taken * round.backlog;
      if (hold <= store_.sender().timeout() / 4 * quarters) co_return {};
    }
  }

  /// Replays a batch from each part's log, and leaves in `parts` those with more.
  io::Task<Round> replay(Cargo& cargo, std::vector<std::uint32_t>& parts, std::string_view gate) {
    Round round;
    std::vector<std::uint32_t> unfinished;
    for (std::size_t first = 0; first < parts.size(); first += parts_a_step) {
      const auto some = std::span{parts}.subspan(first, std::min(parts_a_step, parts.size() - first));
      const auto replies = co_await step(some, "drain", gate);
      std::vector<io::Task<>> replays;
      for (std::size_t i = 0; i < some.size(); ++i) {
        std::vector<std::string> elements;
        for (const resp::Value& element : replies[i][1].items) elements.push_back(element.text);
        round.backlog += replies[i][0].integer;
        round.taken += std::ssize(elements);
        if (replies[i][0].integer > std::ssize(elements)) unfinished.push_back(some[i]);
        if (!elements.empty()) replays.push_back(cargo.replay(source(some[i]), std::move(elements)));
      }
      co_await io::all(std::move(replays), 16);
    }
    parts = std::move(unfinished);
    co_return round;
  }

  Store& store_;
  Seen seen_;
  Descriptor mine_;
  ReplicaBarrier barrier_;
  MoveReport* report_;
  bool to_plain_ = false;
};

/// Aborts after a step that failed. Being overtaken is no failure, nor is a fence in the target, which shows
/// it.
io::Task<bool> give_up(Move& move, io::Failure failure) {
  co_await io::attempt(move.abort());
  if (failure.kind != io::Fault::Kind::overtaken && !failure.is_wrong_type()) co_await io::fail(failure);
  co_return false;
}

io::Task<bool> move_into(Store& store, Seen seen, Layout target, Cargo& cargo, bool to_plain) {
  MoveReport report{seen->key, target};
  Move move{store, seen, &report};
  if (!to_plain) {
    // No copy is worth making that could not be committed.
    const ReplicaBarrier barrier{store.sender()};
    const bool keeping_up = co_await barrier.pass_slots(index::slots_behind(target));
    if (!keeping_up) co_await io::fail(unreplicated());
  }
  const NodeTime deadline = store.node_now(*seen) + owner_time;
  co_await index::enter(store.sender(), target, seen->key, deadline);
  const bool begun = co_await move.begin_despite_changes(target, deadline);
  if (!begun) {
    // No part was written, so none needs a fence.
    co_await index::mark_fenced(store.sender(), target, seen->key);
    co_return false;
  }
  const auto carried = co_await io::attempt(move.carry(cargo, to_plain));
  if (!carried) co_return co_await give_up(move, carried.failure);
  report.enter("retiring");
  report.done();
  co_await io::attempt(move.retire_source(to_plain));
  co_return true;
}

}  // namespace

std::vector<Command> gate_steps(const Descriptor& descriptor, std::span<const std::uint32_t> parts,
                                std::string_view step, std::string_view gate) {
  const Layout& layout = descriptor.layout;
  std::vector<Command> commands;
  for (const std::uint32_t part : parts) {
    commands.push_back(Command::eval(move_script, layout.slot(part), 5, gate_keys(layout, part),
                                     never_key(layout.slot(part)), step, descriptor.move,
                                     name_of(kind_of_parts(layout.kind)), gate));
  }
  return commands;
}

io::Task<bool> move(Store& store, Seen seen, Layout target, Cargo& cargo) {
  return move_into(store, std::move(seen), std::move(target), cargo, false);
}

Layout plain_target(Store& store, const Sighting& seen) {
  Layout target = store.new_layout(seen.key, seen.descriptor->layout.kind, seen.descriptor->layout.rule);
  target.parts = PartSet::first(1);
  return target;
}

io::Task<bool> move_to_plain(Store& store, Seen seen, Layout target, Cargo& cargo) {
  return move_into(store, std::move(seen), std::move(target), cargo, true);
}

io::Task<Seen> open_at_rest(Store& store, std::string key) {
  for (;;) {
    Seen seen = co_await store.open(key);
    if (!seen->descriptor || seen->descriptor->state == State::stable) co_return seen;
    co_await io::sleep(store.sender().clock(), watch_period);
  }
}

io::Task<bool> are_held(cluster::Sender& sender, Layout layout, std::uint64_t move) {
  std::vector<Command> reads;
  for (const std::uint32_t part : layout.parts.list())
    reads.push_back(Command::on_key("GET", gate_keys(layout, part)[2]));
  const std::vector<resp::Value> gates = co_await cluster::try_all(sender, std::move(reads));
  const std::string held = std::to_string(move) + " held";
  co_return std::ranges::all_of(gates,
                                [&held](const resp::Value& gate) { return gate.text.starts_with(held); });
}

io::Task<bool> end_if_empty(Store& store, Seen seen) {
  Move move{store, std::move(seen)};
  const bool begun = co_await move.begin(std::nullopt, std::nullopt);
  if (!begun) co_return false;
  auto empty = co_await io::attempt(move.hold_and_recount());
  if (!empty) co_return co_await give_up(move, empty.failure);
  if (!*empty) {
    co_await move.abort();
  } else if (move.seen()->descriptor) {
    co_await finish_dying(store, move.seen());
  }
  co_return true;
}

io::Task<bool> end_while_held(Store& store, Seen seen, std::function<io::Task<bool>(Seen)> end,
                              Cargo* cargo) {
  Move move{store, std::move(seen)};
  const bool begun = co_await move.begin(std::nullopt, std::nullopt);
  if (!begun) co_return false;
  auto ended = co_await io::attempt(move.hold_and_end(end, cargo));
  if (!ended) co_return co_await give_up(move, ended.failure);
  if (!*ended) co_await move.abort();
  co_return *ended;
}

io::Task<> abort_move(Store& store, Seen seen) {
  if (!seen->descriptor->ticket.empty()) {
    const bool used =
        co_await ticket::settle(store.sender(), seen->descriptor->ticket, cluster::slot_of(seen->key));
    if (used) {
      co_await remove(store, seen);
      co_return {};
    }
  }
  if (seen->descriptor->state != State::aborting) {
    Descriptor aborting = *seen->descriptor;
    if (aborting.state == State::stable) aborting.move = next_move(*seen);
    aborting.state = State::aborting;
    seen = co_await store.swap(seen, std::move(aborting));
    if (!seen || !seen->descriptor) co_return {};
  }
  // A failover must not bring back a move that could still commit. As for a dying key, lag is passed over.
  const ReplicaBarrier barrier{store.sender()};
  co_await barrier.pass(cluster::slot_of(seen->key));
  Descriptor next = *seen->descriptor;
  const std::vector<std::uint32_t> parts = next.layout.parts.list();
  const auto replies = co_await cluster::call_all(store.sender(), gate_steps(next, parts, "restore", "open"));
  if (next.layout.kind == Kind::list && may_have_ttls(next)) {
    const segments::Visit restore = [&](std::vector<Id> ids) {
      return restore_segments(store.sender(), next, std::move(ids));
    };
    co_await segments::for_each(store.sender(), next.layout, restore);
  }

  const std::optional<Layout> target = std::exchange(next.target, std::nullopt);
  next.state = State::stable;
  const Seen stable = co_await store.swap(seen, std::move(next));
  if (!stable) co_return {};
  if (target) co_await io::attempt(retire(store, *target, seen->key, false, false));
  const auto is_retired = [](const resp::Value& reply) { return !reply.is_null() && reply.integer == 0; };
  if (std::ranges::any_of(replies, is_retired)) {
    io::log_warning("key " + io::quoted(seen->key) +
                    " was being deleted when a node failed; deleting the rest");
    co_await remove(store, stable);
  }
  co_return {};
}

}  // namespace keyfan::parts
