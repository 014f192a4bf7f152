#include "upkeep/sampler.hpp"

#include "io/log.hpp"

namespace keyfan::upkeep {
namespace {

using namespace std::chrono_literals;

/// Samples gather for this long, which also limits how often a hot key is judged.
constexpr auto gathering_time = 10ms;
/// A burst of writes may end just past the limit with its last ones unsampled, so a key that is nearly
/// there is followed until it stops changing.
constexpr auto follow_time = 250ms;
constexpr double follow_from = 0.5;
constexpr auto first_retry = 100ms;
constexpr unsigned most_failures = 10;
constexpr auto log_period = 10s;
constexpr std::size_t keys_at_once = 4;
constexpr std::size_t most_weight = std::size_t{4} << 20;

/// About the bytes that keeping a key takes.
std::size_t weight_of(std::string_view key) { return key.size() + 128; }

}  // namespace

void Sampler::sample(std::string_view key) {
  {
    const std::scoped_lock lock{mutex_};
    if (inbox_weight_ >= most_weight || inbox_.contains(key)) return;
    inbox_.emplace(key);
    inbox_weight_ += weight_of(key);
    if (inbox_.size() > 1) return;
  }
  loop_.post([this] { loop_.after(gathering_time, [this] { collect(); }); });
}

void Sampler::hold(bool held) {
  held_ = held;
  start_queued();
}

void Sampler::collect() {
  std::set<std::string, std::less<>> keys;
  {
    const std::scoped_lock lock{mutex_};
    keys.swap(inbox_);
    inbox_weight_ = 0;
  }
  for (const std::string& key : keys) {
    if (!watches_.contains(key)) {
      if (weight_ >= most_weight) continue;
      weight_ += weight_of(key);
    }
    Watch& watch = watches_[key];
    if (watch.step == Watch::Step::running) watch.sampled_again = true;
    if (watch.step == Watch::Step::resting && watch.failures == 0) enqueue(key, watch);
  }
  start_queued();
}

void Sampler::enqueue(const std::string& key, Watch& watch) {
  watch.step = Watch::Step::queued;
  watch.timer = 0;
  queue_.push_back(key);
}

void Sampler::start_queued() {
  while (!held_ && !queue_.empty() && looks_.size() < keys_at_once) {
    std::string key = std::move(queue_.front());
    queue_.pop_front();
    looks_.spawn(look_at(std::move(key)));
  }
}

io::Task<> Sampler::look_at(std::string key) {
  Watch& watch = watches_.at(key);
  watch.step = Watch::Step::running;
  watch.sampled_again = false;
  auto fullness = co_await io::attempt(judge_(key));

  watch.failures = fullness ? 0 : watch.failures + 1;
  if (!fullness) report(key, fullness.failure.message);
  const bool changing = fullness && std::exchange(watch.fullness, *fullness) != *fullness;
  if (!fullness && watch.failures < most_failures) {
    rest(key, watch, first_retry * (1 << (watch.failures - 1)));
  } else if (fullness && watch.sampled_again) {
    enqueue(key, watch);
  } else if (changing && *fullness >= follow_from) {
    rest(key, watch, follow_time);
  } else {
    weight_ -= weight_of(key);
    watches_.erase(key);
  }
  if (!queue_.empty()) loop_.post([this] { start_queued(); });
  co_return {};
}

void Sampler::rest(const std::string& key, Watch& watch, io::Duration length) {
  watch.step = Watch::Step::resting;
  watch.timer = ++timers_;
  loop_.after(length, [this, key, timer = watch.timer] {
    const auto found = watches_.find(key);
    if (found == watches_.end() || found->second.timer != timer) return;
    enqueue(key, found->second);
    start_queued();
  });
}

void Sampler::report(const std::string& key, const std::string& failure) {
  if (loop_.now() < quiet_until_) {
    ++unreported_;
    return;
  }
  quiet_until_ = loop_.now() + log_period;
  const std::size_t others = std::exchange(unreported_, 0);
  io::log_warning(
      "could not measure or split key " + io::quoted(key) + ", and will try again: " + failure +
      (others == 0 ? "" : " (" + std::to_string(others) + " more failures since the last report)"));
}

}  // namespace keyfan::upkeep
