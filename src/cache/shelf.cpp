#include "cache/shelf.hpp"

#include <algorithm>
#include <bit>
#include <memory>

namespace keyfan::cache {
namespace {

/// An entry's place in the index, its block's header, and what the allocator adds.
constexpr std::size_t overhead = 64;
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
  const std::size_t cost = cost_of(head + kept.reply.size());
  if (cost > budget_ / 4) return;
  make_room(cost, now);

  // A block of its own, so that keeping the reply keeps nothing else alive.
  const io::Bytes block = io::Bytes::block(head + kept.reply.size());
  std::ranges::copy(kept.reply.view(), std::ranges::copy(request, block.data() + sizeof(Entry)).out);
  Entry& entry = *new (block.data()) Entry;
  entry.kept = {block.slice(head, kept.reply.size()), kept.freshness, kept.until};
  entry.protocol = protocol;
  entries_.push_front(entry);
  index(protocol).insert(&entry);
  bytes.add(static_cast<std::int64_t>(cost));
}

void Shelf::make_room(std::size_t cost, io::Instant now) {
  // Two for one, so that expired replies do not fill the budget.
  for (int i = 0; i < 2 && !entries_.empty() && entries_.back().kept.until <= now; ++i) drop(entries_.back());
  for (int reprieves = 0; static_cast<std::size_t>(bytes.get()) + cost > budget_;) {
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
  const std::size_t size = sizeof(Entry) + entry.request().size() + entry.kept.reply.size();
  bytes.add(-static_cast<std::int64_t>(cost_of(size)));
  index(entry.protocol).erase(&entry);
  entries_.erase(entries_.iterator_to(entry));
  const io::Bytes block = std::move(entry.kept.reply);  // Outlives the entry, which lies in it.
  std::destroy_at(&entry);
}

}  // namespace keyfan::cache
