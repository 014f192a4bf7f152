#include <algorithm>
#include <cstring>
#include <utility>

#include "engine/dialect.hpp"
#include "engine/events/announce.hpp"
#include "forms/chunked/chunked.hpp"
#include "forms/chunked/replacement.hpp"
#include "forms/splitting/splitting.hpp"
#include "forms/stores/own_source.hpp"
#include "forms/stores/staging.hpp"
#include "parts/failures.hpp"

namespace keyfan::chunked {
namespace {

enum class Operation : std::uint8_t {
  conjunction,
  disjunction,
  difference,
  negation,
  // Not every server has those from here on.
  only_first,
  only_others,
  first_and_others,
  exactly_one,
};

std::optional<Operation> operation_named(std::string_view word) {
  if (resp::is(word, "and")) return Operation::conjunction;
  if (resp::is(word, "or")) return Operation::disjunction;
  if (resp::is(word, "xor")) return Operation::difference;
  if (resp::is(word, "not")) return Operation::negation;
  if (resp::is(word, "diff")) return Operation::only_first;
  if (resp::is(word, "diff1")) return Operation::only_others;
  if (resp::is(word, "andor")) return Operation::first_and_others;
  if (resp::is(word, "one")) return Operation::exactly_one;
  return std::nullopt;
}

struct Operand {
  std::string key;
  std::optional<Value> split;
  bool ended = false;
  const stores::Hold* hold = nullptr;  ///< If this key is the one that it holds.
};

/// A stretch of a string: `bytes`, and zeros after them up to `size`.
struct Stretch {
  std::string bytes;
  std::uint64_t size = 0;
};

io::Task<resp::Value> run(Engine& engine, std::vector<std::string> words) {
  const resp::Frame frame = co_await engine.step(std::move(words));
  resp::Value reply = resp::Value::parse(frame);
  if (reply.is_error()) co_await io::fail(reply.text);
  co_return std::move(reply);
}

io::Task<Operand> open_operand(Engine& engine, std::string key, const stores::Hold* hold) {
  Operand operand{key};
  if (hold != nullptr && hold->seen()->key == key) {
    operand.hold = hold;
    operand.split = co_await value_of(engine, hold->seen(), true);
    co_return std::move(operand);
  }
  const LiveRule* rule = engine.rules()->find(key);
  if (rule == nullptr || !form_of(*rule).splits) co_return std::move(operand);
  const parts::Seen seen = co_await engine.store().open(key);
  if (is_split_string(*seen)) operand.split = co_await value_of(engine, seen);
  co_return std::move(operand);
}

io::Task<Stretch> fetch(Engine& engine, Operand& operand, std::uint64_t begin, std::uint64_t count) {
  Stretch stretch;
  if (operand.ended) co_return std::move(stretch);
  if (operand.split) {
    stretch.size = std::min(count, operand.split->shape.length - begin);
    const std::vector<Piece> pieces = operand.split->stored(begin, begin + count);
    if (!pieces.empty()) {
      // A long BITOP outlasts the time for which one look at the descriptor is trusted.
      if (operand.hold != nullptr) {
        operand.split->seen = operand.hold->seen();
      } else if (engine.store().now() - operand.split->seen->asked > parts::lease_time) {
        const parts::Seen seen = co_await engine.store().open(operand.key);
        if (!seen->descriptor || seen->descriptor->layout.id != operand.split->layout().id)
          co_await io::start_over();
        operand.split->seen = seen;
      }
      stretch.bytes = co_await read(engine, *operand.split, begin, pieces.back().end);
    }
  } else {
    std::vector<std::string> words{"GETRANGE", operand.key, std::to_string(begin),
                                   std::to_string(begin + count - 1)};
    resp::Value reply = co_await run(engine, std::move(words));
    stretch.bytes = std::move(reply.text);
    stretch.size = stretch.bytes.size();
  }
  operand.ended = stretch.size < count;
  co_return std::move(stretch);
}

void combine(Operation operation, Stretch& result, Stretch other) {
  result.size = std::max(result.size, other.size);
  // AND keeps the shorter bytes, OR and XOR the longer.
  if ((operation == Operation::conjunction) == (other.bytes.size() < result.bytes.size()))
    std::swap(result.bytes, other.bytes);
  const std::size_t common = std::min(result.bytes.size(), other.bytes.size());
  char* into = result.bytes.data();
  const char* from = other.bytes.data();
  const auto apply = [&](std::size_t at, std::size_t size) {
    std::uint64_t a = 0;
    std::uint64_t b = 0;
    std::memcpy(&a, into + at, size);
    std::memcpy(&b, from + at, size);
    a = operation == Operation::conjunction ? a & b : operation == Operation::disjunction ? a | b : a ^ b;
    std::memcpy(into + at, &a, size);
  };
  for (std::size_t at = 0; at + 8 <= common; at += 8) apply(at, 8);
  apply(common / 8 * 8, common % 8);
}

/// Takes in the same stretch of one operand after another.
class Fold {
 public:
  explicit Fold(Operation operation) : operation_(operation) {}

