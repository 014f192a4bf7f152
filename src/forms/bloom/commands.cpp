#include "forms/bloom/commands.hpp"

#include <array>

#include "forms/bloom/growth.hpp"
#include "forms/bloom/policy.hpp"
#include "forms/bloom/request.hpp"
#include "forms/bloom/shards.hpp"
#include "forms/splitting/loss.hpp"
#include "forms/splitting/splitting.hpp"
#include "io/log.hpp"
#include "parts/failures.hpp"
#include "parts/kinds.hpp"
#include "parts/lifecycle.hpp"
#include "parts/through.hpp"

namespace keyfan::bloom {
namespace {

using parts::Seen;

constexpr std::size_t batch_size = 256;
constexpr std::string_view not_found = "ERR not found";

bool is_filter(const parts::Sighting& seen) {
  return seen.descriptor && seen.descriptor->layout.kind == parts::Kind::bloom;
}

/// Whether the key is Redis's to answer for: a filter of the real module, or one that this rule may not
/// create.
bool is_left_to_redis(const parts::Sighting& seen, const LiveRule& rule) {
  if (seen.exists()) return !seen.descriptor && seen.type == parts::type_of(parts::Kind::bloom);
  return !rule.active || rule.strategy != config::Strategy::sharded_bloom;
}

bool is_open(const Item& item) { return !item.answer; }

/// Gives the absent key a filter that holds `items` and answers them, or changes nothing.
io::Task<> create(Engine& engine, Seen seen, const LiveRule& rule, const Request& request,
                  std::span<Item> items) {
  const std::optional<Shape> wanted = request.shape(rule);
  if (!wanted) {
    co_await io::fail("ERR could not create filter " + io::quoted(seen->key) + ": under rule " +
                      io::quoted(rule.name) +
                      " it would need over 64 hashes or 16,384 shards; raise the error rate or `part_size`");
  }
  Shape shape = wanted.value_or(Shape{});
  const bool spreads = co_await can_reach(engine, seen->key, shape.parts());
  if (!spreads) shape = shape.in_one_part();
  parts::Layout layout = engine.store().new_layout(seen->key, parts::Kind::bloom, rule.number);
  layout.parts = parts::PartSet::first(shape.parts());
  // A full node refuses this, though it writes nothing; it would take the descriptor.
  cluster::Command probe{layout.start, "BITFIELD", parts::never_key(layout.start)};
  co_await cluster::call(engine.sender(), std::move(probe));

  parts::Draft draft = co_await parts::Draft::begin(engine.store(), seen, layout);
  // The descriptor relies on no part in another slot, since it calls none of those used.
  draft.needs_replicas = false;
  std::vector<Item> drafted{items.begin(), items.end()};
  const Visit result = co_await add(engine, layout, shape, drafted);
  if (result.error.empty() && !result.fenced) {
    const bool is_beside_key = result.created.contains(0);
    draft.layout.shape = is_beside_key ? shape.text(result.created) : shape.text();
    const parts::Expiry never = parts::Expiry::set(std::nullopt);
    const bool installed = co_await parts::install(engine.store(), seen, draft, never);
    if (installed) {
      std::ranges::copy(drafted, items.begin());
      if (!is_beside_key) note_used(engine, seen->key, layout.id, result.created, draft.barrier);
      co_return {};
    }
  }
  // Nobody else knows the id, so its other shards need no fence.
  draft.layout.parts = result.created;
  co_await io::attempt(draft.discard());
  if (result.error.empty()) co_await io::start_over();
  co_await io::fail(result.error);
  co_return {};
}

/// One command's items, a batch at a time. No item is added twice, however the key changes meanwhile.
class Items {
 public:
  Items(Engine& engine, Call call, const LiveRule& rule, const Request& request, Seen seen)
      : engine_(engine),
        call_(call),
        rule_(rule),
        request_(request),
        writes_(!call.spec->read_only),
        given_(std::move(seen)) {
    items_.reserve(request.items.size());
    for (const std::string_view text : request.items) items_.push_back({.hash = Hash::of(text)});
  }

  Reply run() {
    auto reply = co_await io::attempt(answer_all());
    if (reply) co_return std::move(*reply);
    const std::string& error = reply.failure.message;
    if (!writes_ || !has_begun()) co_await io::fail(error);
    co_await io::took_effect();
    const bool was_replaced = reply.failure.is_wrong_type() || error == not_found;
    co_return resp::error(was_replaced ? io::unknown_outcome("the key was replaced meanwhile") : error);
  }

 private:
  [[nodiscard]] bool has_begun() const {
    return std::ranges::any_of(items_, [](const Item& item) { return item.answer.has_value(); });
  }

