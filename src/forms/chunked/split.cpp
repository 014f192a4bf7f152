#include "forms/chunked/split.hpp"

#include <algorithm>

#include "engine/pace.hpp"
#include "forms/chunked/replacement.hpp"
#include "forms/splitting/evictable.hpp"
#include "parts/index.hpp"
#include "parts/mover.hpp"

namespace keyfan::chunked {
namespace {

using cluster::Command;

/// Copies a raw part into parts. A cursor is a byte offset, and a logged element a set of target parts.
class RawCargo final : public parts::Cargo {
 public:
  RawCargo(cluster::Sender& sender, parts::Layout target, std::uint64_t span)
      : sender_(sender), target_(std::move(target)) {
    shape_.span = span;
  }

  io::Task<std::uint64_t> copy(parts::Source source, std::uint64_t cursor) override {
    source_ = source;
    const std::uint64_t batch = batch_for(shape_.span);
    const std::uint64_t copied = co_await copy_range(cursor, batch);
    shape_.length = cursor + copied;
    co_return copied == batch ? shape_.length : 0;
  }

  io::Task<> replay(parts::Source /*source*/, std::vector<std::string> elements) override {
    parts::PartSet touched;
    for (const std::string& element : elements) {
      for (const std::uint32_t part : parts::PartSet::parse(element).value_or(parts::PartSet{}).list())
        touched.add(part);
    }
    std::vector<io::Task<std::uint64_t>> copies;
    for (const std::uint32_t part : touched.list())
      copies.push_back(copy_range(shape_.start_of(part), shape_.span));
    co_await io::all(std::move(copies), cluster::bulk_window);
    co_return co_await copy_growth();
  }

  io::Task<parts::Layout> seal(parts::Layout target) override {
    co_await copy_growth();
    if (shape_.length == 0) {
      const Command probe{source_.slot, "EXISTS", source_.name};
      const resp::Value exists = co_await cluster::call(sender_, probe);
      if (exists.integer == 0)
        co_await io::fail(io::not_run("Redis lost the string while it was being split"));
    }
    target.parts = written_;
    target.shape = shape_.text();
    co_return std::move(target);
  }

 private:
  /// Copies what the string has gained since the last time.
  io::Task<> copy_growth() {
    const Command measure{source_.slot, "STRLEN", source_.name};
    const resp::Value length = co_await cluster::call(sender_, measure);
    if (std::cmp_less(length.integer, shape_.length))
      co_await io::fail(io::not_run("Redis lost the string while it was being split"));
    if (std::cmp_equal(length.integer, shape_.length)) co_return {};
    std::uint64_t cursor = shape_.start_of(shape_.part_of(shape_.length));
    do {
      cursor = co_await copy(source_, cursor);
    } while (cursor != 0);
    co_return {};
  }

  /// Copies whole parts, and gives how many bytes the source had there.
  io::Task<std::uint64_t> copy_range(std::uint64_t begin, std::uint64_t count) {
    Command fetch{source_.slot, "GETRANGE", source_.name, begin, begin + count - 1};
    fetch.via(cluster::Line::bulk);
    const resp::Value reply = co_await cluster::call(sender_, std::move(fetch));
    std::vector<Command> commands;
    parts::PartSet added;
    for (std::uint64_t at = 0; at < reply.text.size(); at += shape_.span) {
      const std::uint32_t part = shape_.part_of(begin + at);
      std::string bytes = reply.text.substr(at, shape_.span);
      if (!written_.contains(part) && all_zero(bytes)) continue;
      bytes.resize(shape_.span);
      written_.add(part);
      if (!target_.parts.contains(part)) added.add(part);
      commands.push_back(whole_part(target_, part, bytes));
    }
    bool live = true;
    if (added.size() > 0) live = co_await parts::index::cover(sender_, target_.id, added);
    if (!live) co_await io::start_over();
    co_await cluster::call_all(sender_, std::move(commands));
    co_return reply.text.size();
  }

