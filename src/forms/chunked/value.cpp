#include "forms/chunked/value.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "forms/splitting/loss.hpp"
#include "io/log.hpp"
#include "parts/failures.hpp"
#include "parts/fences.hpp"
#include "parts/lifecycle.hpp"
#include "parts/locks/locks.hpp"
#include "parts/through.hpp"
#include "resp/framer.hpp"

namespace keyfan::chunked {
namespace {

using cluster::Command;

const cluster::Script marked_script{
    "",
#include "forms/chunked/marked.lua.inc"
};
const cluster::Script gated_script{
    "",
#include "forms/chunked/gated.lua.inc"
};
const cluster::Script change_script{
    "allow-oom",
#include "forms/chunked/change.lua.inc"
};

/// Transfers from this size on keep off the connections that small replies share.
constexpr std::uint64_t bulk_size = 32 << 10;

/// Gives the key as it is afterwards, or null if its descriptor changed meanwhile.
io::Task<parts::Seen> finish_changes(Engine& engine, Value value) {
  std::map<std::uint32_t, std::vector<std::uint64_t>> words;
  for (const BitChange& change : value.shape.changes) {
    auto& list = words[value.shape.part_of(change.position / 8)];
    list.push_back(value.shape.place_of_bit(change.position));
    list.push_back(change.on ? 1 : 0);
  }
  std::vector<Command> commands;
  commands.reserve(words.size());
  for (const auto& [part, list] : words) {
    commands.push_back(Command::eval(change_script, value.layout().slot(part), 1, value.layout().name(part),
                                     value.shape.stamp, list));
  }
  co_await on_parts(engine, value, std::move(commands));
  value.shape.changes.clear();
  parts::Descriptor next = *value.seen->descriptor;
  next.layout.shape = value.shape.text();
  co_return co_await engine.store().swap(value.seen, std::move(next));
}

io::Task<std::uint64_t> raw_length(Engine& engine, const Value& value) {
  Command measure = value.command(0, "STRLEN", {});
  const resp::Value length = co_await on_part(engine, value, std::move(measure));
  if (length.integer > 0) co_return length.integer;
  Command probe = value.command(0, "EXISTS", {});
  const resp::Value exists = co_await on_part(engine, value, std::move(probe));
  if (exists.integer == 0) co_await give_up(engine, value.seen);
  co_return 0;
}

/// A read from the start of a part brings the marker along, and so needs no script.
bool reads_marker(const Value& value, const Piece& piece) {
  return !value.shape.raw && !value.is_gated() && piece.begin == value.shape.start_of(piece.part);
}

Command fetch(const Value& value, const Piece& piece) {
  const std::uint64_t last = value.shape.place_of(piece.end - 1);
  Command command =
      reads_marker(value, piece)
          ? Command{value.layout().slot(piece.part), "GETRANGE", value.name_of(piece.part), 0, last}
          : value.command(piece.part, "GETRANGE",
                          {std::to_string(value.shape.place_of(piece.begin)), std::to_string(last)});
  if (piece.end - piece.begin >= bulk_size) command.via(cluster::Line::bulk);
  return command;
}

/// Those that share a slot with one of the commands.
std::vector<std::uint32_t> parts_of(const Value& value, const std::vector<Command>& commands) {
  std::set<cluster::Slot> slots;
  for (const Command& command : commands) slots.insert(command.slot());
  std::vector<std::uint32_t> parts = value.layout().parts.list();
  std::erase_if(parts, [&](std::uint32_t part) { return !slots.contains(value.layout().slot(part)); });
  return parts;
}

/// As `on_parts`, unparsed: parsing would copy a part's bytes three times.
io::Task<std::vector<resp::Frame>> frames_of_parts(Engine& engine, const Value& value,
                                                   std::vector<Command> commands, bool writes = false,
                                                   std::size_t window = cluster::default_window) {
  if (value.seen->locks != nullptr) co_await value.seen->locks->take(*value.seen, parts_of(value, commands));
  auto replies = co_await cluster::frames(engine.sender(), std::move(commands), window);
  co_await engine.store().check_fresh(value.seen);
  const auto failed = [](std::string_view reply) { return resp::is_error(reply) || resp::is_null(reply); };
  const auto first = std::ranges::find_if(replies, failed);
  if (first == replies.end()) co_return std::move(replies);

  const auto unsure = std::ranges::find_if(
      replies, [](std::string_view reply) { return resp::fault_of(reply).may_have_run(); });
  if (unsure != replies.end()) co_await io::fail(std::string{resp::payload(*unsure)});
  if (resp::is_null(*first)) co_await give_up(engine, value.seen);
  std::string error{resp::is_wrong_type(*first) ? io::outdated : resp::payload(*first)};
  co_await io::took_effect(writes && !std::ranges::all_of(replies, failed));
  co_await io::fail(error);
  co_return std::move(replies);
}

/// Appends what `read` gives.
io::Task<> read_onto(Engine& engine, const Value& value, std::uint64_t begin, std::uint64_t end,
                     std::string& bytes) {
  const std::size_t start = bytes.size();
  const std::uint64_t batch = batch_for(value.shape.span);
  for (std::uint64_t from = begin; from < end;) {
    const std::uint64_t to = std::min(end, (from / batch + 1) * batch);
    const std::vector<Piece> pieces = value.stored(from, to);
    from = to;
    std::vector<Command> commands;
    commands.reserve(pieces.size());
    for (const Piece& piece : pieces) commands.push_back(fetch(value, piece));
    const auto replies = co_await frames_of_parts(engine, value, std::move(commands));
    for (std::size_t i = 0; i < pieces.size(); ++i) {
      std::string_view text = resp::payload(replies[i]);
      if (reads_marker(value, pieces[i])) {
        if (text.size() < marker_size || !text.starts_with(marker_start))
          co_await give_up(engine, value.seen);
        text.remove_prefix(marker_size);
      }
      // A raw part has no marker, so only a new look at its length can tell what became of it.
      if (value.shape.raw && text.size() < pieces[i].end - pieces[i].begin) co_await io::start_over();
      bytes.resize(start + (pieces[i].begin - begin));
      bytes.append(text.substr(0, pieces[i].end - pieces[i].begin));
    }
  }
  bytes.resize(start + (end - begin));
  co_return {};
}

}  // namespace

std::uint64_t batch_for(std::uint64_t span) {
  constexpr std::uint64_t most_parts = 1024;
  return std::clamp<std::uint64_t>(batch_bytes / span, 1, most_parts) * span;
}

std::vector<Piece> Value::stored(std::uint64_t begin, std::uint64_t end) const {
  std::vector<Piece> pieces;
  end = std::min(end, shape.length);
  while (begin < end) {
    const Piece piece = shape.piece_at(begin, end);
    if (has(piece.part)) pieces.push_back(piece);
    begin = piece.end;
  }
  return pieces;
}

std::string Value::name_of(std::uint32_t part) const {
  return aside ? parts::gate_keys(layout(), part)[1] : layout().name(part);
}

Command Value::command(std::uint32_t part, std::string_view name, const std::vector<std::string>& arguments,
                       std::string_view touched) const {
  if (!shape.raw && is_gated()) {
    return Command::eval(gated_script, layout().slot(part), 4, parts::gate_keys(layout(), part), touched,
                         name, arguments);
  }
  if (!shape.raw) return Command::eval(marked_script, layout().slot(part), 1, name_of(part), name, arguments);
  if (aside) return Command{layout().slot(part), name, name_of(part), arguments};
  const std::vector<std::string_view> words(arguments.begin(), arguments.end());
  return parts::on_part(*seen, part, name, words, resp::Words{&touched, touched.empty() ? 0U : 1U});
}

bool is_split_string(const parts::Sighting& seen) {
  return seen.descriptor && seen.descriptor->layout.kind == parts::Kind::string;
}

io::Task<Value> value_of(Engine& engine, parts::Seen seen, bool aside) {
  if (!is_split_string(*seen)) co_await io::start_over();
  if (seen->locks != nullptr) {
    auto own = std::make_shared<parts::Sighting>(*seen);
    own->descriptor = seen->locks->descriptors.at(seen->key);
    seen = std::move(own);
    aside = true;
  }
  auto shape = Shape::parse(seen->descriptor->layout.shape);
  if (!shape) co_await io::fail("ERR keyfan cannot read the descriptor of " + io::quoted(seen->key));
  Value value{seen, std::move(*shape), aside};
  if (seen->locks != nullptr && value.shape.raw) co_await io::fail(parts::needs_whole());
  if (seen->locks != nullptr && !value.shape.changes.empty()) co_await io::start_over();
  if (value.shape.raw) {
    if (value.is_stable()) engine.sample(seen->key);
    value.shape.length = co_await raw_length(engine, value);
  } else if (!value.shape.changes.empty()) {
    parts::Seen after = co_await finish_changes(engine, value);
    if (after) value.seen = std::move(after);
    value.shape.changes.clear();
  }
  co_return std::move(value);
}

io::Task<Value> current(Engine& engine, std::string key) {
  parts::Seen seen = co_await engine.store().open(std::move(key));
  co_return co_await value_of(engine, std::move(seen));
}

io::Task<Value> current(Engine& engine, const parts::Seen& seen) {
  return seen->locks != nullptr ? value_of(engine, seen) : current(engine, seen->key);
}

io::Task<std::vector<resp::Value>> on_parts(Engine& engine, const Value& value, std::vector<Command> commands,
                                            bool writes, std::size_t window) {
  const auto frames = co_await frames_of_parts(engine, value, std::move(commands), writes, window);
  std::vector<resp::Value> replies;
  replies.reserve(frames.size());
  for (const resp::Frame& frame : frames) replies.push_back(resp::Value::parse(frame));
  co_return std::move(replies);
}

io::Task<resp::Value> on_part(Engine& engine, const Value& value, Command command) {
  std::vector<Command> one;
  one.push_back(std::move(command));
  auto replies = co_await on_parts(engine, value, std::move(one));
  co_return std::move(replies[0]);
}

io::Task<std::string> read(Engine& engine, const Value& value, std::uint64_t begin, std::uint64_t end) {
  std::string bytes;
  bytes.reserve(end - begin);
  co_await read_onto(engine, value, begin, end, bytes);
  co_return std::move(bytes);
}

Reply read_as_reply(Engine& engine, const Value& value, std::uint64_t begin, std::uint64_t end) {
  resp::Frame reply = "$" + std::to_string(end - begin) + "\r\n";
  reply.reserve(reply.size() + (end - begin) + 2);
  co_await read_onto(engine, value, begin, end, reply);
  reply += "\r\n";
  co_return std::move(reply);
}

io::Task<std::string> read_all(Engine& engine, std::string key) {
  const Value value = co_await current(engine, std::move(key));
  co_return co_await read(engine, value, 0, value.shape.length);
}

bool all_zero(std::string_view bytes) {
  return bytes.empty() || (bytes[0] == '\0' && bytes.substr(1) == bytes.substr(0, bytes.size() - 1));
}

}  // namespace keyfan::chunked
