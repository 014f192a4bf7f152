#include "strategies/bloom/shards.hpp"

#include <cmath>
#include <map>

#include "cluster/errors.hpp"
#include "resp/framer.hpp"
#include "strategies/chunked/value.hpp"
#include "strategies/plain.hpp"

namespace keyfan::strategies::bloom {
namespace {

using cluster::Command;

/// The BITFIELD for some items of one shard: the marker, then each item's bits. Valid until the next call.
resp::Words words_for(const parts::Layout& layout, const Shape& shape, std::uint32_t shard,
                      std::span<const std::uint64_t> seeds, bool writes) {
  constexpr std::size_t longest_offset = 20;
  thread_local std::string name;
  thread_local std::string digits;
  thread_local std::vector<std::string_view> words;
  const std::size_t fields = 1 + seeds.size() * shape.hashes;
  layout.name(shard, name);
  digits.resize(fields * longest_offset);
  words.resize(2 + fields * 4);

  char* digit = digits.data();
  std::string_view* word = words.data();
  const auto add_field = [&](std::uint64_t bit, bool sets) {
    char* end = std::to_chars(digit, digit + longest_offset, bit).ptr;
    *word++ = sets ? "SET" : "GET";
    *word++ = "u1";
    *word++ = {std::exchange(digit, end), end};
    if (sets) *word++ = "1";
  };
  *word++ = writes ? "BITFIELD" : "BITFIELD_RO";
  *word++ = name;
  add_field(shape.bits(), writes && !shape.is_used(shard));
  for (const std::uint64_t seed : seeds) {
    for (std::uint32_t hash = 0; hash < shape.hashes; ++hash) add_field(shape.bit_of(seed, hash), writes);
  }
  return {words.data(), word};
}

/// The reply to such a command: what each bit was before it.
class Bits {
 public:
  explicit Bits(std::string_view frame) : body_(resp::open_collection(frame).body) {}

  [[nodiscard]] bool has_marker() const { return body_.starts_with(":1"); }
  /// Whether every bit of one of the items was set.
  [[nodiscard]] bool had(std::size_t item, std::size_t hashes) const {
    return body_.substr(width + item * hashes * width, hashes * width).find('0') == std::string_view::npos;
  }
  [[nodiscard]] bool had_only_item() const { return had(0, body_.size() / width - 1); }

 private:
  static constexpr std::size_t width = std::string_view{":0\r\n"}.size();

  std::string_view body_;
};

template <bool writes, bool is_used>
bool settle(io::Bytes& reply, resp::Protocol protocol) {
  if (resp::is_error(reply.view())) return splitting::unless_wrong_type(reply, protocol);
  const Bits bits{reply.view()};
  if (is_used && !bits.has_marker()) return false;
  reply = io::Bytes::copy(frame_of(bits.had_only_item() != writes, protocol));
  return true;
}

struct Group {
  std::vector<Item*> items;
  std::vector<std::uint64_t> seeds;
};

}  // namespace

io::Task<Visit> visit(Engine& engine, const parts::Layout& layout, Shape shape, std::span<Item> items,
                      bool writes) {
  std::map<std::uint32_t, Group> groups;
  for (Item& item : items) {
    if (item.answer) continue;
    const Place place = shape.place_of(item.text);
    Group& group = groups[place.shard];
    group.items.push_back(&item);
    group.seeds.push_back(place.seed);
  }
  std::vector<Command> commands;
  commands.reserve(groups.size());
  for (const auto& [shard, group] : groups)
    commands.emplace_back(layout.slot(shard), words_for(layout, shape, shard, group.seeds, writes));
  const auto replies = co_await cluster::frames(engine.sender(), std::move(commands));

  Visit result;
  auto next = replies.begin();
  for (const auto& [shard, group] : groups) {
    const std::string_view reply = *next++;
    if (writes && !shape.is_used(shard)) result.created.add(shard);
    if (resp::is_wrong_type(reply)) {
      result.fenced = true;
    } else if (resp::is_error(reply)) {
      if (!cluster::says_unknown_outcome(result.error)) result.error = resp::payload(reply);
    } else if (const Bits bits{reply}; shape.is_used(shard) && !bits.has_marker()) {
      result.lost = true;
    } else {
      for (std::size_t i = 0; i < group.items.size(); ++i)
        group.items[i]->answer = bits.had(i, shape.hashes) != writes;
    }
  }
  co_return std::move(result);
}

io::Task<> note_used(Engine& engine, parts::Seen seen, parts::PartSet shards, parts::ReplicaBarrier barrier) {
  constexpr int most_tries = 3;
  // A failover must not keep the note and drop the shard, which would take the whole filter with it.
  std::optional<cluster::Slot> only;
  if (shards.size() == 1) only = seen->descriptor->layout.slot(shards.list()[0]);
  const bool replicated = co_await barrier.pass(only);
  if (!replicated) co_return {};

  const parts::Id id = seen->descriptor->layout.id;
  for (int tries = 0; tries < most_tries && seen->descriptor && seen->descriptor->layout.id == id; ++tries) {
    const auto shape = Shape::of(seen->descriptor->layout);
    if (!shape) break;
    parts::Descriptor next = *seen->descriptor;
    next.layout.shape = shape->text(shards);
    if (next.layout == seen->descriptor->layout) break;
    const parts::Seen after = co_await engine.store().swap(seen, std::move(next));
    if (after) break;
    seen = co_await engine.store().open(seen->key);
  }
  co_return {};
}

io::Task<std::int64_t> count_items(Engine& engine, parts::Seen seen, Shape shape) {
  const parts::Layout& layout = seen->descriptor->layout;
  std::vector<Command> commands;
  commands.reserve(shape.shards);
  for (std::uint32_t shard = 0; shard < shape.shards; ++shard)
    commands.emplace_back(layout.slot(shard), "BITCOUNT", layout.name(shard)).via(cluster::Line::bulk);
  const auto counts = co_await cluster::try_all(engine.sender(), std::move(commands), cluster::bulk_window);
  co_await engine.store().check_fresh(seen);

  double items = 0;
  for (std::uint32_t shard = 0; shard < shape.shards; ++shard) {
    const resp::Value& count = counts[shard];
    if (count.is_wrong_type()) co_await io::fail(std::string{parts::outdated});
    if (count.is_error()) co_await io::fail(count.text);
    if (count.integer == 0 && shape.is_used(shard)) co_await chunked::give_up(engine, seen);
    if (count.integer > 0) items += shape.items_behind(count.integer - 1);
  }
  co_return std::llround(items);
}

bool item_shortcut(const Call& call, const parts::Descriptor& descriptor, Shortcut& shortcut) {
  const auto shape = Shape::of(descriptor.layout);
  if (!shape || call.words.size() != 3) return false;
  const bool writes = !call.info->read_only;
  const Place place = shape->place_of(call.words[2]);
  if (shape->is_used(place.shard)) {
    shortcut.settle = writes ? settle<true, true> : settle<false, true>;
  } else {
    if (writes) return false;
    shortcut.settle = settle<false, false>;
  }
  shortcut.slot = descriptor.layout.slot(place.shard);
  shortcut.wire = resp::request(words_for(descriptor.layout, *shape, place.shard, {&place.seed, 1}, writes));
  return true;
}

std::string_view frame_of(bool answer, resp::Protocol protocol) {
  if (protocol == resp::Protocol::resp3) return answer ? "#t\r\n" : "#f\r\n";
  return answer ? ":1\r\n" : ":0\r\n";
}

}  // namespace keyfan::strategies::bloom
