#include "forms/chunked/reshape.hpp"

#include "engine/pace.hpp"
#include "forms/chunked/cargo.hpp"
#include "forms/splitting/evictable.hpp"

namespace keyfan::chunked {
namespace {

constexpr int most_tries = 16;

/// A key that has lost a part could never move. This removes it, as any command on that part would.
io::Task<> check_parts(Engine& engine, std::string key) {
  const Value value = co_await current(engine, std::move(key));
  std::vector<cluster::Command> probes;
  for (const Piece& piece : value.stored(0, value.shape.length))
    probes.push_back(value.command(piece.part, "STRLEN", {}));
  co_await on_parts(engine, value, std::move(probes));
  co_return {};
}

/// It lists every part that may get some of what is stored now, so that an abort frees those at once.
parts::Layout target_for(parts::Store& store, const Value& value, const LiveRule& rule) {
  parts::Layout target = store.new_layout(value.seen->key, parts::Kind::string, rule.number);
  const Shape shape{.span = span_for(rule.layout.part_size)};
  for (const Piece& piece : value.stored(0, value.shape.length))
    target.parts.add(shape.part_of(piece.begin), shape.part_of(piece.end - 1));
  return target;
}

/// Into the rule's parts, or with no rule into a plain string.
io::Task<bool> carry(Engine& engine, parts::Seen seen, const LiveRule* rule) {
  parts::Store& store = engine.store();
  const Value value = co_await value_of(engine, std::move(seen));
  if (!value.is_stable()) co_return false;
  const parts::Layout target =
      rule != nullptr ? target_for(store, value, *rule) : parts::plain_target(store, *value.seen);
  StringCargo cargo{engine, *value.seen, target, rule != nullptr ? span_for(rule->layout.part_size) : 0};
  PacedCargo paced{engine, cargo};
  const auto move = rule != nullptr ? parts::move : parts::move_to_plain;
  co_return co_await move(store, value.seen, target, paced);
}

/// False if it was overtaken.
io::Task<bool> try_to_carry(Engine& engine, parts::Seen seen, const LiveRule* rule) {
  auto moved = co_await io::attempt(carry(engine, seen, rule));
  if (moved) co_return *moved;
  if (!moved.failure.is_outdated()) co_await io::fail(moved.failure);
  co_await io::attempt(check_parts(engine, seen->key));
  co_return false;
}

}  // namespace

bool misfits(const parts::Descriptor& descriptor, const LiveRule& rule) {
  const auto shape = Shape::parse(descriptor.layout.shape);
  return shape && (shape->raw || shape->span != span_for(rule.layout.part_size) ||
                   descriptor.layout.rule != rule.number);
}

io::Task<bool> reshape(Engine& engine, parts::Seen seen, const LiveRule& rule) {
  seen = co_await parts::open_at_rest(engine.store(), seen->key);
  if (!is_split_string(*seen) || !misfits(*seen->descriptor, rule)) co_return false;
  const bool moved = co_await try_to_carry(engine, seen, &rule);
  if (moved && seen->expires) co_await splitting::offer_for_eviction(engine, seen->key);
  co_return moved;
}

io::Task<bool> move_out(Engine& engine, std::string key, const LiveRule& /*rule*/) {
  for (int tries = 0; tries < most_tries; ++tries) {
    const parts::Seen seen = co_await parts::open_at_rest(engine.store(), key);
    if (!is_split_string(*seen)) co_return false;
    const bool moved = co_await try_to_carry(engine, seen, nullptr);
    if (moved) co_return true;
  }
  co_await io::start_over();
  co_return false;
}

}  // namespace keyfan::chunked
