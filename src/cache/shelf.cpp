#include "cache/shelf.hpp"

#include <algorithm>
#include <bit>
#include <memory>

namespace keyfan::cache {
namespace {

/// An entry's place in the index, its block's header, and what the allocator adds.
constexpr std::size_t overhead = 64;
constexpr std::size_t large = std::size_t{64} << 10;
/// Bounds the work of one `put` when every reply has been used.
constexpr int most_reprieves = 64;

/// Blocks come in powers of two, but for the largest, which this overrates.
std::size_t cost_of(std::size_t size) { return overhead + std::bit_ceil(std::max<std::size_t>(size, 256)); }

}  // namespace

Shelf::~Shelf() {
  while (!entries_.empty()) drop(entries_.back());
}

const Kept* Shelf::find(std::string_view request, resp::Protocol protocol) {
  const auto found = index(protocol).find(request);
  if (found == index(protocol).end()) return nullptr;
  (*found)->used = true;
  return &(*found)->kept;
}

void Shelf::put(std::string_view request, resp::Protocol protocol, const Kept& kept, io::Instant now) {
  if (const auto found = index(protocol).find(request); found != index(protocol).end()) drop(**found);
  const std::size_t head = sizeof(Entry) + request.size();
  const io::Bytes pooled = kept.reply.size() >= large ? pool_->keep(kept.reply.view()) : io::Bytes{};
  const std::string_view own = pooled.empty() ? kept.reply.view() : "";
  const std::size_t cost = cost_of(head + own.size());
  if (cost > pool_->share() / 4) return;
  make_room(cost, now);

  // A block of its own, so that keeping the reply keeps nothing else alive.
  const io::Bytes block = io::Bytes::block(head + own.size()).slice(0, head + own.size());
  std::ranges::copy(own, std::ranges::copy(request, block.data() + sizeof(Entry)).out);
  Entry& entry = *new (block.data()) Entry;
  entry.kept = {pooled.empty() ? block.slice(head, own.size()) : pooled, kept.freshness, kept.until};
  entry.block = block;
  entry.request_size = request.size();
  if (entry.is_pooled()) pooled_.insert(&entry);
  entry.protocol = protocol;
  entries_.push_front(entry);
  index(protocol).insert(&entry);
  bytes.add(static_cast<std::int64_t>(cost));
}

void Shelf::trim(io::Instant now) {
  for (auto next = pooled_.begin(); next != pooled_.end();) {
    if (Entry& entry = **next++; entry.kept.until <= now) drop(entry);
  }
  make_room(0, now);
}

void Shelf::make_room(std::size_t cost, io::Instant now) {
  // Two for one, so that expired replies do not fill the budget.
  for (int i = 0; i < 2 && !entries_.empty() && entries_.back().kept.until <= now; ++i) drop(entries_.back());
  for (int reprieves = 0;
       !entries_.empty() && static_cast<std::size_t>(bytes.get()) + cost > pool_->share();) {
    Entry& last = entries_.back();
    const bool is_live = last.kept.until > now;
    if (is_live && std::exchange(last.used, false) && ++reprieves <= most_reprieves) {
      entries_.splice(entries_.begin(), entries_, entries_.iterator_to(last));
      continue;
    }
    if (is_live) evictions.add(1);
    drop(last);
  }
}

void Shelf::drop(Entry& entry) {
  bytes.add(-static_cast<std::int64_t>(cost_of(entry.block.size())));
  if (entry.is_pooled()) pooled_.erase(&entry);
  index(entry.protocol).erase(&entry);
  entries_.erase(entries_.iterator_to(entry));
  const io::Bytes block = std::move(entry.block);  // Outlives the entry, which lies in it.
  std::destroy_at(&entry);
}

}  // namespace keyfan::cache