  /// RedisBloom's reply ends at the first item that finds the filter full. Where another shard has taken a
  /// later item, ours goes on to the next such.
  bool ends_within(std::span<const Item> batch) {
    const Item* last = nullptr;
    for (const Item& item : batch) {
      if (item.answer == Answer::yes) last = nullptr;
      if (item.answer == Answer::full && last == nullptr) last = &item;
    }
    if (last != nullptr) items_.resize(last + 1 - items_.data());
    return last != nullptr;
  }

  Reply answer_all() {
    for (std::size_t first = 0; first < items_.size(); first += batch_size) {
      const auto batch = std::span{items_}.subspan(first, std::min(batch_size, items_.size() - first));
      parts::Patience patience{engine_.sender()};
      Seen seen = co_await look(batch);
      for (;;) {
        if (is_left_to_redis(*seen, rule_)) {
          if (has_begun()) co_await io::start_over();
          co_return co_await splitting::on_plain(engine_, call_);
        }
        const auto done = co_await io::attempt(answer(seen, batch));
        if (done) break;
        if (!done.failure.is_outdated()) co_await io::fail(done.failure);
        seen = co_await parts::reopen(engine_.store(), seen, patience);
      }
      if (ends_within(batch)) break;
    }
    resp::Writer reply{call_.protocol};
    if (call_.spec->name != "bf.add" && call_.spec->name != "bf.exists") reply.array(items_.size());
    for (const Item& item : items_) reply.raw(frame_of(item.answer.value_or(Answer::no), call_.protocol));
    co_return reply.take();
  }

  /// A lease will do where the batch goes on to shards, and sets no marker that could hide an eviction.
  io::Task<Seen> look(std::span<const Item> batch) {
    parts::Store& store = engine_.store();
    const Seen leased = given_ ? std::exchange(given_, {}) : store.leases().trusted(call_.key(), store.now());
    if (leased) {
      const auto shape = Shape::of(leased->descriptor->layout);
      const auto is_used = [&](const Item& item) {
        return std::ranges::all_of(
            shape->layers, [&](const Layer& layer) { return shape->is_used(layer.part_of(item.hash)); });
      };
      if (shape && (!writes_ || std::ranges::all_of(batch, is_used))) return io::ready(leased);
    }
    std::string key{call_.key()};
    return !leased && !writes_ ? store.lease(std::move(key)) : store.open(std::move(key));
  }

  /// Fails with io::outdated if some of the batch must be tried again.
  io::Task<> answer(Seen seen, std::span<Item> batch) {
    if (is_filter(*seen)) co_return co_await answer_from_shards(seen, batch);
    if (!writes_) {
      // RedisBloom finds nothing in a key of another type, and gives no error.
      for (Item& item : batch) item.answer = item.answer.value_or(Answer::no);
      co_return {};
    }
    if (seen->exists()) co_await io::fail(std::string{resp::wrong_type});
    if (!request_.creates) co_await io::fail(std::string{not_found});
    if (!has_begun()) co_await check_policy(engine_, call_, rule_, true);
    // Only one item goes into the draft: clients that race to create a filter each fill their own.
    const auto first = std::ranges::find_if(batch, is_open);
    if (first == batch.end()) co_return {};
    const std::span<Item> founder{first, 1};
    co_await create(engine_, seen, rule_, request_, founder);
    if (std::ranges::any_of(batch, is_open)) co_await io::start_over();
    co_return {};
  }

  io::Task<> answer_from_shards(Seen seen, std::span<Item> batch) {
    if (!writes_) co_return co_await look_up_all(seen, batch);
    // A refusal says that nothing happened.
    if (!has_begun()) co_await check_policy(engine_, call_, rule_, false);
    while (std::ranges::any_of(batch, is_open)) {
      const parts::Layout& layout = seen->descriptor->layout;
      const Shape shape = co_await shape_of(seen);
      const parts::ReplicaBarrier barrier{engine_.sender()};
      const Visit result = co_await add(engine_, layout, shape, batch);
      co_await check(seen, result);
      note_used(engine_, seen->key, layout.id, result.created, barrier);
      if (result.outgrown) seen = co_await grow(engine_, seen, rule_);
    }
    co_return {};
  }

  io::Task<> look_up_all(Seen seen, std::span<Item> batch) {
    const Shape shape = co_await shape_of(seen);
    const Visit result = co_await look_up(engine_, seen->descriptor->layout, shape, batch);
    co_await check(seen, result);
    if (!result.outgrown) co_return {};
    // Whoever sealed the shard may not have added a layer yet, or may have died.
    const Seen now = co_await engine_.store().open(seen->key);
    const bool is_same = now->descriptor && now->descriptor->layout.id == seen->descriptor->layout.id;
    if (!is_same) co_await io::start_over();
    const Shape latest = co_await shape_of(now);
    if (latest.layers.size() != shape.layers.size()) co_return co_await look_up_all(now, batch);
    for (Item& item : batch) item.answer = item.answer.value_or(Answer::no);
    co_return {};
  }

