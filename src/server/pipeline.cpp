#include "server/pipeline.hpp"

#include <algorithm>
#include <memory>
#include <vector>

#include "cluster/errors.hpp"
#include "resp/framer.hpp"
#include "strategies/several_keys.hpp"

namespace keyfan::server {
namespace {

constexpr std::size_t most_spare = 16384;
constexpr std::size_t widest_window = 128;
/// What one client's replies in flight should come to, judging by its latest.
constexpr std::size_t window_bytes = std::size_t{4} << 20;

}  // namespace

PendingPool::~PendingPool() {
  while (free_ != nullptr) delete std::exchange(free_, free_->next);
}

Pending* PendingPool::take() {
  if (free_ == nullptr) return new Pending;
  --count_;
  Pending* pending = std::exchange(free_, free_->next);
  pending->next = nullptr;
  return pending;
}

void PendingPool::give(Pending* pending) {
  if (count_ == most_spare) {
    delete pending;
    return;
  }
  std::destroy_at(pending);
  new (pending) Pending;
  pending->next = std::exchange(free_, pending);
  ++count_;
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
  --size_;
}

bool Pipeline::find_blocker(const Claim& claim) {
  blocker_ = nullptr;
  for (const Pending* pending = first_; pending != nullptr; pending = pending->next) {
    if (pending->stage == Pending::Stage::running && pending->claim.conflicts(claim)) blocker_ = pending;
  }
  return blocker_ == nullptr;
}

void Pipeline::start(Pending& pending, const Claim& claim) {
  if (pending.stage == Pending::Stage::turned_back) --turned_back_;
  pending.stage = Pending::Stage::running;
  pending.claim = claim;
  mixed_ = running_ > 0 && (mixed_ || claim.way != way_);
  way_ = claim.way;
  ++running_;
}

void Pipeline::stop(Pending& pending) {
  --running_;
  if (blocker_ == &pending) blocker_ = nullptr;
}

void Pipeline::finish(Pending& pending, io::Bytes reply) {
  stop(pending);
  if (turned_back_ > 0 && !resp::is_error(reply.view())) fail_overtaken(pending);
  if (reply.size() * window_ > window_bytes) {
    window_ = std::max<std::size_t>(2, window_bytes / reply.size());
  } else if (window_ < widest_window) {
    ++window_;
  }
  if (pending.whole != nullptr) --pending.whole->unfinished;
  answer(pending, std::move(reply));
}

void Pipeline::answer(Pending& pending, io::Bytes reply) {
  if (pending.stage == Pending::Stage::turned_back) --turned_back_;
  pending.stage = Pending::Stage::done;
  pending.reply = std::move(reply);
}

void Pipeline::turn_back(Pending& pending) {
  stop(pending);
  pending.stage = Pending::Stage::turned_back;
  ++turned_back_;
}

void Pipeline::fail_overtaken(const Pending& later) {
  for (Pending* earlier = first_; earlier != &later; earlier = earlier->next) {
    // Commands that went to different parts touch different elements, and so commute.
    if (earlier->stage == Pending::Stage::turned_back && earlier->claim.key == later.claim.key &&
        earlier->slot == later.slot && (earlier->writes || later.writes)) {
      answer(*earlier,
             io::Bytes::copy(resp::error(cluster::not_run("a later command on its key ran first"))));
    }
  }
}

Pending* Pipeline::first_turned_back() const {
  if (turned_back_ == 0) return nullptr;
  Pending* pending = first_;
  while (pending->stage != Pending::Stage::turned_back) pending = pending->next;
  return pending;
}

bool Pipeline::pop(io::Bytes& counted, io::Bytes& reply) {
  if (first_ == nullptr || first_->stage != Pending::Stage::done || first_->unfinished > 0) return false;
  counted = std::move(first_->counted);
  std::size_t count = 1;
  if (first_->scatter == nullptr) {
    reply = std::move(first_->reply);
  } else {
    thread_local std::vector<std::string_view> pieces;
    pieces.clear();
    for (Pending* piece = first_->next; piece != nullptr && piece->whole == first_; piece = piece->next) {
      pieces.push_back(piece->reply.view());
    }
    reply = io::Bytes::copy(strategies::merge(*first_->scatter, pieces, first_->writes, first_->protocol));
    count += pieces.size();
  }
  for (; count > 0; --count) drop_first();
  return true;
}

}  // namespace keyfan::server
