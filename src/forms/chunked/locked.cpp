#include "forms/chunked/locked.hpp"

#include <deque>
#include <set>

#include "forms/chunked/split.hpp"
#include "parts/failures.hpp"
#include "parts/locks/locks.hpp"
#include "resp/framer.hpp"

namespace keyfan::chunked::locked {
namespace {

using Answers = std::vector<std::optional<std::int64_t>>;

/// A reply that passes through Lua is exact up to this many bits.
constexpr unsigned widest_in_lua = 52;

/// Commands on parts, as lock_part.lua takes them.
class Work {
 public:
  explicit Work(const Value& value) : value_(value) {}

  /// `first` and `last` are places in the part, and `blocks` what it changes of the string; none for a read.
  void add(std::uint32_t part, std::vector<std::string> words, std::uint64_t first, std::uint64_t last,
           std::string blocks) {
    const bool writes = !blocks.empty();
    words.insert(words.end(), {std::to_string(first), std::to_string(last), value_.has(part) ? "1" : "0",
                               std::move(blocks)});
    const std::vector<std::string>& kept = words_.emplace_back(std::move(words));
    work_.push_back({.part = part,
                     .words = {kept.begin(), kept.end()},
                     .first = kept.size() - 1,
                     .changed = writes ? 1U : 0U,
                     .grows = writes});
  }
  void put(std::uint32_t part, std::uint64_t place, std::string bytes, std::string blocks) {
    const std::uint64_t last = place + bytes.size() - 1;
    add(part, {"SETRANGE", std::to_string(place), std::move(bytes)}, place, last, std::move(blocks));
  }
  void put(const Piece& piece, std::string bytes) {
    put(piece.part, value_.shape.place_of(piece.begin), std::move(bytes),
        touched_by(value_.shape, piece.begin, piece.end));
  }

  /// Only a command's `last` work may wait for others'.
  io::Task<std::vector<resp::Frame>> run(Engine& engine, bool is_last) {
    parts::Locks& locks = *value_.seen->locks;
    io::Signal* const deferring = locks.deferring;
    if (!is_last) locks.deferring = nullptr;
    auto replies = co_await locks.run(*value_.seen, std::move(work_));
    if (!is_last) locks.deferring = deferring;
    for (const resp::Frame& reply : replies) {
      if (resp::is_null(reply)) co_await give_up(engine, value_.seen);
      if (resp::is_error(reply)) co_await io::fail(io::not_run(resp::payload(reply)));
    }
    co_return std::move(replies);
  }

