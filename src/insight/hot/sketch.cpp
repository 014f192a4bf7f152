#include "insight/hot/sketch.hpp"

#include <xxhash.h>

#include <algorithm>

#include "cluster/command_table.hpp"
#include "engine/call.hpp"
#include "insight/hot/ranking.hpp"
#include "parts/layout.hpp"
#include "resp/framer.hpp"
#include "resp/request_parser.hpp"

namespace keyfan::hot {
namespace {

using namespace std::chrono_literals;

/// Beside moving this much, a look at the request costs nothing.
constexpr std::size_t always_seen = std::size_t{64} << 10;
/// The room for a request's words that is kept for the next one.
constexpr std::size_t most_words_kept = 4096;

/// A string's length or a collection's frame; other replies hold no value.
std::size_t value_size(std::string_view reply) {
  if (reply.empty() || resp::is_null(reply)) return 0;
  if (reply[0] == '$') return resp::payload(reply).size();
  const bool is_collection = reply[0] == '*' || reply[0] == '%' || reply[0] == '~';
  return is_collection ? resp::open_collection(reply).body.size() : 0;
}

/// How many commands the request has run, if it is EXEC.
std::size_t commands_run(std::string_view request, std::string_view reply) {
  constexpr std::string_view head = "*1\r\n$4\r\n";
  const bool is_exec = request.size() == head.size() + 6 && resp::is(request.substr(head.size(), 4), "exec");
  return is_exec && reply.starts_with('*') && !resp::is_null(reply) ? resp::open_collection(reply).count : 0;
}

/// A key's part in a request and its reply.
struct Share {
  double bytes = 0;
  std::size_t value = 0;
};

/// Divides a request and its reply among their keys. Only MGET and MSET say which bytes are whose; the keys
/// of other commands get equal shares, and a value only if they are alone.
class Shares {
 public:
  Shares(const cluster::CommandInfo& info, resp::Words words, std::size_t keys, std::size_t request_size,
         std::string_view reply)
      : words_(words), reply_(reply) {
    std::size_t common = request_size + reply.size();
    if (keys == 1 && info.name != "mget") {
      shape_ = Shape::alone;
    } else if (info.name == "mget" && reply.starts_with('*')) {
      shape_ = Shape::in_reply;
      reply_ = resp::open_collection(reply).body;
      common -= reply_.size();
    } else if (info.name == "mset" || info.name == "msetnx") {
      shape_ = Shape::in_request;
      for (std::size_t i = 2; i < words.size(); i += 2) common -= words[i].size();
    }
    each_ = static_cast<double>(common) / static_cast<double>(keys);
  }

  /// Ask for each key, in order.
  Share next(std::size_t word) {
    if (shape_ == Shape::in_reply) {
      const std::string_view element = reply_.substr(0, resp::Framer{}.scan(reply_).size);
      reply_.remove_prefix(element.size());
      return {each_ + static_cast<double>(element.size()), value_size(element)};
    }
    if (shape_ == Shape::in_request && word + 1 < words_.size())
      return {each_ + static_cast<double>(words_[word + 1].size()), words_[word + 1].size()};
    if (shape_ != Shape::alone || resp::is_error(reply_)) return {each_, 0};
    std::size_t sent = 0;
    for (const std::string_view argument : words_.subspan(word + 1)) sent += argument.size();
    return {each_, std::max(sent, value_size(reply_))};
  }

 private:
  enum class Shape : std::uint8_t { equal, alone, in_reply, in_request };

  resp::Words words_;
  std::string_view reply_;
  Shape shape_ = Shape::equal;
  double each_ = 0;
};

}  // namespace

struct Sketch::State {
  /// Fills in `parsed` and `keys`. Null if the request names no key.
  const cluster::CommandInfo* read(const cluster::CommandTable* commands, std::string_view request) {
    keys.clear();
    if (commands == nullptr) return nullptr;
    resp::RequestParser{}.parse(request, parsed);
    const cluster::CommandInfo* info = commands->find(parsed.words);
    if (info == nullptr || !info->accepts(parsed.words.size())) return nullptr;
    if (!info->read_only && info->has("pubsub")) return nullptr;
    info->find_keys(parsed.words, keys);
    return keys.empty() ? nullptr : info;
  }

  /// Fills in what the request that was read needs of this key.
  void judge(Use& use, const cluster::KeyPosition& key, bool queued, io::Instant now) const {
    const CommandSpec* spec = specs ? specs->named(use.command) : nullptr;
    if (spec == nullptr) return;
    std::optional<parts::Kind> kind = insight::kind_of(*spec);
    if (!kind) kind = requests.kind_of(use.hash, now);
    use.kind = kind.value_or(insight::likeliest_kind);
    use.need = insight::need_of({spec, parsed.words, keys}, key, use.kind, queued);
  }

  [[nodiscard]] const Ranking& by(Measure measure) const {
    if (measure == Measure::size) return sizes;
    return measure == Measure::bytes ? bytes : requests;
  }

