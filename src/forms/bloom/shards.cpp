#include "forms/bloom/shards.hpp"

#include <charconv>
#include <map>

#include "forms/splitting/loss.hpp"
#include "forms/splitting/plain.hpp"
#include "parts/failures.hpp"
#include "resp/framer.hpp"

namespace keyfan::bloom {
namespace {

using cluster::Command;

const cluster::Script add_script{
    "",
#include "forms/bloom/add.lua.inc"
};

const cluster::Script count_script{
    "no-writes",
#include "forms/bloom/count.lua.inc"
};

/// The words of one command on a part.
class PartWords {
 public:
  /// The thread's one set of them, emptied: what it held is no longer valid.
  static PartWords& begin(const parts::Layout& layout, std::uint32_t part, Tier tier, std::size_t items) {
    thread_local PartWords words;
    std::size_t numbers = 8 + tier.size();
    for (const Layer& layer : tier) numbers += items * (1 + layer.hashes);
    layout.name(part, words.name_);
    words.digits_.resize(numbers * longest_number);
    words.words_.clear();
    words.written_ = 0;
    return words;
  }

  template <class... Word>
  void add(const Word&... words) {
    (add_word(words), ...);
  }
  [[nodiscard]] std::string_view name() const { return name_; }
  [[nodiscard]] resp::Words all() const { return words_; }

 private:
  static constexpr std::size_t longest_number = 20;

  void add_word(std::string_view word) { words_.push_back(word); }
  void add_word(std::uint64_t number) {
    char* start = digits_.data() + written_;
    words_.emplace_back(start, std::to_chars(start, start + longest_number, number).ptr);
    written_ += words_.back().size();
  }

  std::string name_;
  std::string digits_;
  std::vector<std::string_view> words_;
  std::size_t written_ = 0;
};

/// Reads the last layer's seal, then for each item and layer the part's first marker and the item's bits. The
/// marker is read as -1, so the reply can be cut into runs without knowing the shape.
resp::Words reading(const parts::Layout& layout, std::uint32_t part, Tier tier, std::span<const Hash> items) {
  PartWords& words = PartWords::begin(layout, part, tier, items.size());
  words.add("BITFIELD_RO", words.name(), "GET", "u1", tier.back().seal());
  for (const Hash item : items) {
    for (const Layer& layer : tier) {
      words.add("GET", "i1", tier.front().marker());
      for (std::uint32_t hash = 0; hash < layer.hashes; ++hash)
        words.add("GET", "u1", layer.bit_of(item, hash));
    }
  }
  return words.all();
}

/// The reply to `reading`.
class Bits {
 public:
  explicit Bits(std::string_view frame) : runs_(resp::open_collection(frame).body) {
    is_sealed = runs_.starts_with(":1");
    runs_.remove_prefix(std::string_view{":0\r\n"}.size());
    has_marker = runs_.starts_with(marker);
  }

  /// Takes the runs of one item, or all that are left. True if one has every bit set.
  bool take_item(std::size_t layers = std::string_view::npos) {
    bool found = false;
    for (; layers > 0 && runs_.starts_with(marker); --layers) {
      const std::string_view run = runs_.substr(0, runs_.find(marker, 1));
      found |= run.find('0') == std::string_view::npos;
      runs_.remove_prefix(run.size());
    }
    return found;
  }

  bool is_sealed;
  bool has_marker;

 private:
  static constexpr std::string_view marker = ":-1";

