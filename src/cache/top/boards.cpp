#include "cache/top/boards.hpp"
#include <mutex>

namespace keyfan::cache::top {
namespace {

/// Read under a shard's lock, it orders what the threads do there.
io::Instant time_now() { return std::chrono::steady_clock::now(); }

}  // namespace

bool Boards::Stamp::enter(Origin next, io::Instant now) {
  // One client's writes to a member run in the order in which it sent them.
  const bool is_latest =
      next.sent > ended || (origin && origin->client == next.client && origin->sent <= next.sent);
  origin = is_latest ? std::optional{next} : std::nullopt;
  ended = now;
  return is_latest;
}

void Boards::catch_up(Board& board, io::Instant now) const {
  const std::uint32_t count = changes_.count(board.place);
  if (std::exchange(board.count, count) != count) {
    for (View& view : board.views) view.expire(board.checked);
  }
  board.checked = now;
}

Boards::Table::iterator Boards::drop(Shard& shard, Table::iterator board) {
  shard.bytes -= board->second.bytes;
  return shard.boards.erase(board);
}

void Boards::weigh(Shard& shard, Table::iterator board) const {
  Board& it = board->second;
  const std::size_t bytes = sizeof(Board) + board->first.size() + it.views[0].bytes() + it.views[1].bytes();
  const std::size_t before = std::exchange(it.bytes, bytes);
  shard.bytes = shard.bytes - before + bytes;
  if (bytes > before && shard.bytes > shard_memory_ && !it.is_looking()) drop(shard, board);
}

std::optional<Boards::Outcome> Boards::glance(const Read& read) {
  Shard& shard = shard_of(read.key);
  const std::shared_lock lock{shard.mutex};
  const auto found = shard.boards.find(read.key);
  if (found == shard.boards.end()) return std::nullopt;
  const Board& board = found->second;
  if (!board.is_for(read.settings) || board.count != changes_.count(board.place) ||
      read.arrived - board.last_read > idle_time / 10)
    return std::nullopt;
  Outcome outcome;
  const View& view = board.views[static_cast<std::size_t>(read.query.end)];
  outcome.verdict = view.read(read.query, read.arrived, read.protocol, outcome.reply);
  return View::needs_look(outcome.verdict) ? std::nullopt : std::optional{std::move(outcome)};
}

Boards::Outcome Boards::read(const Read& read, std::function<void()> wake) {
  if (std::optional<Outcome> outcome = glance(read)) return std::move(*outcome);
  Shard& shard = shard_of(read.key);
  const std::scoped_lock lock{shard.mutex};
  auto found = shard.boards.find(read.key);
  if (found == shard.boards.end()) {
    // The rest is room for the views that are there to grow.
    if (shard.bytes + read.key.size() > shard_memory_ / 4 * 3) return {};
    if (!wake) return {.verdict = View::Verdict::needs_rebuild};
    found = shard.boards.try_emplace(std::string{read.key}, read.key, read.settings).first;
  }
  Board& board = found->second;
  if (!board.is_for(read.settings)) {
    if (!board.is_looking()) drop(shard, found);
    return {};
  }
  const io::Instant now = time_now();
  catch_up(board, now);
  board.last_read = now;

  const auto end = static_cast<std::size_t>(read.query.end);
  View& view = board.views[end];
  Outcome outcome;
  outcome.verdict = view.read(read.query, read.arrived, read.protocol, outcome.reply);
  if (!wake || !View::needs_look(outcome.verdict)) return outcome;
  if (view.is_looking()) {
    board.waiting[end].push_back(std::move(wake));
  } else {
    outcome.look = view.begin_look(outcome.verdict, now);
    weigh(shard, found);
  }
  return outcome;
}

void Boards::end_look(const Read& read, std::string_view reply, std::string_view ttl) {
  std::vector<std::function<void()>> waiting;
  {
    Shard& shard = shard_of(read.key);
    const std::scoped_lock lock{shard.mutex};
    const auto found = shard.boards.find(read.key);  // No board is dropped during a look.
    const auto end = static_cast<std::size_t>(read.query.end);
    found->second.views[end].end_look(reply, ttl, time_now());
    waiting.swap(found->second.waiting[end]);
    weigh(shard, found);
  }
  for (const auto& wake : waiting) wake();
}

void Boards::follow(std::string_view key, const Effect& effect, Origin origin) {
  Shard& shard = shard_of(key);
  const std::scoped_lock lock{shard.mutex};
  changes_.note(key);
  const auto found = shard.boards.find(key);
  if (found == shard.boards.end()) return;
  Board& board = found->second;
  ++board.count;

  const io::Instant now = time_now();
  for (const Change& change : effect.changes) {
    const std::size_t hash = std::hash<std::string>{}(change.member) + board.place.stripe;
    const bool is_latest = shard.stamps[hash % shard.stamps.size()].enter(origin, now);
    for (View& view : board.views) view.change(change, is_latest, origin.sent, now);
  }
  if (effect.ttl) {
    for (View& view : board.views) view.expire(std::max(now, origin.sent + *effect.ttl));
  }
  weigh(shard, found);
}

void Boards::sweep(io::Instant now) {
  for (Shard& shard : shards_) {
    const std::scoped_lock lock{shard.mutex};
    for (auto at = shard.boards.begin(); at != shard.boards.end();) {
      const bool is_idle = now - at->second.last_read > idle_time && !at->second.is_looking();
      at = is_idle ? drop(shard, at) : std::next(at);
    }
  }
}

}  // namespace keyfan::cache::top
