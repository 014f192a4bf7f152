#include "hot/shelf.hpp"

#include <algorithm>
#include <bit>

namespace keyfan::hot {
namespace {

/// An entry's list and index nodes, its block's header, and what the allocator adds to each.
constexpr std::size_t overhead = 288;

/// Blocks come in powers of two, but for the largest, which this overrates.
std::size_t held_size(const io::Bytes& reply) {
  return std::bit_ceil(std::max<std::size_t>(reply.size(), 256));
}

}  // namespace

io::Bytes Shelf::hold(std::string_view reply) {
  io::Bytes held = io::Bytes::block(reply.size()).slice(0, reply.size());
  std::ranges::copy(reply, held.data());
  return held;
}

const Kept* Shelf::find(std::string_view request, resp::Protocol protocol) {
  const auto found = index(protocol).find(request);
  if (found == index(protocol).end()) return nullptr;
  entries_.splice(entries_.begin(), entries_, found->second);
  return &found->second->kept;
}

void Shelf::put(std::string_view request, resp::Protocol protocol, Kept kept, io::Instant now) {
  if (const auto found = index(protocol).find(request); found != index(protocol).end()) drop(found->second);
  const std::size_t cost = overhead + request.size() + held_size(kept.reply);
  if (cost > budget_ / 4) return;
  // Two for one, so that expired replies do not fill the budget.
  for (int i = 0; i < 2 && !entries_.empty() && entries_.back().kept.until <= now; ++i)
    drop(std::prev(entries_.end()));
  while (static_cast<std::size_t>(bytes.get()) + cost > budget_) {
    if (entries_.back().kept.until > now) evictions.add(1);
    drop(std::prev(entries_.end()));
  }
  entries_.push_front({std::string{request}, protocol, std::move(kept), cost});
  index(protocol).emplace(entries_.front().request, entries_.begin());
  bytes.add(static_cast<std::int64_t>(cost));
}

void Shelf::drop(Entries::iterator entry) {
  bytes.add(-static_cast<std::int64_t>(entry->cost));
  index(entry->protocol).erase(entry->request);
  entries_.erase(entry);
}

}  // namespace keyfan::hot
