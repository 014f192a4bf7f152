#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "session/pending.hpp"

namespace keyfan::server {

/// One thread's spare Pendings.
class PendingPool {
 public:
  PendingPool() = default;
  PendingPool(const PendingPool&) = delete;
  PendingPool& operator=(const PendingPool&) = delete;
  ~PendingPool();

  Pending* take();
  void give(Pending* pending);

 private:
  std::vector<void*> free_;
};

/// One client's requests in order: which may start, and whose reply is next.
class Pipeline {
 public:
  explicit Pipeline(PendingPool& pool) : pool_(pool) {}
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;
  ~Pipeline();

  /// A new last request, `done` until it is started.
  Pending& push();
  /// Whether a command with this footprint may start now. If not, `is_blocked` until it is worth asking
  /// again.
  bool admits(const Footprint& footprint) {
    if (running_ == 0) return true;
    const bool is_in_step =
        (!has_batches_ && footprint.batch == batch_) || (footprint.only_reads && !has_writes_);
    return (!mixed_ && footprint.way == way_ && way_ != Footprint::alone && is_in_step) ||
           find_blocker(footprint);
  }
  void start(Pending& pending, const Footprint& footprint);
  /// False if that leaves no reply ready to send, and none to dispatch again.
  bool finish(Pending& pending, io::Bytes reply);
  void turn_back(Pending& pending);
  /// Whether a read whose reply has come could be sent again: only such reads have started behind it.
  [[nodiscard]] static bool may_repeat(const Pending& pending);
  /// Turns it back, and the reads behind it too, so that none shows an older value. `dropped` hears of each
  /// that had its reply; the others come here with theirs.
  void repeat(Pending& pending, const std::function<void(Pending&)>& dropped);
  /// Whether such reads are still to come back.
  [[nodiscard]] bool has_outdated() const { return outdated_ > 0; }
  /// See ClientRequest::way_ahead.
  [[nodiscard]] std::uint64_t last_way_on(std::string_view key) const {
    const bool flies = running_ > 0 && last_->stage == Pending::Stage::running && last_->footprint.key == key;
    return flies ? last_->footprint.way : 0;
  }
  [[nodiscard]] bool is_first(const Pending& pending) const { return &pending == first_; }
  /// The earliest request that was turned back. Nothing new may start while there is one.
  [[nodiscard]] Pending* first_turned_back() const;
  /// Answers a request that is not running.
  void answer(Pending& pending, io::Bytes reply);

  /// The latest request of the client's own, as opposed to a piece of one.
  Pending& last() { return last_->whole != nullptr ? *last_->whole : *last_; }

  /// The first request, if its reply is there; otherwise null.
  Pending* ready() {
    if (first_ == nullptr || first_->stage != Pending::Stage::done || first_->unfinished > 0) return nullptr;
    if (first_->scatter != nullptr) merge_pieces();
    return first_;
  }
  void drop_first();
  /// Whether the next reply belongs with those before it, and should come soon.
  [[nodiscard]] bool is_amid_batch() const {
    return first_ != nullptr && first_->joined && first_->footprint.way != Footprint::alone;
  }

  [[nodiscard]] bool empty() const { return first_ == nullptr; }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool is_blocked() const { return blocker_ != nullptr; }
  /// A reply's size is unknown until it comes, so the number of requests is what bounds memory.
  [[nodiscard]] bool is_full() const { return size_ >= window_; }

 private:
  bool find_blocker(const Footprint& footprint);
  void stop(Pending& pending);
  void set_back(Pending& pending);
  void look_behind(Pending& pending);
  void keep_order(Pending& earlier, Pending& later);
  void merge_pieces();

  PendingPool& pool_;
  Pending* first_ = nullptr;
  Pending* last_ = nullptr;
  Pending* blocker_ = nullptr;
  std::size_t size_ = 0;
  std::size_t window_ = 16;
  std::size_t running_ = 0;
  std::size_t turned_back_ = 0;
  std::size_t outdated_ = 0;
  std::uint64_t way_ = 0;    ///< Of all that are running, unless `mixed_`.
  std::uint32_t batch_ = 0;  ///< Likewise, unless `has_batches_`.
  bool mixed_ = false;
  bool has_batches_ = false;
  bool has_writes_ = false;
};

}  // namespace keyfan::server