  cluster::Sender& sender_;
  parts::Layout target_;
  parts::Source source_{};
  Shape shape_;
  parts::PartSet written_;
};

/// For a raw value that is stable. False if someone else came first.
io::Task<bool> split(Engine& engine, const Value& value, const LiveRule& rule) {
  parts::Layout target = engine.store().new_layout(value.seen->key, parts::Kind::string, rule.number);
  target.parts = parts::PartSet::first(static_cast<std::uint32_t>(value.shape.length / value.shape.span + 1));
  RawCargo cargo{engine.sender(), target, value.shape.span};
  PacedCargo paced{engine, cargo};
  const bool moved = co_await parts::move(engine.store(), value.seen, std::move(target), paced);
  if (moved && value.seen->expires) co_await splitting::offer_for_eviction(engine, value.seen->key);
  co_return moved;
}

}  // namespace

bool splits_first(const LiveRule& rule, std::uint64_t length, Reach reach) {
  return reach.on(length) > length && splits_at(&rule, reach.on(length)) &&
         length <= std::max(batch_bytes, rule.layout.part_size);
}

io::Task<parts::Seen> make_raw(Engine& engine, parts::Seen seen, const LiveRule& rule) {
  const Shape shape{.raw = true, .span = span_for(rule.layout.part_size)};
  return parts::adopt(engine.store(), std::move(seen), rule.number, shape.text());
}

io::Task<Value> for_write(Engine& engine, parts::Seen seen, const LiveRule& rule, Reach reach, Turns& turns) {
  if (!seen->exists()) {
    Value empty;
    empty.seen = std::move(seen);
    empty.shape.span = span_for(rule.layout.part_size);
    co_return std::move(empty);
  }
  for (;;) {
    Value value = co_await current(engine, seen->key);
    if (!value.shape.raw || !splits_first(rule, value.shape.length, reach)) co_return std::move(value);
    // A raw string takes any write, so one that cannot be split just now waits for the background.
    if (!splits_now(engine, seen->key, &rule, reach.on(value.shape.length))) {
      engine.sample(seen->key);
      co_return std::move(value);
    }
    io::Result<bool> moved{false, {}};
    if (value.is_stable()) moved = co_await io::attempt(split(engine, value, rule));
    if (!moved && !moved.failure.did_not_run()) co_await io::fail(moved.failure);
    if (!moved || !*moved) co_await turns.wait(value);
  }
}

std::string touched_by(const Shape& shape, std::uint64_t begin, std::uint64_t end) {
  parts::PartSet touched;
  touched.add(static_cast<std::uint32_t>(begin / shape.block_size()),
              static_cast<std::uint32_t>((end - 1) / shape.block_size()));
  return touched.text();
}

io::Task<double> judge(Engine& engine, std::string key, const LiveRule& rule) {
  parts::Seen seen = co_await engine.store().open(key);
  if (seen->type != "string" || !rule.active || !seen->kept_whole_by.empty()) co_return 0;
  if (!seen->descriptor) {
    const resp::Value length = co_await cluster::try_call(engine.sender(), Command::on_key("STRLEN", key));
    if (length.is_error() && !length.is_wrong_type()) co_await io::fail(length.text);
    // The write that would make it too long splits it, so nothing calls for an early second look.
    if (!splits_at(&rule, length.integer)) co_return 0;
    seen = co_await make_raw(engine, seen, rule);
    if (!seen) co_return 1;
  }
  if (!seen->descriptor || seen->descriptor->state != parts::State::stable) co_return 0;
  auto value = co_await io::attempt(value_of(engine, seen));
  if (!value && !value.failure.is_outdated()) co_await io::fail(value.failure);
  if (!value || !value->shape.raw) co_return 0;
  const bool moved = co_await split(engine, *value, rule);
  co_return moved ? 0 : 1;
}

}  // namespace keyfan::chunked
