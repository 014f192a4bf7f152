#include "cache/autopilot/reads.hpp"

#include "cache/field_life.hpp"
#include "engine/form.hpp"
#include "resp/framer.hpp"

namespace keyfan::cache::autopilot {
namespace {

using namespace std::chrono_literals;

/// A smaller reply costs its node no more than a check.
constexpr std::size_t smallest_copy = 1024;
constexpr io::Duration longest_life = 30s;
/// How long a check vouches for a node that has said nothing since, as for any cache.
constexpr io::Duration trust = 750ms;
constexpr unsigned most_wasted = 8;
constexpr io::Duration rest_from_copies = 2s;
constexpr std::size_t check_size = 4;

}  // namespace

Reads::Reads(Ground& ground, const Call& call, std::string_view request, std::uint64_t serial)
    : Lane(ground, call, serial),
      request_(request),
      protocol_(call.protocol),
      place_(Changes::place_of(key)),
      key_hash_(std::hash<std::string_view>{}(key)) {}

std::string_view Reads::way() const {
  if (!copy_) return "shared reads";
  return only_hot() != nullptr ? "cached copy" : "checked copy";
}

const config::Cache* Reads::only_hot() const { return only_hot_of(ground_.engine.rules()->cache_rule(key)); }

const io::Bytes* Reads::unchecked_copy(const config::Cache* only_hot) const {
  if (only_hot == nullptr || !copy_) return nullptr;
  const io::Instant until =
      std::min(copy_->until, copy_->checked + std::min<io::Duration>(only_hot->ttl, trust));
  const bool holds = ground_.loop.recent() < until &&
                     ground_.watch.version(key_hash_) == copy_->proof.version &&
                     ground_.writes.count(place_) == copy_->written;
  return holds ? &copy_->reply : nullptr;
}

bool Reads::take(ClientRequest& request) {
  const config::Cache* settings = only_hot_of(request.plan.cache_rule);
  request.is_cached_read = settings != nullptr;
  // Under a cache, reads and writes wait for each other by the rule's choice.
  if (settings != nullptr && copy_) stalls_ = 0;
  const io::Bytes* copy = has_waiters() ? nullptr : unchecked_copy(settings);
  if (copy == nullptr) return enqueue(request);
  if (!request.may_start(own_way())) return false;
  ++account_.requests;
  account_.bytes += copy->size();
  return request.answer(*copy);
}

io::Task<> Reads::run_round(std::vector<Waiter> waiters) {
  io::Bytes reply;
  if (const io::Bytes* copy = unchecked_copy(only_hot())) {
    reply = *copy;
  } else {
    io::Task<io::Bytes> asking = is_worth_a_copy() ? check_or_fetch() : fetch();
    reply = co_await std::move(asking);
  }
  for (const Waiter& waiter : waiters) answer(waiter, reply);
  co_return {};
}

bool Reads::is_worth_a_copy() const {
  return (latest_size_ >= smallest_copy || only_hot() != nullptr) && ground_.loop.recent() >= next_copy_ &&
         !traits_of(ground_.engine.rules()->find(key)).packs;
}

io::Task<io::Bytes> Reads::fetch() {
  copy_.reset();
  io::Bytes reply = co_await execute(io::Bytes::copy(request_), protocol_);
  latest_size_ = reply.size();
  co_return std::move(reply);
}

/// The key is watched before it is read, so any write that the reply lacks changes the proof.
io::Task<io::Bytes> Reads::check_or_fetch() {
  const io::Instant asked = ground_.loop.now();
  const std::uint32_t written = ground_.writes.count(place_);
  const std::optional<KeyWatch::Proof> proof = co_await ground_.watch.watch(key);
  ++account_.commands;
  account_.fetched_bytes += check_size;
  if (copy_ && copy_->proof == proof && ground_.loop.now() < copy_->until) {
    copy_->checked = asked;
    copy_->written = written;
    wasted_ -= wasted_ > 0 ? 1 : 0;
    co_return copy_->reply;
  }

  // A copy that was served unchecked has paid for its check.
  const bool has_paid = copy_ && only_hot() != nullptr;
  copy_.reset();
  io::Duration left{};
  if (proof) left = co_await life();
  io::Bytes reply = co_await fetch();
  io::Bytes kept;
  if (left > io::Duration{} && !resp::is_error(reply.view())) kept = ground_.pool->keep(reply.view());
  if (proof && !kept.empty()) copy_ = Copy{std::move(kept), *proof, asked + left, asked, written};
  wasted_ += has_paid ? 0 : 1;
  if (!copy_ || wasted_ > most_wasted) {
    next_copy_ = asked + rest_from_copies;
    wasted_ = 0;
  }
  co_return std::move(reply);
}

io::Task<io::Duration> Reads::life() {
  Engine& engine = ground_.engine;
  auto left = std::chrono::ceil<parts::Millis>(longest_life);
  if (traits_of(engine.rules()->find(key)).splits) {
    auto seen = co_await io::attempt(engine.store().open(key));
    if (!seen || (*seen)->descriptor) co_return io::Duration{};
  }
  // A check shows the key's expiry, but not a field's.
  if (only_hot() != nullptr) {
    ++account_.commands;
    cluster::Command question = cluster::Command::on_key("PTTL", key);
    const resp::Frame ttl = co_await cluster::frame(engine.sender(), std::move(question));
    const std::int64_t millis = resp::to_integer(resp::payload(ttl)).value_or(0);
    if (millis >= 0) left = std::min(left, parts::Millis{millis});
  }
  Parsed parsed;
  if (parsed.read(*engine.commands(), request_, protocol_) && shows_fields(engine, parsed.call)) {
    ++account_.commands;
    auto fields = co_await io::attempt(life_of_fields(engine, parsed.call, false));
    left = std::min(left, fields.value.value_or(parts::Millis{}));
  }
  co_return io::Duration{left};
}

}  // namespace keyfan::cache::autopilot
