#include "strategies/rename/copy.hpp"

#include "parts/failures.hpp"
#include "parts/fences.hpp"
#include "parts/mover.hpp"
#include "strategies/bloom/shape.hpp"
#include "strategies/bucketed/cargo.hpp"
#include "strategies/bucketed/collections.hpp"
#include "strategies/bucketed/emptiness.hpp"
#include "strategies/bucketed/judge.hpp"
#include "strategies/bucketed/reader.hpp"
#include "strategies/bucketed/size.hpp"
#include "strategies/chunked/replacement.hpp"

namespace keyfan::strategies::rename {
namespace {

using cluster::Command;
using parts::Kind;
using parts::Seen;

/// Keeps the draft alive for as long as the mover carries elements to it.
class DraftCargo final : public parts::Cargo {
 public:
  DraftCargo(bucketed::Cargo& cargo, parts::Draft& draft) : cargo_(cargo), draft_(draft) {}

  io::Task<std::uint64_t> copy(parts::Source source, std::uint64_t cursor) override {
    co_await draft_.keep_alive();
    co_return co_await cargo_.copy(std::move(source), cursor);
  }
  io::Task<> replay(parts::Source source, std::vector<std::string> elements) override {
    co_await draft_.keep_alive();
    co_return co_await cargo_.replay(std::move(source), std::move(elements));
  }

