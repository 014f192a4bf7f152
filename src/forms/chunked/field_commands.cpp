#include <algorithm>
#include <array>
#include <map>

#include "forms/chunked/commands.hpp"
#include "forms/chunked/fields.hpp"
#include "forms/chunked/locked.hpp"
#include "parts/failures.hpp"

namespace keyfan::chunked {
namespace {

using cluster::Command;
using Answer = std::optional<std::int64_t>;
using Answers = std::vector<Answer>;

/// Every BITFIELD on a part starts by reading its marker.
const std::vector<std::string> read_marker{"get", "u16", "0"};
constexpr std::string_view marker_reply = ":19270\r\n";
static_assert(marker_number == 19270);

bool settle_bit(io::Bytes& reply, resp::Protocol /*protocol*/) {
  const std::string_view text = reply.view();
  if (!text.starts_with('*')) return !text.starts_with("-WRONGTYPE ");
  const std::size_t header = text.find('\n') + 1;
  if (!text.substr(header).starts_with(marker_reply)) return false;
  reply.remove_prefix(header + marker_reply.size());
  return true;
}

bool settle_fields(io::Bytes& reply, resp::Protocol protocol) {
  const std::string_view text = reply.view();
  const std::size_t count = resp::to_number<std::size_t>(text.substr(1, text.find('\r') - 1)).value_or(0);
  if (!settle_bit(reply, protocol)) return false;
  if (count > 0) reply = io::Bytes::copy(resp::Writer{}.array(count - 1).raw(reply.view()).take());
  return true;
}

Answer answer_from(const resp::Value& reply) { return reply.is_null() ? Answer{} : reply.integer; }

bool is_untouched(const Value& value, const Field& field) {
  return value.stored(field.begin(), field.end()).empty();
}

/// Fields within one part that is raw or moving. A gate's script would round wide numbers, so each field is
/// also read in two halves.
io::Task<Answers> through_gate(Engine& engine, const Value& value, std::span<const Field> fields) {
  std::vector<std::string> words;
  std::string touched;
  for (const Field& field : fields) {
    const bool before = field.action == Field::Action::set;
    const Field high{.width = std::max(1U, field.width / 2)};
    const Field low{.width = field.width - field.width / 2};
    const std::uint64_t place = value.shape.place_of_bit(field.offset);
    if (!before) field.spell(place, words);
    high.spell(place, words);
    // An offset past the limit is an error, but a field may reach there.
    low.spell(std::min(place + field.width / 2, longest_string * 8 - 1), words);
    if (before) field.spell(place, words);
    if (field.writes())
      touched += (touched.empty() ? "" : ",") + touched_by(value.shape, field.begin(), field.end());
  }
  const resp::Value reply =
      co_await on_part(engine, value,
                       value.command(value.shape.part_of(fields[0].begin()),
                                     touched.empty() ? "BITFIELD_RO" : "BITFIELD", words, touched));
  Answers answers;
  for (std::size_t i = 0; i < fields.size(); ++i) {
    const Field& field = fields[i];
    const bool before = field.action == Field::Action::set;
    Answer answer = answer_from(reply[3 * i + (before ? 2 : 0)]);
    const std::size_t halves = 3 * i + (before ? 0 : 1);
    if (answer && field.width > 52 && field.end() <= longest_string) {
      const auto high = static_cast<std::uint64_t>(reply[halves].integer);
      answer = field.number_from(high << (field.width - field.width / 2) | reply[halves + 1].integer);
    }
    answers.push_back(answer);
  }
  co_return std::move(answers);
}

/// Fields that each lie within a part, or read only what was never written: one command for each part.
io::Task<Answers> in_place(Engine& engine, const Value& value, std::span<const Field> fields) {
  std::map<std::uint32_t, std::vector<std::size_t>> by_part;
  for (std::size_t i = 0; i < fields.size(); ++i) {
    if (!is_untouched(value, fields[i])) by_part[value.shape.part_of(fields[i].begin())].push_back(i);
  }
  const bool writes = std::ranges::any_of(fields, &Field::writes);
  std::vector<Command> commands;
  for (const auto& [part, members] : by_part) {
    std::vector<std::string> words = read_marker;
    for (const std::size_t i : members) fields[i].spell(value.shape.place_of_bit(fields[i].offset), words);
    commands.emplace_back(value.layout().slot(part), writes ? "BITFIELD" : "BITFIELD_RO",
                          value.layout().name(part), words);
  }
  const auto replies = co_await on_parts(engine, value, std::move(commands), writes);
  Answers answers(fields.size(), 0);
  auto reply = replies.begin();
  for (const auto& [part, members] : by_part) {
    if ((*reply)[0].integer != marker_number) co_await give_up(engine, value.seen);
    for (std::size_t i = 0; i < members.size(); ++i) answers[members[i]] = answer_from((*reply)[i + 1]);
    ++reply;
  }
  co_return std::move(answers);
}

/// A field across an edge. Its writers take turns at the descriptor, and its readers check that none came.
io::Task<Answers> across_edge(Engine& engine, const Value& planned, Field field) {
  Turns turns{engine};
  for (;;) {
    const Value value = co_await current(engine, planned.seen->key);
    if (value.layout().id != planned.layout().id) co_await io::start_over();
    const std::string old = co_await read(engine, value, field.begin(), field.end());
    std::string bytes = old;
    const Answers answers(1, field.apply(bytes));
    // Only the bits that differ, so that it does not undo a write to one of the others.
    std::vector<BitChange> changes;
    for (std::uint64_t bit = 0; bit < bytes.size() * 8; ++bit) {
      if (bit_at(bytes, bit) != bit_at(old, bit))
        changes.push_back({field.begin() * 8 + bit, bit_at(bytes, bit)});
    }
    if (!changes.empty()) {
      const bool changed = co_await change_bits(engine, value, std::move(changes), turns);
      if (changed) co_return answers;
      continue;
    }
    const parts::Seen after = co_await engine.store().look(value.seen->key);
    if (after->stored == value.seen->stored) co_return answers;
    co_await turns.wait(value);
  }
}

/// For a value that is raw, or has every byte that the fields write.
io::Task<Answers> run_in_order(Engine& engine, const Value& value, std::span<const Field> fields) {
  constexpr std::size_t most_through_a_gate = 400;
  const auto is_simple = [&](const Field& field) {
    return value.holds(field.begin(), field.end()) || is_untouched(value, field);
  };
  Answers answers;
  while (!fields.empty()) {
    const auto shares_gate = [&](const Field& field) {
      return value.holds(field.begin(), field.end()) &&
             value.shape.part_of(field.begin()) == value.shape.part_of(fields[0].begin());
    };
    const auto takes_no_gate = [&](const Field& field) {
      return value.is_gated() ? is_untouched(value, field) : is_simple(field);
    };
    const auto most = fields.first(std::min(fields.size(), most_through_a_gate));
    std::size_t gated = value.shape.raw ? most.size() : 0;
    if (!value.shape.raw && value.is_gated())
      gated = std::ranges::find_if_not(most, shares_gate) - most.begin();
    const std::size_t simple =
        gated > 0 ? 0 : std::ranges::find_if_not(fields, takes_no_gate) - fields.begin();
    const auto run = fields.first(gated > 0 ? gated : std::max<std::size_t>(simple, 1));
    io::Task<Answers> step = gated > 0    ? through_gate(engine, value, run)
                             : simple > 0 ? in_place(engine, value, run)
                                          : across_edge(engine, value, run[0]);
    const Answers more = co_await std::move(step);
    answers.insert(answers.end(), more.begin(), more.end());
    co_await io::took_effect(std::ranges::any_of(run, &Field::writes));
    fields = fields.subspan(run.size());
  }
  co_return std::move(answers);
}

/// Runs fields on nothing but zeros, and leaves the bytes that they touch in `written`.
Answers run_on_zeros(std::span<const Field> fields, std::map<std::uint64_t, char>& written) {
  Answers answers;
  for (const Field& field : fields) {
    std::string bytes;
    for (std::uint64_t at = field.begin(); at < field.end(); ++at) bytes += written[at];
    answers.push_back(field.apply(bytes));
    for (std::uint64_t at = field.begin(); at < field.end(); ++at) written[at] = bytes[at - field.begin()];
  }
  return answers;
}

/// The zeros and parts that the fields need before they can run in place.
Growth room_for(const Value& value, const FieldRequest& request) {
  Growth growth{.length = std::max(value.shape.length, request.reach())};
  for (const Field& field : request.fields) {
    for (const std::uint64_t byte : {field.begin(), field.end() - 1}) {
      const std::uint32_t part = value.shape.part_of(byte);
      if (field.writes() && !value.has(part)) growth.patches.try_emplace(part);
    }
  }
  return growth;
}

/// Whether the fields take several steps, of which another client could see some.
bool needs_locks(const Engine& engine, const LiveRule& rule, const Value& value,
                 std::span<const Field> fields) {
  if (fields.size() < 2 || value.shape.raw || !value.seen->descriptor || engine.is_relaxed(&rule))
    return false;
  const std::uint32_t first = value.shape.part_of(fields[0].begin());
  return std::ranges::any_of(fields, [&](const Field& field) {
    return !value.holds(field.begin(), field.end()) || value.shape.part_of(field.begin()) != first;
  });
}

io::Task<Answers> answer(Engine& engine, const FieldRequest& request, const LiveRule& rule,
                         parts::Seen seen) {
  if (seen->exists() && !request.fields.empty()) {
    const Value leased = co_await value_of(engine, seen);
    if (seen->locks != nullptr) co_return co_await locked::run_fields(engine, leased, request);
    if (needs_locks(engine, rule, leased, request.fields)) co_await io::fail(parts::needs_locks());
    const auto is_held = [&](const Field& field) { return leased.holds(field.begin(), field.end()); };
    if (std::ranges::all_of(request.fields, is_held))
      co_return co_await run_in_order(engine, leased, request.fields);
  }
  if (seen->locks != nullptr) co_return Answers{};
  const Reach reach{request.reach()};
  Turns turns{engine};
  for (;;) {
    const Value value = co_await for_write(engine, seen, rule, reach, turns);
    if (needs_locks(engine, rule, value, request.fields)) co_await io::fail(parts::needs_locks());
    if (value.shape.raw) co_return co_await run_in_order(engine, value, request.fields);
    if (std::ranges::all_of(request.fields, [&](const Field& field) { return is_untouched(value, field); })) {
      std::map<std::uint64_t, char> written;
      Answers answers = run_on_zeros(request.fields, written);
      Growth growth{.length = std::max(value.shape.length, reach.bytes)};
      for (const auto& [offset, byte] : written) growth.write(value.shape, offset, {&byte, 1});
      const bool grown = co_await grow(engine, value, rule, growth, turns);
      if (grown) co_return std::move(answers);
      continue;
    }
    const Growth room = room_for(value, request);
    if (room.length == value.shape.length && room.patches.empty())
      co_return co_await run_in_order(engine, value, request.fields);
    co_await grow(engine, value, rule, room, turns);
  }
}

}  // namespace

Reply run_fields(Engine& engine, Call call, const LiveRule& rule, parts::Seen seen) {
  const FieldRequest request = read_fields(call);
  if (!request.error.empty()) co_return resp::error(request.error);
  const Answers answers = co_await answer(engine, request, rule, std::move(seen));
  resp::Writer reply{call.protocol};
  if (!request.one_bit) reply.array(answers.size());
  for (const Answer& each : answers) each ? reply.integer(*each) : reply.null();
  co_return reply.take();
}

bool fields_shortcut(const Call& call, const parts::Descriptor& descriptor, Shortcut& shortcut) {
  const auto shape = Shape::parse(descriptor.layout.shape);
  const FieldRequest request = read_fields(call);
  if (!shape || shape->raw || !shape->changes.empty() || request.fields.empty()) return false;
  const std::uint32_t part = shape->part_of(request.fields[0].begin());
  if (!descriptor.layout.parts.contains(part) || shape->blank.contains(part)) return false;

  std::vector<std::string> words = read_marker;
  for (const Field& field : request.fields) {
    if (field.end() > shape->length || shape->part_of(field.begin()) != part ||
        shape->part_of(field.end() - 1) != part)
      return false;
    field.spell(shape->place_of_bit(field.offset), words);
  }
  const std::string name = descriptor.layout.name(part);
  const std::array<std::string_view, 2> head{request.reach() > 0 ? "BITFIELD" : "BITFIELD_RO", name};
  shortcut.wire = resp::request(head, std::vector<std::string_view>(words.begin(), words.end()));
  shortcut.slot = descriptor.layout.slot(part);
  shortcut.settle = request.one_bit ? settle_bit : settle_fields;
  return true;
}

}  // namespace keyfan::chunked