  std::string_view runs_;
};

/// EVAL of add.lua, in full.
resp::Words adding(const parts::Layout& layout, const Shape& shape, std::uint32_t part, Tier tier,
                   std::span<const Hash> items) {
  PartWords& words = PartWords::begin(layout, part, tier, items.size());
  words.add("EVAL", add_script.text(), "1", words.name(), tier.front().marker(),
            shape.is_used(part) ? "1" : "0", tier.back().marker(), tier.back().room,
            shape.scales() ? "1" : "0", tier.size());
  for (const Layer& layer : tier) words.add(layer.hashes);
  for (const Hash item : items) {
    for (const Layer& layer : tier) {
      for (std::uint32_t hash = 0; hash < layer.hashes; ++hash) words.add(layer.bit_of(item, hash));
    }
  }
  return words.all();
}

/// For a letter of add.lua. Nothing if the item belongs in a later layer.
std::optional<Answer> answer_to(char letter, bool scales) {
  if (letter != 'f') return letter == '1' ? Answer::yes : Answer::no;
  return scales ? std::nullopt : std::optional{Answer::full};
}

// A sealed shard turns back even the shortcuts that it could answer, so that none overtakes one that it
// cannot.
template <bool is_used>
bool settle_reading(io::Bytes& reply, resp::Protocol protocol) {
  if (resp::is_error(reply.view())) return splitting::unless_wrong_type(reply, protocol);
  Bits bits{reply.view()};
  if ((is_used && !bits.has_marker) || bits.is_sealed) return false;
  reply = io::Bytes::copy(frame_of(bits.take_item() ? Answer::yes : Answer::no, protocol));
  return true;
}

template <bool scales>
bool settle_adding(io::Bytes& reply, resp::Protocol protocol) {
  if (resp::is_error(reply.view())) return splitting::unless_wrong_type(reply, protocol);
  const std::string_view letters = resp::payload(reply.view());
  if (letters.empty() || letters[0] == 's') return false;
  const std::optional<Answer> answer = answer_to(letters[0], scales);
  if (answer) reply = io::Bytes::copy(frame_of(*answer, protocol));
  return answer.has_value();
}

/// The items that one command brings to a part.
struct Group {
  std::size_t tier = 0;
  std::vector<std::size_t> places;  ///< In the batch.
  std::vector<Hash> hashes;
};

struct Groups {
  void add(const Shape& shape, std::size_t tier, std::size_t place, Hash hash) {
    Group& group = by_part[shape.tier(tier).front().part_of(hash)];
    group.tier = tier;
    group.places.push_back(place);
    group.hashes.push_back(hash);
  }

  std::map<std::uint32_t, Group> by_part;
};

void note_error(std::string_view reply, Visit& result) {
  if (resp::is_wrong_type(reply)) {
    result.fenced = true;
  } else if (!io::Fault::of(result.error).may_have_run()) {
    result.error = resp::payload(reply);
  }
}

/// What an item's shards showed.
struct Trail {
  bool found = false;
  std::optional<std::size_t> first_open;  ///< The first tier whose shard is not sealed.
  bool ends_sealed = false;
  std::string_view error;  ///< The reply of a shard that gave no answer.
};

/// Reads every tier, not only up to an open shard: a failover may have taken that one's seal. It answers the
/// items that it finds with `if_found`, and gives the trails of the others. If a shard showed nothing that
/// counts for one of those, `result` says why, and there are none.
io::Task<std::vector<Trail>> follow(Engine& engine, const parts::Layout& layout, const Shape& shape,
                                    std::span<Item> items, Answer if_found, Visit& result) {
  Groups groups;
  const std::size_t tiers = shape.tiers();
  for (std::size_t place = 0; place < items.size(); ++place) {
    for (std::size_t tier = 0; tier < tiers && !items[place].answer; ++tier)
      groups.add(shape, tier, place, items[place].hash);
  }
  std::vector<Command> commands;
  commands.reserve(groups.by_part.size());
  for (const auto& [part, group] : groups.by_part)
    commands.emplace_back(layout.slot(part), reading(layout, part, shape.tier(group.tier), group.hashes));
  const auto replies = co_await cluster::frames(engine.sender(), std::move(commands));

  std::vector<Trail> trails(items.size());
  auto next = replies.begin();
  for (const auto& [part, group] : groups.by_part) {
    const std::string_view reply = *next++;
    if (resp::is_error(reply)) {
      result.fenced |= resp::is_wrong_type(reply);
      for (const std::size_t place : group.places) trails[place].error = reply;
      continue;
    }
    Bits bits{reply};
    result.lost |= shape.is_used(part) && !bits.has_marker;
    for (const std::size_t place : group.places) {
      Trail& trail = trails[place];
      trail.found |= bits.take_item(shape.tier(group.tier).size());
      trail.ends_sealed = bits.is_sealed;
      if (!bits.is_sealed && !trail.first_open) trail.first_open = group.tier;
    }
  }
  for (const Trail& trail : trails) {
    if (!trail.found && !trail.error.empty()) note_error(trail.error, result);
  }
  if (result.fenced || result.lost || !result.error.empty()) trails.clear();
  for (std::size_t place = 0; place < trails.size(); ++place) {
    if (trails[place].found) items[place].answer = if_found;
  }
  co_return std::move(trails);
}

}  // namespace

io::Task<Visit> look_up(Engine& engine, const parts::Layout& layout, const Shape& shape,
                        std::span<Item> items) {
  Visit result;
  const std::vector<Trail> trails = co_await follow(engine, layout, shape, items, Answer::yes, result);
  for (std::size_t place = 0; place < trails.size(); ++place) {
    if (items[place].answer) continue;
    result.outgrown |= trails[place].ends_sealed;
    if (!trails[place].ends_sealed) items[place].answer = Answer::no;
  }
  co_return std::move(result);
}

io::Task<Visit> add(Engine& engine, const parts::Layout& layout, const Shape& shape, std::span<Item> items) {
  Visit result;
  std::vector<Trail> trails(items.size(), Trail{.first_open = 0});
  if (shape.tiers() > 1) trails = co_await follow(engine, layout, shape, items, Answer::no, result);
  Groups groups;
  for (std::size_t place = 0; place < trails.size(); ++place) {
    if (items[place].answer) continue;
    const std::optional<std::size_t> tier = trails[place].first_open;
    if (tier) groups.add(shape, *tier, place, items[place].hash);
    result.outgrown |= !tier;
  }
  std::vector<Command> commands;
  commands.reserve(groups.by_part.size());
  for (const auto& [part, group] : groups.by_part) {
    const resp::Words words = adding(layout, shape, part, shape.tier(group.tier), group.hashes);
    commands.push_back(Command::eval(add_script, layout.slot(part), 1, words.subspan(3)));
  }
  const auto replies = co_await cluster::frames(engine.sender(), std::move(commands));

  auto next = replies.begin();
  for (const auto& [part, group] : groups.by_part) {
    const std::string_view reply = *next++;
    if (!shape.is_used(part)) result.created.add(part);
    if (resp::is_error(reply)) {
      note_error(reply, result);
      continue;
    }
    const std::string_view letters = resp::payload(reply);
    result.lost |= letters.empty();
    for (std::size_t i = 0; i < letters.size(); ++i) {
      Item& item = items[group.places[i]];
      item.answer = answer_to(letters[i], shape.scales());
      result.outgrown |= !item.answer && group.tier + 1 == shape.tiers();
    }
  }
  co_return std::move(result);
}

io::Task<std::int64_t> count_items(Engine& engine, parts::Seen seen, const Shape& shape) {
  const parts::Layout& layout = seen->descriptor->layout;
  std::vector<Command> commands;
  std::vector<bool> must_exist;
  for (const Layer& layer : shape.layers) {
    for (std::uint32_t part = layer.first_part; part < layer.first_part + layer.shards; ++part) {
      commands.push_back(
          Command::eval(count_script, layout.slot(part), 1, layout.name(part), layer.marker(), layer.hashes));
      commands.back().via(cluster::Line::bulk);
      must_exist.push_back(layer.offset == 0 && shape.is_used(part));
    }
  }
  const auto counts = co_await cluster::try_all(engine.sender(), std::move(commands), cluster::bulk_window);
  co_await engine.store().check_fresh(seen);

  std::int64_t items = 0;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    if (counts[i].is_wrong_type()) co_await io::start_over();
    if (counts[i].is_error()) co_await io::fail(counts[i].text);
    if (counts[i].integer < 0 && must_exist[i]) co_await give_up(engine, seen);
    items += std::max<std::int64_t>(counts[i].integer, 0);
  }
  co_return items;
}

