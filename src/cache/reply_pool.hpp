#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "io/bytes.hpp"

namespace keyfan::cache {

/// Replies that are kept once for all threads, in at most half of `cache_memory`. Make it a shared pointer.
class ReplyPool : public std::enable_shared_from_this<ReplyPool> {
 public:
  ReplyPool(std::size_t memory, unsigned threads) : memory_(memory), threads_(threads) {}

  /// The same text, which stays in the pool for as long as anyone holds it. Empty if there is no room.
  io::Bytes keep(std::string_view reply);

  [[nodiscard]] std::size_t used() const { return used_.load(std::memory_order_relaxed); }
  /// What is left for each thread's own replies.
  [[nodiscard]] std::size_t share() const { return (memory_ - used()) / threads_; }

 private:
  using Texts = std::multimap<std::size_t, std::weak_ptr<const std::string>>;

  void drop(Texts::iterator place, const std::string* text);

  std::size_t memory_;
  unsigned threads_;
  std::atomic<std::size_t> used_ = 0;
  std::recursive_mutex mutex_;  ///< `keep` may come to hold the last reference to a text.
  Texts texts_;                 ///< By their hashes.
};

}  // namespace keyfan::cache
