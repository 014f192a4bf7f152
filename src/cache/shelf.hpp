#pragma once

#include <array>
#include <boost/intrusive/list.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <set>
#include <string_view>

#include "cache/freshness.hpp"
#include "cache/reply_pool.hpp"
#include "io/figure.hpp"
#include "resp/writer.hpp"

namespace keyfan::cache {

/// A reply, and how long it may be served.
struct Kept {
  io::Bytes reply;
  Freshness freshness;
  io::Instant until;
};

/// One thread's replies by their requests, within a budget of memory. The oldest make room, but one that was
/// used starts over instead. Unlike a strict order of use, that lets a hit touch no entry but its own.
class Shelf {
 public:
  explicit Shelf(std::shared_ptr<ReplyPool> pool) : pool_(std::move(pool)) {}
  Shelf(const Shelf&) = delete;
  Shelf& operator=(const Shelf&) = delete;
  ~Shelf();

  /// Valid until the next `put`. Allocates nothing.
  const Kept* find(std::string_view request, resp::Protocol protocol);
  /// Copies the reply, a large one into the pool. Failing that, one that would take over a quarter of the
  /// thread's share is not kept.
  void put(std::string_view request, resp::Protocol protocol, const Kept& kept, io::Instant now);

  /// Returns to the pool what has expired, and makes up for what the pool has grown by.
  void trim(io::Instant now);

  io::Figure bytes;
  io::Figure evictions;

 private:
  /// The start of a block, followed by the request and the reply: with many keys, a hit's time goes to
  /// waiting for memory. A reply may lie in the pool instead.
  struct Entry : boost::intrusive::list_base_hook<> {
    [[nodiscard]] std::string_view request() const {
      return {reinterpret_cast<const char*>(this + 1), request_size};
    }
    [[nodiscard]] bool is_pooled() const { return block.size() == sizeof(Entry) + request_size; }

    Kept kept;
    io::Bytes block;  ///< The one that it lies in.
    std::size_t request_size = 0;
    resp::Protocol protocol = resp::Protocol::resp2;
    bool used = false;
  };
  /// Both the hash and the equality.
  struct ByRequest {
    using is_transparent = void;
    static std::string_view text(std::string_view request) { return request; }
    static std::string_view text(const Entry* entry) { return entry->request(); }
    std::size_t operator()(const auto& one) const { return std::hash<std::string_view>{}(text(one)); }
    bool operator()(const auto& one, const auto& other) const { return text(one) == text(other); }
  };
  using Index = boost::unordered_flat_set<Entry*, ByRequest, ByRequest>;

  Index& index(resp::Protocol protocol) { return indexes_[protocol == resp::Protocol::resp3 ? 1 : 0]; }
  void make_room(std::size_t cost, io::Instant now);
  void drop(Entry& entry);

  std::shared_ptr<ReplyPool> pool_;
  std::set<Entry*> pooled_;
  boost::intrusive::list<Entry> entries_;  ///< The newest first.
  std::array<Index, 2> indexes_;
};

}  // namespace keyfan::cache
