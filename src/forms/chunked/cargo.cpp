#include "forms/chunked/cargo.hpp"

#include <algorithm>

#include "forms/chunked/growth.hpp"
#include "parts/index.hpp"
#include "parts/locks/lock.hpp"

namespace keyfan::chunked {
namespace {

using cluster::Command;

/// The first copies the string, and each other what it has gained meanwhile.
constexpr unsigned most_rounds = 3;

io::Fail lost_target() { return io::fail(io::not_run("Redis lost some of the string's new form")); }

}  // namespace

StringCargo::StringCargo(Engine& engine, const parts::Sighting& source, parts::Layout target,
                         std::uint64_t span)
    : engine_(engine),
      key_(source.key),
      target_(std::move(target)),
      shape_{.raw = span == 0, .span = span},
      diverted_(source.descriptor->layout.parts) {}

io::Task<std::uint64_t> StringCargo::copy(parts::Source /*source*/, std::uint64_t /*cursor*/) {
  if (pending_.empty()) {
    if (rounds_ == most_rounds) co_return 0;
    ++rounds_;
    parts::Seen seen = co_await look();
    co_await catch_up(std::move(seen), "logging");
  }
  co_await copy_batch();
  co_return 1;
}

io::Task<> StringCargo::replay(parts::Source source, std::vector<std::string> elements) {
  if (!known_.seen) co_return {};
  refresh();
  std::string ranges;
  for (const std::string& element : elements) ranges.append(ranges.empty() ? "" : ",").append(element);
  const std::vector<std::uint32_t> blocks = parts::PartSet::parse(ranges).value_or(parts::PartSet{}).list();
  const std::uint64_t size = known_.shape.block_size();
  std::vector<io::Task<>> copies;
  for (std::size_t first = 0, last = 0; first < blocks.size(); first = ++last) {
    while (last + 1 < blocks.size() && blocks[last + 1] == blocks[last] + 1 &&
           (last + 1 - first) * size < batch_bytes)
      ++last;
    // A block may reach into another part, which has a replay of its own.
    for (const Piece& piece : known_.stored(blocks[first] * size, (blocks[last] + std::uint64_t{1}) * size)) {
      if (piece.part == source.part) copies.push_back(copy_range(piece.begin, piece.end, false));
    }
  }
  co_await io::all(std::move(copies), known_.shape.raw ? cluster::bulk_window : cluster::default_window);
  co_return {};
}

io::Task<parts::Layout> StringCargo::seal(parts::Layout target) {
  parts::Seen sealed;
  for (parts::Patience patience{engine_.sender()}; !sealed;) {
    co_await patience.wait();
    const parts::Seen seen = co_await look();
    sealed = co_await engine_.store().swap(seen, closed_to_growth(*seen->descriptor));
  }
  std::vector<std::uint32_t> undrained = newer_;
  while (!undrained.empty()) {
    const std::vector<std::uint32_t> parts = std::exchange(undrained, {});
    const std::vector<resp::Value> logs = co_await step(parts, "drain", "held");
    std::vector<io::Task<>> replays;
    for (std::size_t i = 0; i < parts.size(); ++i) {
      std::vector<std::string> elements;
      for (const resp::Value& element : logs[i][1].items) elements.push_back(element.text);
      if (logs[i][0].integer > std::ssize(elements)) undrained.push_back(parts[i]);
      if (!elements.empty()) replays.push_back(replay({.part = parts[i]}, std::move(elements)));
    }
    co_await io::all(std::move(replays), cluster::bulk_window);
  }
  co_await catch_up(sealed, "held");
  while (!pending_.empty()) co_await copy_batch();
  target.parts = written_;
  target.shape = shape_.text();
  co_return std::move(target);
}

io::Task<parts::Seen> StringCargo::look() {
  parts::Seen seen = co_await engine_.store().look(key_);
  const auto& descriptor = seen->descriptor;
  if (!descriptor || descriptor->state != parts::State::moving || !descriptor->names(target_.id))
    co_await io::start_over();
  co_return seen;
}

/// Takes in the parts and bytes that the string has gained. `gate` is for the new parts.
io::Task<> StringCargo::catch_up(parts::Seen seen, std::string_view gate) {
  const Value now = co_await value_of(engine_, std::move(seen), true);
  for (std::uint64_t at = 0; at < now.shape.length;) {
    Piece piece = now.shape.piece_at(at, std::min(now.shape.length, (at / batch_bytes + 1) * batch_bytes));
    at = piece.end;
    if (known_.seen && known_.has(piece.part)) piece.begin = std::max(piece.begin, known_.shape.length);
    if (now.has(piece.part) && piece.begin < piece.end) pending_.push_back(piece);
  }
  const bool is_first = !known_.seen;
  known_ = now;

  std::vector<std::uint32_t> added = now.layout().parts.list();
  std::erase_if(added, [this](std::uint32_t part) { return diverted_.contains(part); });
  co_await step(added, "divert", gate);
  diverted_ = now.layout().parts;
  newer_.insert(newer_.end(), added.begin(), added.end());

  if (shape_.raw && (is_first || now.shape.length > shape_.length)) {
    Command measure{target_.slot(0), "STRLEN", target_.name(0)};
    co_await on_plain(std::move(measure), shape_.length);
    // At its full length in one step, so that Redis does not copy it as it grows.
    Command extend{target_.slot(0), now.shape.length == 0 ? "APPEND" : "SETRANGE", target_.name(0)};
    if (now.shape.length > 0) extend.add(now.shape.length - 1);
    extend.add(std::string(now.shape.length == 0 ? 0 : 1, '\0'));
    co_await on_plain(std::move(extend), now.shape.length);
  }
  shape_.length = now.shape.length;
  co_return {};
}

io::Task<std::vector<resp::Value>> StringCargo::step(std::span<const std::uint32_t> parts,
                                                     std::string_view name, std::string_view gate) {
  std::vector<Command> commands = parts::gate_steps(*known_.seen->descriptor, parts, name, gate);
  std::vector<resp::Value> replies =
      co_await parts::past_locks(engine_.sender(), known_.layout(), parts, std::move(commands));
  if (std::ranges::any_of(replies, &resp::Value::is_null)) co_await io::start_over();
  co_return std::move(replies);
}

io::Task<> StringCargo::copy_batch() {
  if (pending_.empty()) co_return {};
  refresh();
  const std::uint64_t most =
      batch_for(shape_.raw ? known_.shape.span : std::min(shape_.span, known_.shape.span));
  std::vector<io::Task<>> copies;
  for (std::uint64_t bytes = 0; !pending_.empty() && bytes < most;) {
    Piece& piece = pending_.front();
    const std::uint64_t end = std::min(piece.end, piece.begin + most);
    copies.push_back(copy_range(piece.begin, end, true));
    bytes += end - piece.begin;
    piece.begin = end;
    if (piece.begin == piece.end) pending_.pop_front();
  }
  co_await io::all(std::move(copies), cluster::bulk_window);
  co_return {};
}

/// `is_new` if nothing has been copied there yet, so that zeros need no write.
io::Task<> StringCargo::copy_range(std::uint64_t begin, std::uint64_t end, bool is_new) {
  const std::string bytes = co_await read(engine_, known_, begin, end);
  if (!shape_.raw) co_return co_await write_parts(begin, bytes, is_new);
  if (is_new && all_zero(bytes)) co_return {};
  Command write{target_.slot(0), "SETRANGE", target_.name(0), begin, bytes};
  write.via(cluster::Line::bulk);
  co_return co_await on_plain(std::move(write), shape_.length);
}

io::Task<> StringCargo::write_parts(std::uint64_t begin, std::string_view bytes, bool is_new) {
  std::vector<Command> commands;
  parts::PartSet touched;
  bool is_covered = true;
  for (std::uint64_t at = begin, end = begin + bytes.size(); at < end;) {
    const Piece piece = shape_.piece_at(at, end);
    const Growth::Patch patch{at, bytes.substr(at - begin, piece.end - at)};
    at = piece.end;
    if ((is_new || !begun_.contains(piece.part)) && all_zero(patch.bytes)) continue;
    commands.push_back(patch_part(target_, shape_, patch, written_.contains(piece.part)));
    begun_.add(piece.part);
    touched.add(piece.part);
    is_covered &= target_.parts.contains(piece.part) || written_.contains(piece.part);
  }
  if (!is_covered) {
    const bool live = co_await parts::index::cover(engine_.sender(), target_.id, touched);
    if (!live) co_await io::start_over();
  }
  const auto replies = co_await cluster::call_all(engine_.sender(), std::move(commands));
  if (std::ranges::any_of(replies, &resp::Value::is_null)) co_await lost_target();
  for (const std::uint32_t part : touched.list()) written_.add(part);
  co_return {};
}

/// For a command that answers the plain target's length.
io::Task<> StringCargo::on_plain(Command command, std::uint64_t length) {
  const resp::Value reply = co_await cluster::call(engine_.sender(), std::move(command));
  if (std::cmp_not_equal(reply.integer, length)) co_await lost_target();
  co_return {};
}

/// A move may outlast any look at its key. Its gates, not the look's age, show that it still stands.
void StringCargo::refresh() {
  const io::Instant now = engine_.store().now();
  if (now - known_.seen->asked < parts::lease_time) return;
  parts::Sighting seen = *known_.seen;
  seen.asked = now;
  known_.seen = std::make_shared<const parts::Sighting>(std::move(seen));
}

}  // namespace keyfan::chunked
