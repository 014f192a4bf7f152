#include "cache/reply_pool.hpp"

namespace keyfan::cache {
namespace {

/// A text's place in the map, its counts, and its reader's entry.
constexpr std::size_t overhead = 512;

}  // namespace

io::Bytes ReplyPool::keep(std::string_view reply) {
  const std::size_t hash = std::hash<std::string_view>{}(reply);
  const std::scoped_lock lock{mutex_};
  for (auto next = texts_.lower_bound(hash); next != texts_.end() && next->first == hash;) {
    auto known = (next++)->second.lock();
    if (known && *known == reply) return io::Bytes::borrow(std::move(known));
  }
  if (used() + reply.size() + overhead > memory_ / 2) return {};
  used_ += reply.size() + overhead;
  const auto place = texts_.emplace(hash, Texts::mapped_type{});
  std::shared_ptr<const std::string> text{
      new std::string{reply},
      [self = shared_from_this(), place](const std::string* own) { self->drop(place, own); }};
  place->second = text;
  return io::Bytes::borrow(std::move(text));
}

void ReplyPool::drop(Texts::iterator place, const std::string* text) {
  const std::unique_ptr<const std::string> owned{text};
  const std::scoped_lock lock{mutex_};
  used_ -= text->size() + overhead;
  texts_.erase(place);
}

}  // namespace keyfan::cache