  resp::RequestParser::Parsed parsed;
  std::vector<cluster::KeyPosition> keys;

  /// Guards the rest. Another thread takes it only for a merge, or to change `specs`.
  std::mutex mutex;
  std::shared_ptr<const Commands> specs;
  Ranking requests{Ranking::Kind::sum, 5s};
  Ranking bytes{Ranking::Kind::sum, 5s};
  Ranking sizes{Ranking::Kind::maximum, 1h};
};

Sketch::Sketch(std::size_t large, std::uint64_t seed)
    : large_(large), requests_(seed), bytes_(~seed), state_(std::make_unique<State>()) {}

Sketch::~Sketch() = default;

void Sketch::note(const cluster::CommandTable* commands, std::string_view request, std::string_view reply,
                  io::Instant now) {
  if (now >= second_ends_) {
    second_ends_ = now + 1s;
    requests_.restart();
    bytes_.restart();
  }
  const std::size_t size = request.size() + reply.size();
  const bool queued = queued_ > 0;
  queued_ = queued ? queued_ - 1 : commands_run(request, reply);
  const Picked picked{.by_requests = requests_.picks(1), .by_bytes = bytes_.picks(size)};
  if (picked.by_requests || picked.by_bytes || size >= large_) [[unlikely]]
    examine(commands, request, reply, now, picked, queued);
}

void Sketch::examine(const cluster::CommandTable* commands, std::string_view request, std::string_view reply,
                     io::Instant now, Picked picked, bool queued) {
  State& state = *state_;
  const std::size_t size = request.size() + reply.size();
  if (const cluster::CommandInfo* info = state.read(commands, request)) {
    const double request_weight = picked.by_requests ? requests_.weight(1) : 0;
    const double byte_weight = picked.by_bytes ? bytes_.weight(size) : 0;
    Shares shares{*info, state.parsed.words, state.keys.size(), request.size(), reply};
    const std::scoped_lock lock{state.mutex};
    for (const cluster::KeyPosition& position : state.keys) {
      const std::string_view key = state.parsed.words[position.word];
      const Share share = shares.next(position.word);
      if (!picked.by_requests && !picked.by_bytes && share.value < large_) continue;
      if (key.starts_with(parts::reserved_prefix)) continue;
      Use use{key, XXH3_64bits(key.data(), key.size()), info->name, position.written};
      if (state.keys.size() == 1 && !use.writes)
        use.request_hash = XXH3_64bits(request.data(), request.size());
      state.judge(use, position, queued, now);
      if (picked.by_requests) state.requests.add(use, request_weight, now);
      if (picked.by_bytes) state.bytes.add(use, byte_weight * share.bytes, now);
      if (share.value > 0) state.sizes.add(use, static_cast<double>(share.value), now);
    }
  }
  if (picked.by_requests) requests_.draw_again(1, state.keys.size());
  if (picked.by_bytes) bytes_.draw_again(size, state.keys.size());
  if (state.parsed.words.capacity() > most_words_kept) {
    state.parsed = {};
    state.keys = std::vector<cluster::KeyPosition>{};
  }
}

Sketch& Sketches::add(std::size_t warned_size, std::uint64_t seed) {
  const std::scoped_lock lock{mutex_};
  Sketch& sketch = sketches_.emplace_back(std::min(warned_size, always_seen), seed);
  sketch.state_->specs = commands_;
  return sketch;
}

void Sketches::use(std::shared_ptr<const Commands> commands) {
  const std::scoped_lock lock{mutex_};
  commands_ = std::move(commands);
  for (Sketch& sketch : sketches_) {
    const std::scoped_lock sketch_lock{sketch.state_->mutex};
    sketch.state_->specs = commands_;
  }
}

std::vector<Row> Sketches::worst(Measure measure, io::Instant now) const {
  std::map<std::uint64_t, Row> merged;
  io::Instant since = started_;
  {
    const std::scoped_lock lock{mutex_};
    for (const Sketch& sketch : sketches_) {
      const std::scoped_lock sketch_lock{sketch.state_->mutex};
      const Ranking& ranking = sketch.state_->by(measure);
      ranking.merge_into(merged, now);
      since = std::max(since, ranking.since(now));
    }
  }
  const std::chrono::duration<double> covered = std::max<io::Duration>(now - since, 1s);
  const double divisor = measure == Measure::size ? 1 : covered.count();
  std::vector<Row> rows;
  rows.reserve(merged.size());
  for (auto& [hash, row] : merged) {
    row.figure /= divisor;
    row.written /= divisor;
    rows.push_back(std::move(row));
  }
  std::sort(rows.begin(), rows.end(), [](const Row& a, const Row& b) {
    return a.figure != b.figure ? a.figure > b.figure : a.key < b.key;
  });
  return rows;
}

}  // namespace keyfan::hot