 private:
  const Value& value_;
  std::deque<std::vector<std::string>> words_;
  std::vector<parts::PartWork> work_;
};

std::string marker_with(std::uint64_t stamp) {
  std::string marker{unstamped_marker};
  for (std::size_t at = marker.size(); at-- > marker_start.size(); stamp >>= 8)
    marker[at] = static_cast<char>(stamp & 0xff);
  return marker;
}

/// Gives the value at least this length, and these parts. As in `grow`, what it exposes is cleared and
/// stamped.
io::Task<Value> make_room(Engine& engine, Value value, std::uint64_t length, std::set<std::uint32_t> wanted) {
  std::erase_if(wanted, [&value](std::uint32_t part) { return value.has(part); });
  const Shape& before = value.shape;
  if (length <= before.length && wanted.empty()) co_return std::move(value);
  parts::Descriptor next = *value.seen->descriptor;
  if (!may_grow(next)) co_await io::start_over();
  Shape grown = before;
  grown.length = std::max(before.length, length);
  grown.stamp = next_stamp(value);
  grown.locked_until = {};
  grown.blank = {};
  for (const std::uint32_t part : before.blank.list()) {
    if (!wanted.contains(part)) grown.blank.add(part);
  }

  Work work{value};
  parts::PartSet added;
  std::vector<cluster::Slot> slots;
  const auto a_block_of = [&before](std::uint32_t part) {
    return touched_by(before, before.start_of(part), before.start_of(part) + 1);
  };
  for (const std::uint32_t part : wanted) {
    added.add(part);
    slots.push_back(next.layout.slot(part));
    next.layout.parts.add(part);
    work.put(part, 0, marker_with(grown.stamp) + std::string(before.span, '\0'), a_block_of(part));
  }
  const Piece tail = before.piece_at(before.length, grown.length);
  if (tail.begin < tail.end && value.has(tail.part)) {
    work.put(tail.part, 0, marker_with(grown.stamp), a_block_of(tail.part));
    work.put(tail, std::string(tail.end - tail.begin, '\0'));
  }
  const parts::ReplicaBarrier barrier{engine.sender()};
  if (!wanted.empty()) co_await cover(engine, value, added);
  co_await work.run(engine, false);
  if (!wanted.empty()) {
    // A commit passes over a replica that lags, but a new part that is lost takes the whole key with it.
    const bool replicated = co_await barrier.pass_slots(std::move(slots));
    if (!replicated) co_await io::fail(parts::needs_whole());
  }

  next.layout.shape = grown.text();
  ++next.revision;
  co_await value.seen->locks->describe(value.seen->key, std::move(next));
  co_return co_await value_of(engine, value.seen);
}

io::Task<> overwrite(Engine& engine, const Value& value, std::uint64_t offset, std::string_view bytes,
                     bool is_last) {
  Work work{value};
  for (const Piece& piece : value.stored(offset, offset + bytes.size()))
    work.put(piece, std::string{bytes.substr(piece.begin - offset, piece.end - piece.begin)});
  co_await work.run(engine, is_last);
  co_return {};
}

/// Each field lies in one part, or reads only zeros.
io::Task<Answers> in_place(Engine& engine, const Value& value, std::span<const Field> fields) {
  Work work{value};
  std::vector<std::size_t> places;
  for (std::size_t i = 0; i < fields.size(); ++i) {
    const Field& field = fields[i];
    if (!value.holds(field.begin(), field.end())) continue;
    std::vector<std::string> words{"BITFIELD"};
    field.spell(value.shape.place_of_bit(field.offset), words);
    work.add(value.shape.part_of(field.begin()), std::move(words), value.shape.place_of(field.begin()),
             value.shape.place_of(field.end() - 1),
             field.writes() ? touched_by(value.shape, field.begin(), field.end()) : "");
    places.push_back(i);
  }
  const std::vector<resp::Frame> replies = co_await work.run(engine, true);
  Answers answers(fields.size(), 0);
  for (std::size_t i = 0; i < places.size(); ++i) {
    const resp::Value reply = resp::Value::parse(replies[i]);
    answers[places[i]] = reply[0].is_null() ? std::nullopt : std::optional{reply[0].integer};
  }
  co_return std::move(answers);
}

}  // namespace

io::Task<Answers> run_fields(Engine& engine, Value value, const FieldRequest& request) {
  std::set<std::uint32_t> wanted;
  for (const Field& field : request.fields) {
    if (field.writes())
      wanted.insert({value.shape.part_of(field.begin()), value.shape.part_of(field.end() - 1)});
  }
  value = co_await make_room(engine, value, request.reach(), std::move(wanted));
  const auto is_simple = [&value](const Field& field) {
    return value.holds(field.begin(), field.end()) ? field.width <= widest_in_lua
                                                   : value.stored(field.begin(), field.end()).empty();
  };
  if (std::ranges::all_of(request.fields, is_simple))
    co_return co_await in_place(engine, value, request.fields);
  Answers answers;
  for (const Field& field : request.fields) {
    std::string bytes = co_await read(engine, value, field.begin(), field.end());
    answers.push_back(field.apply(bytes));
    if (field.writes()) co_await overwrite(engine, value, field.begin(), bytes, false);
  }
  co_return std::move(answers);
}

io::Task<std::uint64_t> write(Engine& engine, Value value, std::uint64_t offset, std::string_view bytes) {
  const std::uint64_t end = offset + bytes.size();
  std::set<std::uint32_t> wanted;
  for (std::uint64_t at = offset; at < end;) {
    const Piece piece = value.shape.piece_at(at, end);
    if (!all_zero(bytes.substr(at - offset, piece.end - at))) wanted.insert(piece.part);
    at = piece.end;
  }
  value = co_await make_room(engine, value, end, std::move(wanted));
  co_await overwrite(engine, value, offset, bytes, true);
  co_return value.shape.length;
}

}  // namespace keyfan::chunked::locked
