#include <algorithm>

#include "engine/dialect.hpp"
#include "forms/chunked/commands.hpp"
#include "forms/chunked/locked.hpp"
#include "parts/failures.hpp"
#include "parts/window.hpp"
#include "resp/framer.hpp"

namespace keyfan::chunked {
namespace {

using cluster::Command;

/// Bytes or bits, without `end`.
struct Range {
  [[nodiscard]] bool empty() const { return begin >= end; }

  std::uint64_t begin = 0;
  std::uint64_t end = 0;
};

/// A client's inclusive range, which counts from the end where it is negative.
Range resolve(std::int64_t first, std::int64_t last, std::uint64_t size) {
  const auto place = [&](std::int64_t index) -> std::uint64_t {
    return index >= 0 ? index : std::max<std::int64_t>(0, index + static_cast<std::int64_t>(size));
  };
  const Range range{place(first), std::min(place(last) + 1, size)};
  return range.empty() ? Range{} : range;
}

/// The same in bits, from indexes that count `unit` bits each.
Range resolve_bits(std::int64_t first, std::int64_t last, std::uint64_t unit, std::uint64_t length) {
  const Range range = resolve(first, last, length * 8 / unit);
  return {range.begin * unit, range.end * unit};
}

/// GETRANGE and BITCOUNT take this for empty, even where both ends lie before the start.
bool is_backwards(std::int64_t first, std::int64_t last) { return first < 0 && last < first; }

std::optional<std::uint64_t> read_unit(resp::Words words, std::size_t at) {
  if (at >= words.size() || resp::is(words[at], "byte")) return 8;
  if (resp::is(words[at], "bit")) return 1;
  return std::nullopt;
}

/// The stored pieces that a range of bits meets.
std::vector<Piece> pieces_of(const Value& value, Range bits) {
  return value.stored(bits.begin / 8, (bits.end + 7) / 8);
}

Range bits_of(const Piece& piece, Range bits) {
  return {std::max(bits.begin, piece.begin * 8), std::min(bits.end, piece.end * 8)};
}

Command on_bits(const Value& value, const Piece& piece, Range bits, std::string_view name,
                std::vector<std::string> words = {}) {
  const Range own = bits_of(piece, bits);
  words.push_back(std::to_string(value.shape.place_of_bit(own.begin)));
  words.push_back(std::to_string(value.shape.place_of_bit(own.end - 1)));
  words.emplace_back("BIT");
  return value.command(piece.part, name, words);
}

/// Sends commands that each go through the bytes of a part.
io::Task<std::vector<resp::Value>> scan_parts(Engine& engine, const Value& value,
                                              std::vector<Command> commands) {
  const std::size_t window = parts::window_for(engine.sender(), value.shape.span, parts::bytes_at_once);
  return on_parts(engine, value, std::move(commands), false, window);
}

/// Asks for ever more parts at a time, since the answer is often in the first.
io::Task<std::optional<std::uint64_t>> find_bit(Engine& engine, const Value& value, Range bits, bool on) {
  std::vector<Piece> pieces = pieces_of(value, bits);
  std::optional<std::uint64_t> in_gap;
  if (!on) {
    std::uint64_t reached = bits.begin;
    std::size_t joined = 0;
    for (; joined < pieces.size() && bits_of(pieces[joined], bits).begin == reached; ++joined)
      reached = bits_of(pieces[joined], bits).end;
    pieces.resize(joined);
    if (reached < bits.end) in_gap = reached;
  }
  for (std::size_t done = 0; done < pieces.size();) {
    const auto some =
        std::span{pieces}.subspan(done, std::min({done + 1, pieces.size() - done, cluster::default_window}));
    std::vector<Command> commands;
    for (const Piece& piece : some)
      commands.push_back(on_bits(value, piece, bits, "BITPOS", {on ? "1" : "0"}));
    const auto replies = co_await scan_parts(engine, value, std::move(commands));
    for (std::size_t i = 0; i < some.size(); ++i) {
      if (replies[i].integer >= 0)
        co_return replies[i].integer + (some[i].begin - value.shape.place_of(some[i].begin)) * 8;
    }
    done += some.size();
  }
  co_return in_gap;
}

Command overwriting(const Value& value, const Piece& piece, std::string_view bytes) {
  return value.command(piece.part, "SETRANGE",
                       {std::to_string(value.shape.place_of(piece.begin)), std::string{bytes}},
                       touched_by(value.shape, piece.begin, piece.end));
}

/// One of a write's several steps. Others may have run, so the command cannot start over; if a move has taken
/// the part, this piece alone does.
io::Task<> overwrite_piece(Engine& engine, const Value& value, Piece piece, std::string_view bytes) {
  const auto written = co_await io::attempt(on_part(engine, value, overwriting(value, piece, bytes)));
  if (written) co_return {};
  if (!written.failure.is_outdated()) co_await io::fail(written.failure);
  // What is left of it must not land on a value that has replaced this one.
  const parts::Descriptor& before = *value.seen->descriptor;
  const parts::Seen now = co_await engine.store().open(value.seen->key);
  const bool has_moved = now->descriptor ? now->descriptor->layout.id == before.layout.id ||
                                               now->descriptor->generation == before.generation + 1
                                         : now->type == "string" && before.target.has_value();
  if (!has_moved) co_await io::start_over();
  std::vector<std::string> words{"SETRANGE", value.seen->key, std::to_string(piece.begin),
                                 std::string{bytes}};
  const resp::Frame reply = co_await engine.step(std::move(words));
  if (resp::is_error(reply)) co_await io::fail(std::string{resp::payload(reply)});
  co_return {};
}

/// Overwrites the pieces, of bytes that belong at `offset`. `grew` if the write has had an effect already.
io::Task<> overwrite(Engine& engine, const Value& value, std::vector<Piece> pieces, std::uint64_t offset,
                     std::string_view bytes, bool grew) {
  const auto bytes_of = [&](const Piece& piece) {
    return bytes.substr(piece.begin - offset, piece.end - piece.begin);
  };
  if (!grew && pieces.size() == 1) {
    co_await on_part(engine, value, overwriting(value, pieces[0], bytes_of(pieces[0])));
    co_return {};
  }
  std::vector<io::Task<>> writes;
  writes.reserve(pieces.size());
  for (const Piece& piece : pieces) writes.push_back(overwrite_piece(engine, value, piece, bytes_of(piece)));
  const auto results = co_await io::attempt_all(std::move(writes), cluster::default_window);
  const auto failed = [](const io::Result<io::Done>& result) { return !result; };
  const auto first = std::ranges::find_if(results, failed);
  if (first == results.end()) co_return {};
  const auto is_alike = [&](const io::Result<io::Done>& result) {
    return result.failure.message == first->failure.message;
  };
  co_await io::took_effect(grew || !std::ranges::all_of(results, is_alike));
  co_await io::fail(first->failure);
  co_return {};
}

/// What bytes at `offset` add to the value.
Growth growth_for(const Value& value, std::uint64_t offset, std::string_view bytes) {
  const std::uint64_t end = offset + bytes.size();
  Growth growth{.length = std::max(value.shape.length, end)};
  for (std::uint64_t at = offset; at < end;) {
    const Piece piece = value.shape.piece_at(at, end);
    const std::uint64_t begin = value.has(piece.part) ? std::max(at, value.shape.length) : at;
    if (begin < piece.end) growth.write(value.shape, begin, bytes.substr(begin - offset, piece.end - begin));
    at = piece.end;
  }
  return growth;
}

}  // namespace

Reply string_length(Engine& engine, Call /*call*/, const LiveRule& /*rule*/, parts::Seen seen) {
  const Value value = co_await current(engine, seen);
  co_return resp::integer(static_cast<std::int64_t>(value.shape.length));
}

Reply getrange(Engine& engine, Call call, const LiveRule& /*rule*/, parts::Seen seen) {
  const auto first = resp::to_integer(call.words[2]);
  const auto last = resp::to_integer(call.words[3]);
  if (!first || !last) co_return resp::error(resp::not_an_integer);
  if (is_backwards(*first, *last)) {
    co_await current(engine, seen);
    co_return resp::bulk("");
  }
  Value value = co_await value_of(engine, seen);
  if (*first < 0 || *last < *first || !value.holds(*first, static_cast<std::uint64_t>(*last) + 1))
    value = co_await current(engine, seen);
  const Range range = resolve(*first, *last, value.shape.length);
  co_return co_await read_as_reply(engine, value, range.begin, range.end);
}

Reply bitcount(Engine& engine, Call call, const LiveRule& /*rule*/, parts::Seen seen) {
  const Value value = co_await current(engine, seen);
  const resp::Words words = call.words;
  Range bits{0, value.shape.length * 8};
  if (words.size() > 5) co_return resp::error(resp::syntax_error);
  if (words.size() > 2) {
    const auto first = resp::to_integer(words[2]);
    const auto last = resp::to_integer(words.size() > 3 ? words[3] : "-1");
    const auto unit = read_unit(words, 4);
    if (words.size() == 3 || !first || !last || !unit) {
      // Only Valkey takes a start alone, and servers differ in what they fault first.
      resp::Frame verdict = co_await on_stand_in_string(engine, call);
      if (resp::is_error(verdict)) co_return std::move(verdict);
    }
    if (!first || !last) co_return resp::error(resp::not_an_integer);
    if (is_backwards(*first, *last)) co_return resp::integer(0);
    bits = resolve_bits(*first, *last, unit.value_or(8), value.shape.length);
  }
  std::vector<Command> commands;
  for (const Piece& piece : pieces_of(value, bits))
    commands.push_back(on_bits(value, piece, bits, "BITCOUNT"));
  const auto replies = co_await scan_parts(engine, value, std::move(commands));
  std::int64_t total = 0;
  for (const resp::Value& reply : replies) total += reply.integer;
  co_return resp::integer(total);
}

Reply bitpos(Engine& engine, Call call, const LiveRule& /*rule*/, parts::Seen seen) {
  const resp::Words words = call.words;
  const auto bit = resp::to_integer(words[2]);
  if (!bit) co_return resp::error(resp::not_an_integer);
  if (*bit != 0 && *bit != 1) co_return resp::error("ERR The bit argument must be 1 or 0.");
  const Value value = co_await current(engine, seen);
  if (words.size() > 6) co_return resp::error(resp::syntax_error);
  const bool has_end = words.size() > 4;
  const auto first = resp::to_integer(words.size() > 3 ? words[3] : "0");
  if (!first) co_return resp::error(resp::not_an_integer);
  const auto unit = read_unit(words, 5);
  if (!unit) co_return resp::error(resp::syntax_error);
  const auto last = resp::to_integer(has_end ? words[4] : "-1");
  if (!last) co_return resp::error(resp::not_an_integer);

  const Range bits = resolve_bits(*first, *last, *unit, value.shape.length);
  if (bits.empty()) co_return resp::integer(-1);
  auto found = co_await find_bit(engine, value, bits, *bit == 1);
  // With no end given, the string counts as followed by zeros.
  if (!found && *bit == 0 && !has_end) found = bits.end;
  co_return resp::integer(found ? static_cast<std::int64_t>(*found) : -1);
}

Reply write_range(Engine& engine, Call call, const LiveRule& rule, parts::Seen seen) {
  const bool appends = call.words.size() == 3;
  const std::string_view bytes = call.words.back();
  const auto given = resp::to_integer(appends ? "0" : call.words[2]);
  if (!given) co_return resp::error(resp::not_an_integer);
  if (*given < 0) co_return resp::error("ERR offset is out of range");
  if (bytes.empty()) co_return co_await string_length(engine, call, rule, seen);

  const Reach reach{*given + bytes.size(), appends};
  Turns turns{engine};
  for (;;) {
    io::Task<Value> look =
        seen->locks != nullptr ? current(engine, seen) : for_write(engine, seen, rule, reach, turns);
    const Value value = co_await std::move(look);
    const std::uint64_t end = reach.on(value.shape.length);
    const std::uint64_t offset = end - bytes.size();
    if (end > longest_string)
      co_return resp::error("ERR string exceeds maximum allowed size (proto-max-bulk-len)");
    if (value.shape.raw) {
      const std::vector<std::string> words(call.words.begin() + 2, call.words.end());
      const resp::Value length = co_await on_part(
          engine, value, value.command(0, call.words[0], words, touched_by(value.shape, offset, end)));
      co_return resp::integer(length.integer);
    }
    if (seen->locks != nullptr) {
      const std::uint64_t length = co_await locked::write(engine, value, offset, bytes);
      co_return resp::integer(static_cast<std::int64_t>(length));
    }
    const Growth growth = growth_for(value, offset, bytes);
    std::vector<Piece> pieces = value.stored(offset, end);
    const bool grew = growth.length > value.shape.length || !growth.patches.empty();
    if (pieces.size() + (grew ? 1 : 0) > 1 && !engine.is_relaxed(&rule))
      co_await io::fail(parts::needs_locks());
    const bool grown = co_await grow(engine, value, rule, growth, turns);
    if (!grown) continue;
    co_await overwrite(engine, value, std::move(pieces), offset, bytes, grew);
    co_return resp::integer(static_cast<std::int64_t>(growth.length));
  }
}

}  // namespace keyfan::chunked
