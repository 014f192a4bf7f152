#pragma once

#include <array>
#include <atomic>
#include <list>
#include <string>
#include <unordered_map>

#include "hot/stamp.hpp"
#include "resp/writer.hpp"

namespace keyfan::hot {

/// A number that one thread changes and any may read.
class Figure {
 public:
  void add(std::int64_t amount) { value_.store(get() + amount, std::memory_order_relaxed); }
  [[nodiscard]] std::int64_t get() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<std::int64_t> value_ = 0;
};

/// A reply, and how long it may be served.
struct Kept {
  io::Bytes reply;
  Stamp stamp;
  io::Instant until;
};

/// One thread's replies by their requests, within a budget of memory. The least recently used make room.
class Shelf {
 public:
  explicit Shelf(std::size_t budget) : budget_(budget) {}

  /// A reply in a block of its own, so that keeping it keeps nothing else alive.
  static io::Bytes hold(std::string_view reply);

  /// Valid until the next `put`. Allocates nothing.
  const Kept* find(std::string_view request, resp::Protocol protocol);
  /// For a reply from `hold`. One that would take over a quarter of the budget is not kept.
  void put(std::string_view request, resp::Protocol protocol, Kept kept, io::Instant now);

  Figure bytes;
  Figure evictions;

 private:
  struct Entry {
    std::string request;
    resp::Protocol protocol;
    Kept kept;
    std::size_t cost;
  };
  using Entries = std::list<Entry>;
  using Index = std::unordered_map<std::string_view, Entries::iterator>;

  Index& index(resp::Protocol protocol) { return indexes_[protocol == resp::Protocol::resp3 ? 1 : 0]; }
  void drop(Entries::iterator entry);

  std::size_t budget_;
  Entries entries_;  ///< The most recently used first.
  std::array<Index, 2> indexes_;
};

}  // namespace keyfan::hot
