#include "forms/stores/copy.hpp"
#include "forms/bloom/bloom.hpp"
#include "forms/bloom/shape.hpp"
#include "parts/fences.hpp"

namespace keyfan::bloom {
namespace {

using cluster::Command;

constexpr std::uint64_t batch_bytes = std::uint64_t{4} << 20;
constexpr std::uint64_t most_shards_a_batch = 256;

}  // namespace

io::Task<> copy_value(const stores::Transfer& transfer, stores::Hold& source, stores::Copy& copy) {
  Engine& engine = transfer.engine();
  co_await hold_unless_kept(transfer, source);
  const parts::Layout from = source.layout();
  co_await begin_copy(transfer, copy, from.parts.size());
  parts::Layout& to = copy.draft->layout;
  to.shape = from.shape;
  const auto shape = Shape::of(from);
  const std::uint64_t bytes = shape ? shape->longest_part() : 0;
  const auto batch = static_cast<std::uint32_t>(
      std::clamp<std::uint64_t>(batch_bytes / (bytes + 1), 1, most_shards_a_batch));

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
      if (shards[i].is_wrong_type()) co_await io::start_over();
      if (shards[i].is_error()) co_await io::fail(shards[i].text);
      if (shards[i].is_null()) continue;
      writes.emplace_back(to.slot(first + i), "SETRANGE", to.name(first + i), 0, shards[i].text)
          .via(cluster::Line::bulk);
    }
    co_await copy.draft->write(std::move(writes));
  }
  co_return {};
}

}  // namespace keyfan::bloom