bool item_shortcut(const Call& call, const parts::Descriptor& descriptor, Shortcut& shortcut) {
  const parts::Layout& layout = descriptor.layout;
  const auto shape = Shape::of(layout);
  if (!shape || shape->tiers() > 1 || call.words.size() != 3) return false;
  const Hash item = Hash::of(call.words[2]);
  const std::uint32_t part = shape->layers[0].part_of(item);
  if (call.spec->read_only) {
    shortcut.settle = shape->is_used(part) ? settle_reading<true> : settle_reading<false>;
    shortcut.wire = resp::request(reading(layout, part, shape->layers, {&item, 1}));
  } else {
    if (!shape->is_used(part)) return false;
    shortcut.settle = shape->scales() ? settle_adding<true> : settle_adding<false>;
    // The script goes in full: a NOSCRIPT would let the commands behind this one overtake it.
    shortcut.wire = resp::request(adding(layout, *shape, part, shape->layers, {&item, 1}));
  }
  shortcut.slot = layout.slot(part);
  // A command that knows of a newer layer must not overtake one that does not.
  shortcut.way |= std::uint64_t{shape->layers.size()} << 40;
  return true;
}

std::string_view frame_of(Answer answer, resp::Protocol protocol) {
  if (answer == Answer::full) return "-ERR non scaling filter is full\r\n";
  if (protocol == resp::Protocol::resp3) return answer == Answer::yes ? "#t\r\n" : "#f\r\n";
  return answer == Answer::yes ? ":1\r\n" : ":0\r\n";
}

}  // namespace keyfan::bloom