  void add(Stretch next) {
    using enum Operation;
    if (!std::exchange(has_first_, true)) {
      first_ = std::move(next);
    } else if (operation_ < negation) {
      combine(operation_, first_, std::move(next));
    } else if (operation_ == exactly_one) {
      Stretch again = next;
      combine(conjunction, again, first_);
      combine(disjunction, others_, std::move(again));
      combine(disjunction, first_, std::move(next));
    } else {
      combine(disjunction, others_, std::move(next));
    }
  }

  Stretch take() {
    using enum Operation;
    if (operation_ == negation) combine(difference, first_, {std::string(first_.size, '\xff')});
    if (operation_ <= negation) return std::move(first_);
    Stretch result = first_;
    combine(conjunction, result, others_);
    if (operation_ != first_and_others)
      combine(difference, result, std::move(operation_ == only_others ? others_ : first_));
    return result;
  }

 private:
  Operation operation_;
  bool has_first_ = false;
  /// AND, OR and XOR fold all into `first_`. For ONE these are the bits seen at all, and those seen again.
  Stretch first_;
  Stretch others_;
};

/// One stretch of the result. It is shorter than `count` only at the end.
io::Task<Stretch> compute(Engine& engine, Operation operation, std::span<Operand> operands,
                          std::uint64_t begin, std::uint64_t count) {
  Fold result{operation};
  while (!operands.empty()) {
    const auto some = operands.first(std::min(operands.size(), cluster::bulk_window));
    operands = operands.subspan(some.size());
    std::vector<io::Task<Stretch>> fetches;
    for (Operand& operand : some) fetches.push_back(fetch(engine, operand, begin, count));
    auto stretches = co_await io::all(std::move(fetches));
    for (Stretch& stretch : stretches) result.add(std::move(stretch));
  }
  co_return result.take();
}

/// Writes a result of one stretch, as any client would.
Reply store_whole(Engine& engine, std::string key, Stretch result) {
  std::vector<std::string> words{result.size > 0 ? "SET" : "DEL", std::move(key)};
  result.bytes.resize(result.size);
  if (result.size > 0) words.push_back(std::move(result.bytes));
  co_await run(engine, std::move(words));
  co_return resp::integer(static_cast<std::int64_t>(result.size));
}

Reply in_proxy(Engine& engine, Call call, Operation operation, stores::Hold* hold) {
  const std::string key{call.key()};
  const auto rules = engine.rules();
  const LiveRule* rule = rules->find(key);
  std::vector<io::Task<Operand>> looks;
  for (const std::string_view name : call.words.subspan(3))
    looks.push_back(open_operand(engine, std::string{name}, hold));
  std::vector<Operand> operands = co_await io::all(std::move(looks));
  // The first stretch is long enough to tell whether the result is to be split.
  const std::uint64_t span =
      splits_at(rule, longest_string) ? span_for(rule->layout.part_size) : batch_bytes / 2;
  // A field can only be written whole.
  const std::uint64_t count =
      traits_of(rule).is_hosted ? longest_string + 1 : std::max(batch_bytes / span, std::uint64_t{2}) * span;
  Stretch stretch = co_await compute(engine, operation, operands, 0, count);
  if (stretch.size < count && hold == nullptr) {
    events::note(engine, call, events::Teller::steps);
    co_return co_await store_whole(engine, key, std::move(stretch));
  }

  const auto look = [&] { return hold != nullptr ? io::ready(hold->seen()) : engine.store().open(key); };
  parts::Seen seen = co_await look();
  Replacement result = co_await Replacement::begin(engine, seen, rule, stretch.size);
  std::uint64_t length = 0;
  while (stretch.size > 0) {
    if (stretch.bytes.empty()) {
      co_await result.append_zeros(stretch.size);
    } else {
      stretch.bytes.resize(stretch.size);
      co_await result.append(stretch.bytes);
    }
    length += stretch.size;
    if (hold != nullptr) co_await hold->keep_alive();
    stretch = co_await compute(engine, operation, operands, length, count);
  }
  parts::Patience patience{engine.sender()};
  for (;;) {
    seen = co_await look();
    const bool installed = co_await result.install(seen, parts::Expiry::set(std::nullopt));
    if (installed) co_return resp::integer(static_cast<std::int64_t>(length));
    if (hold != nullptr) co_await io::start_over();
    co_await patience.wait();
  }
}

Reply stage_and_run(Engine& engine, Call call, stores::Staging& staging) {
  for (const cluster::KeyPosition& source : call.keys.subspan(1)) {
    if (call.words[source.word] == call.key()) continue;
    staging.replace(source.word, "STRLEN", "APPEND");
    Operand operand = co_await open_operand(engine, std::string{call.words[source.word]}, nullptr);
    for (std::uint64_t at = 0; !operand.ended; at += batch_bytes) {
      Stretch stretch = co_await fetch(engine, operand, at, batch_bytes);
      stretch.bytes.resize(stretch.size);
      const std::string_view bytes = stretch.bytes;
      if (!bytes.empty()) co_await staging.add(source.word, std::span{&bytes, 1});
    }
  }
  co_return co_await staging.run();
}

/// For a destination that is one of the sources, and not split.
Reply in_place(Engine& engine, Call call) {
  stores::Staging staging{engine, call, call.words, call.key()};
  co_return co_await staging.tidy_after(stage_and_run(engine, call, staging));
}

}  // namespace

Reply bitop(Engine& engine, Call call) {
  const auto operation = operation_named(call.words[1]);
  if (!operation) co_return resp::error(resp::syntax_error);
  if (operation == Operation::negation && call.words.size() != 4)
    co_return resp::error("ERR BITOP NOT must be called with a single source key.");
  const std::string key{call.words[2]};
  if (*operation > Operation::negation) {
    std::vector<std::string_view> question{"BITOP", call.words[1], absent_key, absent_key};
    if (call.words.size() > 4) question.push_back(absent_key);
    co_await ask_server(engine.sender(), key, std::move(question));
  }
  const auto rules = engine.rules();
  const LiveRule* rule = rules->find(key);

  const auto is_near = [&](std::string_view name) { return cluster::slot_of(name) == cluster::slot_of(key); };
  if (std::ranges::all_of(call.words.subspan(3), is_near) &&
      !has_key_that(&FormTraits::packs, call, *rules)) {
    auto native = co_await io::attempt(splitting::on_plain(engine, call));
    if (native && splits_at(rule, std::max<std::int64_t>(0, resp::Value::parse(*native).integer)))
      engine.sample(key);
    if (native) co_return std::move(*native);
    if (!native.failure.is_outdated()) co_await io::fail(native.failure);
  }

  if (!stores::reads_destination(call)) co_return co_await in_proxy(engine, call, *operation, nullptr);
  const auto held = [&](stores::Hold& hold) { return in_proxy(engine, call, *operation, &hold); };
  const auto plain = [&] { return in_place(engine, call); };
  co_return co_await stores::onto_own_source(engine, call, held, plain);
}

}  // namespace keyfan::chunked