 private:
  bucketed::Cargo& cargo_;
  parts::Draft& draft_;
};

io::Task<bool> has_elements(cluster::Sender& sender, parts::Layout layout) {
  const std::vector<std::uint32_t> parts = layout.parts.list();
  for (std::size_t first = 0, count = 4; first < parts.size(); first += count, count *= 2) {
    std::vector<Command> probes;
    for (std::size_t i = first; i < std::min(first + count, parts.size()); ++i)
      probes.push_back(Command::on_key("EXISTS", layout.name(parts[i])));
    const auto found = co_await cluster::call_all(sender, std::move(probes));
    if (std::ranges::any_of(found, [](const resp::Value& reply) { return reply.integer == 1; }))
      co_return true;
  }
  co_return false;
}

/// Under traffic, as in any move; writes wait only for the last replay.
io::Task<> copy_collection(const Transfer& transfer, Source& source, Copy& copy,
                           const bucketed::Collection& type) {
  Engine& engine = transfer.engine();
  bucketed::Reader reader{engine.store(), type, source.seen()};
  const std::uint64_t length = co_await reader.length();
  if (length == 0) {
    co_await bucketed::end_when_empty(engine.store(), type, source.seen(), 0);
    co_await parts::start_over();
  }
  Command weigh{source.layout().slot(0), "MEMORY", "USAGE", source.layout().name(0)};
  const resp::Value weight = co_await cluster::try_call(engine.sender(), std::move(weigh));
  const auto bytes = static_cast<std::uint64_t>(weight.integer) * reader.buckets;
  std::uint32_t buckets = co_await bucketed::buckets_for_new(
      engine, type, transfer.destination.rule, static_cast<double>(length), static_cast<double>(bytes));
  if (!engine.store().can_spread(transfer.destination.key, buckets)) buckets = 0;
  co_await begin_copy(transfer, copy, buckets);
  if (buckets != 0) copy.draft->layout.shape = bucketed::shape_for(*transfer.destination.rule);

  bucketed::Cargo elements{engine.sender(), type, copy.draft->layout, bytes / length};
  DraftCargo cargo{elements, *copy.draft};
  co_await source.hold_parts(&cargo);
  const bool filled = co_await has_elements(engine.sender(), copy.draft->layout);
  if (!filled) co_await parts::start_over();
  co_return {};
}

/// Writes to a string or a filter are not logged, so a rename holds them from the start.
io::Task<> hold_unless_kept(const Transfer& transfer, Source& source) {
  if (!transfer.keeps_source) co_await source.hold_parts();
  co_return {};
}

io::Task<> copy_string(const Transfer& transfer, Source& source, Copy& copy) {
  Engine& engine = transfer.engine();
  chunked::Value value = co_await chunked::value_of(engine, source.seen());
  // It has finished a write, and so changed the descriptor.
  if (value.seen != source.seen()) co_await parts::start_over();
  co_await hold_unless_kept(transfer, source);
  value = co_await chunked::value_of(engine, source.seen(), source.is_held());

  const LiveRule* rule = transfer.destination.rule;
  const std::uint64_t length = value.shape.length;
  copy.is_plain = !chunked::splits_now(engine, transfer.destination.key, rule, length);
  const std::uint64_t batch =
      copy.is_plain ? chunked::batch_bytes : chunked::batch_for(chunked::span_for(rule->layout.part_size));
  auto replacement = co_await chunked::Replacement::begin(engine, transfer.at_destination, rule, length);
  for (std::uint64_t at = 0; at == 0 || at < length; at += batch) {
    co_await source.keep_alive();
    if (value.seen != source.seen())
      value = co_await chunked::value_of(engine, source.seen(), source.is_held());
    const std::uint64_t end = std::min(at + batch, length);
    if (value.stored(at, end).empty()) {
      co_await replacement.append_zeros(end - at);
    } else {
      const std::string bytes = co_await chunked::read(engine, value, at, end);
      co_await replacement.append(bytes);
    }
  }
  copy.draft.emplace(replacement.draft());
  co_return {};
}

io::Task<> copy_filter(const Transfer& transfer, Source& source, Copy& copy) {
  Engine& engine = transfer.engine();
  co_await hold_unless_kept(transfer, source);
  const parts::Layout from = source.layout();
  co_await begin_copy(transfer, copy, from.parts.size());
  parts::Layout& to = copy.draft->layout;
  to.shape = from.shape;
  const auto shape = bloom::Shape::of(from);
  const std::uint64_t bytes = shape ? shape->longest_part() : 0;
  const auto batch = static_cast<std::uint32_t>(chunked::batch_for(bytes + 1) / (bytes + 1));

  for (std::uint32_t first = 0; first < from.parts.size(); first += batch) {
    co_await source.keep_alive();
    co_await copy.draft->keep_alive();
    std::vector<Command> reads;
    for (std::uint32_t shard = first; shard < std::min(first + batch, from.parts.size()); ++shard) {
      const std::string name = parts::gate_keys(from, shard)[source.is_held() ? 1 : 0];
      reads.emplace_back(from.slot(shard), "GET", name).via(cluster::Line::bulk);
    }
    const auto shards = co_await cluster::try_all(engine.sender(), std::move(reads));
    co_await engine.store().check_fresh(source.seen());
    std::vector<Command> writes;
    for (std::uint32_t i = 0; i < shards.size(); ++i) {
      if (shards[i].is_wrong_type()) co_await parts::start_over();
      if (shards[i].is_error()) co_await io::fail(shards[i].text);
      if (shards[i].is_null()) continue;
      writes.emplace_back(to.slot(first + i), "SETRANGE", to.name(first + i), 0, shards[i].text)
          .via(cluster::Line::bulk);
    }
    co_await copy.draft->write(std::move(writes));
  }
  co_return {};
}

}  // namespace

io::Task<> begin_copy(const Transfer& transfer, Copy& copy, std::uint32_t parts) {
  parts::Store& store = transfer.engine().store();
  const LiveRule* rule = transfer.destination.rule;
  parts::Layout layout =
      store.new_layout(transfer.at_destination->key, transfer.at_source->descriptor->layout.kind,
                       rule != nullptr ? rule->number : 0);
  copy.is_plain = parts == 0;
  layout.parts = parts::PartSet::first(std::max(parts, 1U));
  parts::Draft draft = co_await parts::Draft::begin(store, transfer.at_destination, std::move(layout));
  copy.draft.emplace(std::move(draft));
  co_return {};
}

io::Task<> copy_split(const Transfer& transfer, Source& source, Copy& copy) {
  switch (source.layout().kind) {
    case Kind::hash:
      return copy_collection(transfer, source, copy, bucketed::hashes);
    case Kind::set:
      return copy_collection(transfer, source, copy, bucketed::sets);
    case Kind::zset:
      return copy_collection(transfer, source, copy, bucketed::zsets);
    case Kind::list:
      return copy_list(transfer, source, copy);
    case Kind::string:
      return copy_string(transfer, source, copy);
    case Kind::bloom:
      break;
  }
  return copy_filter(transfer, source, copy);
}

}  // namespace keyfan::strategies::rename