  io::Task<> check(Seen seen, const Visit& result) {
    co_await engine_.store().check_fresh(seen);
    if (!result.error.empty()) co_await io::fail(result.error);
    if (result.fenced) co_await io::start_over();
    if (result.lost) co_await give_up(engine_, seen);
    co_return {};
  }

  Engine& engine_;
  Call call_;
  const LiveRule& rule_;
  const Request& request_;
  bool writes_;
  Seen given_;  ///< Stands for the first lease, unless it is null.
  std::vector<Item> items_;
};

struct Figure {
  std::string_view option;
  std::string_view title;
  std::optional<std::uint64_t> value;
};

/// BF.INFO, whole or for the one figure that it names.
Reply information(Engine& engine, Call call, Seen seen, Shape shape) {
  const bool is_whole = call.words.size() == 2;
  std::int64_t items = 0;
  if (is_whole || resp::is(call.words[2], "items")) items = co_await count_items(engine, seen, shape);
  std::optional<std::uint64_t> expansion;
  if (shape.scales()) expansion = shape.expansion;
  const std::array figures{
      Figure{"capacity", "Capacity", shape.capacity()},
      Figure{"size", "Size", shape.size()},
      Figure{"filters", "Number of filters", shape.layers.size()},
      Figure{"items", "Number of items inserted", items},
      Figure{"expansion", "Expansion rate", expansion},
  };
  const auto is_asked = [&](const Figure& figure) {
    return is_whole || resp::is(call.words[2], figure.option);
  };
  const std::size_t count = std::ranges::count_if(figures, is_asked);
  if (count == 0) co_return resp::error("Invalid information value");

  const bool has_titles = is_whole || call.protocol == resp::Protocol::resp3;
  resp::Writer reply{call.protocol};
  has_titles ? reply.map(count) : reply.array(count);
  for (const Figure& figure : figures) {
    if (!is_asked(figure)) continue;
    if (has_titles) reply.status(figure.title);
    figure.value ? reply.integer(static_cast<std::int64_t>(*figure.value)) : reply.null();
  }
  co_return reply.take();
}

/// BF.INFO or BF.CARD. Fails with io::outdated at a fence.
Reply description(Engine& engine, Call call, const LiveRule& rule, Seen seen) {
  if (is_left_to_redis(*seen, rule)) co_return co_await splitting::on_plain(engine, call);
  const bool is_info = call.spec->name == "bf.info";
  if (!seen->exists()) co_return is_info ? resp::error(not_found) : resp::integer(0);
  if (!is_filter(*seen)) co_return resp::error(resp::wrong_type);
  const Shape shape = co_await shape_of(seen);
  if (is_info) co_return co_await information(engine, call, seen, shape);
  const std::int64_t items = co_await count_items(engine, seen, shape);
  co_return resp::integer(items);
}

}  // namespace

Reply run_items(Engine& engine, Call call, const LiveRule& rule, Seen seen) {
  const Request request = Request::of(call);
  if (!request.error.empty()) co_return resp::error(request.error);
  Items items{engine, call, rule, request, std::move(seen)};
  co_return co_await items.run();
}

Reply reserve(Engine& engine, Call call, const LiveRule& rule, Seen /*unused*/) {
  const Request request = Request::of(call);
  if (!request.error.empty()) co_return resp::error(request.error);
  const Seen seen = co_await engine.store().open(std::string{call.key()});
  if (is_left_to_redis(*seen, rule)) co_return co_await splitting::on_plain(engine, call);
  if (seen->exists()) co_return resp::error(is_filter(*seen) ? "ERR item exists" : resp::wrong_type);
  co_await check_policy(engine, call, rule, true);
  const std::span<Item> no_items;
  co_await create(engine, seen, rule, request, no_items);
  co_return resp::ok();
}

Reply describe(Engine& engine, Call call, const LiveRule& rule, Seen /*unused*/) {
  const Request request = Request::of(call);
  if (!request.error.empty()) co_return resp::error(request.error);
  parts::Patience patience{engine.sender()};
  Seen seen = co_await engine.store().open(std::string{call.key()});
  for (;;) {
    auto reply = co_await io::attempt(description(engine, call, rule, seen));
    if (reply) co_return std::move(*reply);
    if (!reply.failure.is_outdated()) co_await io::fail(reply.failure);
    seen = co_await parts::reopen(engine.store(), seen, patience);
  }
}

}  // namespace keyfan::bloom
