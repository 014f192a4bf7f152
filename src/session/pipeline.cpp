#include "session/pipeline.hpp"

#include <algorithm>
#include <memory>
#include <vector>

#include "io/prefetch.hpp"
#include "io/reply_memory.hpp"
#include "multikey/scatter.hpp"
#include "resp/framer.hpp"

namespace keyfan::server {
namespace {

constexpr std::size_t most_spare = 16384;
constexpr std::size_t look_ahead = 3;
constexpr std::size_t widest_window = 128;

/// Whether the read, if repeated, could show its client's later write.
bool has_write_behind(const Pending& read) {
  for (const Pending* one = read.next; one != nullptr; one = one->next) {
    if (one->writes && one->stage != Pending::Stage::turned_back &&
        one->footprint.key == read.footprint.key && !one->footprint.commutes_with(read.footprint))
      return true;
  }
  return false;
}

}  // namespace

PendingPool::~PendingPool() {
  for (void* memory : free_) ::operator delete(memory);
}

Pending* PendingPool::take() {
  if (free_.empty()) return new Pending;
  void* memory = free_.back();
  free_.pop_back();
  if (free_.size() >= look_ahead) io::prefetch<sizeof(Pending)>(free_[free_.size() - look_ahead]);
  return new (memory) Pending;
}

void PendingPool::give(Pending* pending) {
  std::destroy_at(pending);
  if (free_.size() == most_spare) return ::operator delete(pending);
  free_.push_back(pending);
}

Pipeline::~Pipeline() {
  while (!empty()) drop_first();
}

Pending& Pipeline::push() {
  Pending* pending = pool_.take();
  (first_ == nullptr ? first_ : last_->next) = pending;
  last_ = pending;
  ++size_;
  return *pending;
}

void Pipeline::drop_first() {
  pool_.give(std::exchange(first_, first_->next));
  if (first_ != nullptr && first_->next != nullptr) io::prefetch<sizeof(Pending)>(first_->next);
  --size_;
}

bool Pipeline::find_blocker(const Footprint& footprint) {
  blocker_ = nullptr;
  for (Pending* pending = first_; pending != nullptr; pending = pending->next) {
    if (pending->stage == Pending::Stage::running && pending->footprint.conflicts(footprint))
      blocker_ = pending;
  }
  if (blocker_ != nullptr) blocker_->has_held_up = true;
  return blocker_ == nullptr;
}

void Pipeline::start(Pending& pending, const Footprint& footprint) {
  if (pending.stage == Pending::Stage::turned_back) --turned_back_;
  pending.stage = Pending::Stage::running;
  pending.footprint = footprint;
  mixed_ = running_ > 0 && (mixed_ || footprint.way != way_);
  has_batches_ = running_ > 0 && (has_batches_ || footprint.batch != batch_);
  has_writes_ = (running_ > 0 && has_writes_) || !footprint.only_reads;
  way_ = footprint.way;
  batch_ = footprint.batch;
  ++running_;
}

void Pipeline::stop(Pending& pending) {
  --running_;
  if (blocker_ == &pending) blocker_ = nullptr;
}

bool Pipeline::finish(Pending& pending, io::Bytes reply) {
  const bool has_turned_back = turned_back_ > 0;
  stop(pending);
  pending.may_have_run = !resp::is_error(reply.view()) || resp::fault_of(reply.view()).may_have_run();
  if (reply.size() * window_ > io::ReplyMemory::in_flight) {
    window_ = std::max<std::size_t>(2, io::ReplyMemory::in_flight / reply.size());
  } else if (window_ < widest_window) {
    ++window_;
  }
  answer(pending, std::move(reply));
  for (Pending* earlier = first_; has_turned_back && earlier != &pending; earlier = earlier->next)
    keep_order(*earlier, pending);
  if (pending.whole != nullptr) return --pending.whole->unfinished == 0 || has_turned_back;
  return &pending == first_ || has_turned_back;
}

void Pipeline::answer(Pending& pending, io::Bytes reply) {
  if (pending.stage == Pending::Stage::turned_back) --turned_back_;
  pending.stage = Pending::Stage::done;
  pending.reply = std::move(reply);
}

void Pipeline::turn_back(Pending& pending) {
  stop(pending);
  set_back(pending);
  look_behind(pending);
}

void Pipeline::set_back(Pending& pending) {
  pending.stage = Pending::Stage::turned_back;
  pending.may_have_run = false;
  ++turned_back_;
}

/// The router tells of a failure later than of a reply that came after it.
void Pipeline::look_behind(Pending& pending) {
  for (Pending* later = pending.next; later != nullptr; later = later->next) keep_order(pending, *later);
}

bool Pipeline::may_repeat(const Pending& pending) {
  for (const Pending* one = &pending; one != nullptr; one = one->next) {
    const bool is_sent_read =
        !one->writes && !one->wire.empty() && one->whole == nullptr && one->sequel == nullptr;
    const bool is_keyfans_own = one->session == nullptr && !one->is_cached_read;
    if (!is_sent_read && !one->is_short_job && !is_keyfans_own && one->stage != Pending::Stage::turned_back)
      return false;
  }
  return true;
}

void Pipeline::repeat(Pending& pending, const std::function<void(Pending&)>& dropped) {
  if (std::exchange(pending.is_outdated, false)) --outdated_;
  stop(pending);
  set_back(pending);
  for (Pending* one = &pending; one != nullptr; one = one->next) {
    if (one->writes) continue;
    if (one->request.empty()) one->request = one->wire;
    if (one->stage == Pending::Stage::running && !std::exchange(one->is_outdated, true)) ++outdated_;
    if (one->stage != Pending::Stage::done) continue;
    set_back(*one);
    one->reply_size = std::exchange(one->reply, {}).size();
    dropped(*one);
  }
  look_behind(pending);
}

void Pipeline::keep_order(Pending& earlier, Pending& later) {
  const bool is_overtaken = earlier.stage == Pending::Stage::turned_back && later.may_have_run &&
                            earlier.footprint.key == later.footprint.key;
  if (!is_overtaken) return;
  if (earlier.writes || later.writes) {
    // Commands that went to different parts touch different elements, and so commute.
    if (earlier.slot != later.slot || earlier.footprint.commutes_with(later.footprint)) return;
    answer(earlier, io::Bytes::copy(resp::error(io::not_run("a later command on its key ran first"))));
  } else if (later.footprint.batch != 0 && !has_write_behind(later)) {
    // It has slipped past a lock's end, and would show an older value than the read before it.
    later.reply = {};
    set_back(later);
    look_behind(later);
  }
}

Pending* Pipeline::first_turned_back() const {
  if (turned_back_ == 0) return nullptr;
  Pending* pending = first_;
  while (pending->stage != Pending::Stage::turned_back) pending = pending->next;
  return pending;
}

void Pipeline::merge_pieces() {
  thread_local std::vector<std::string_view> replies;
  replies.clear();
  Pending& whole = *first_;
  for (Pending* piece = whole.next; piece != nullptr && piece->whole == &whole; piece = piece->next)
    replies.push_back(piece->reply.view());
  whole.reply = merge(*std::exchange(whole.scatter, nullptr), replies, whole.writes, whole.protocol);
  for (std::size_t i = 0; i < replies.size(); ++i) pool_.give(std::exchange(whole.next, whole.next->next));
  size_ -= replies.size();
  if (whole.next == nullptr) last_ = &whole;
}

}  // namespace keyfan::server
