#include "cache/autopilot/autopilot.hpp"

#include <algorithm>

#include "cache/autopilot/counter.hpp"
#include "cache/autopilot/reads.hpp"
#include "engine/engine.hpp"
#include "engine/form.hpp"

namespace keyfan::cache::autopilot {
namespace {

using namespace std::chrono_literals;

constexpr io::Duration period = 500ms;
constexpr std::size_t most_lanes = 4096;
constexpr std::size_t longest_request = 1024;
constexpr std::size_t most_reported = 32;
constexpr unsigned most_doublings = 3;
/// Under `only_hot` every miss is seen, and four in a period make a request hot.
constexpr std::uint32_t weight_of_miss = 16;
constexpr io::Duration question_gap = 1s;
constexpr io::Duration question_gap_if_forbidden = 60s;

/// 0 if no lane could serve the call.
std::uint64_t hash_of(const Call& call, std::string_view request) {
  if (request.size() > longest_request || !call.is_on_one_key()) return 0;
  if (call.spec->is(Trait::repeatable))
    return std::hash<std::string_view>{}(request) + static_cast<unsigned>(call.protocol);
  const auto increment = Increment::of(call);
  return increment ? increment->hash() : 0;
}

Account each_second(const Account& account, io::Duration span) {
  const auto scaled = [span](std::uint64_t amount) {
    return static_cast<std::uint64_t>(static_cast<double>(amount) /
                                      std::chrono::duration<double>{span}.count());
  };
  return {scaled(account.requests), scaled(account.commands), scaled(account.bytes),
          scaled(account.fetched_bytes)};
}

}  // namespace

Autopilot::Autopilot(Engine& engine, io::Loop& loop, const config::ClusterSettings& cluster,
                     const Changes& writes, std::shared_ptr<ReplyPool> pool)
    : detector_(engine.store().random()),
      ground_{engine, loop, writes, std::move(pool), KeyWatch{loop, engine.sender(), cluster}},
      timers_(loop) {}

bool Autopilot::may_take(const Call& call, const Plan& plan) const {
  if (plan.refusal || plan.footprint.everything || traits_of(plan.rule).copies) return false;
  if (plan.cache_rule == nullptr) return is_on_;
  // Other caches learn from writes, one by one.
  return only_hot_of(plan.cache_rule) != nullptr &&
         (call.spec->read_only || (is_on_ && !plan.cache_rule->top));
}

void Autopilot::look_at(std::string_view request, resp::Protocol protocol, std::size_t reply_size) {
  start_period();
  const std::uint32_t weight = detector_.weigh(reply_size);
  const Engine& engine = ground_.engine;
  if (request.size() > longest_request || !engine.rules() ||
      !parsed_.read(*engine.commands(), request, protocol))
    return;
  const Call& call = parsed_.call;
  const std::uint64_t hash = hash_of(call, request);
  if (hash == 0 || lanes_.contains(hash) || !detector_.add(hash, weight)) return;
  if (may_take(call, resolve(call, *engine.rules(), {.has_stored_names = true})))
    take_up(hash, call, request);
}

Lane* Autopilot::lane_for(const ClientRequest& request) {
  const std::uint64_t hash = hash_of(request.call, request.wire.view());
  if (hash == 0 || !may_take(request.call, request.plan)) return nullptr;
  const auto found = lanes_.find(hash);
  if (found == lanes_.end()) {
    if (request.plan.cache_rule == nullptr || !request.call.spec->read_only) return nullptr;
    start_period();
    if (detector_.add(hash, weight_of_miss)) take_up(hash, request.call, request.wire.view());
    return nullptr;
  }
  Entry& entry = found->second;
  if (!entry.is_closed && entry.lane->is_in_the_way()) close(hash, entry, true);
  return !entry.is_closed && entry.lane->serves(request) ? entry.lane.get() : nullptr;
}

void Autopilot::take_up(std::uint64_t hash, const Call& call, std::string_view request) {
  const io::Instant now = ground_.loop.recent();
  const Rest& rest = rests_[hash % rests_.size()];
  if (lanes_.size() == most_lanes || (rest.hash == hash && now < rest.until)) return;
  std::unique_ptr<Lane> lane;
  if (const auto increment = Increment::of(call)) {
    lane = std::make_unique<Counter>(ground_, call, *increment, ++serial_);
    ground_.engine.spawn(learn_events());
  } else {
    lane = std::make_unique<Reads>(ground_, call, request, ++serial_);
  }
  slots_.set(cluster::number_of(lane->slot));
  lanes_.emplace(hash, Entry{std::move(lane), now});
}

void Autopilot::close(std::uint64_t hash, Entry& entry, bool has_failed) {
  entry.is_closed = true;
  if (!has_failed) return;
  Rest& rest = rests_[hash % rests_.size()];
  const io::Instant now = ground_.loop.recent();
  const bool is_again = rest.hash == hash && now < rest.until + 4 * period;
  rest.failures = is_again ? std::min(rest.failures + 1, most_doublings) : 0;
  rest.hash = hash;
  rest.until = now + period * (1U << rest.failures);
}

void Autopilot::start_period() {
  if (!std::exchange(has_period_, true)) timers_.after(period, [this] { end_period(); });
}

void Autopilot::end_period() {
  const io::Instant now = ground_.loop.recent();
  detector_.restart();
  Account total;
  std::vector<Absorbed> lately;
  for (auto& [hash, entry] : lanes_) {
    Lane& lane = *entry.lane;
    if (!entry.is_closed && now - entry.since < period / 2) continue;
    const bool is_in_the_way = lane.is_in_the_way();
    const Account account = lane.settle();
    total += account;
    const io::Duration span = std::max(now - std::exchange(entry.since, now), period / 2);
    if (entry.is_closed) continue;
    // One that saves nothing costs next to nothing, and so may be tried again at once.
    if (is_in_the_way || !account.pays()) {
      close(hash, entry, is_in_the_way || account.commands > account.requests);
    } else {
      lately.push_back({lane.key, lane.command, std::string{lane.way()}, each_second(account, span)});
      if (lane.is_counter()) ground_.engine.spawn(learn_events());
    }
  }
  std::erase_if(lanes_,
                [](const auto& item) { return item.second.is_closed && !item.second.lane->is_busy(); });
  slots_.reset();
  for (const auto& [hash, entry] : lanes_) slots_.set(cluster::number_of(entry.lane->slot));

  std::ranges::sort(lately, std::greater{}, &Absorbed::worth);
  lately.resize(std::min(lately.size(), most_reported));
  has_period_ = false;
  if (!lanes_.empty()) start_period();
  const std::scoped_lock lock{mutex_};
  report_.total += total;
  report_.lately = std::move(lately);
}

io::Task<> Autopilot::learn_events() {
  const io::Instant asked = ground_.loop.now();
  if (asked < next_question_ || std::exchange(is_learning_events_, true)) co_return {};
  auto is_allowed = co_await io::attempt(ground_.event_classes.refresh(ground_.engine.sender()));
  is_learning_events_ = false;
  const bool is_known = is_allowed.value.value_or(false);
  next_question_ = asked + (is_known ? question_gap - period / 2 : question_gap_if_forbidden);
  if (is_known) ground_.events_known_until = asked + 2 * question_gap;
  co_return {};
}

}  // namespace keyfan::cache::autopilot
