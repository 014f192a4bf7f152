#include "parts/store.hpp"

#include <algorithm>
#include <bitset>

#include "cluster/topology.hpp"
#include "io/fan_out.hpp"
#include "io/log.hpp"
#include "io/reply_memory.hpp"
#include "io/single_flight.hpp"
#include "parts/index.hpp"
#include "parts/kinds.hpp"
#include "parts/lifecycle.hpp"
#include "parts/locks/lock.hpp"
#include "parts/mover.hpp"

namespace keyfan::parts {
namespace {

using cluster::Command;

const cluster::Script look_script{
    "no-writes",
#include "parts/look.lua.inc"
};

const cluster::Script swap_script{
    "allow-oom",
#include "parts/swap.lua.inc"
};

constexpr std::int64_t inexact = std::int64_t{1} << 53;
/// Up to this many parts, finishing someone else's work at once is cheaper than waiting for it.
constexpr std::uint32_t few_parts = 64;
constexpr Millis contention_time{2000};

struct Renewals : io::SingleFlight<Seen> {};

bool is_settled(const Sighting& seen) {
  const Descriptor& descriptor = *seen.descriptor;
  return !seen.expired() && (descriptor.state == State::stable ||
                             (descriptor.state == State::moving && seen.now < descriptor.deadline));
}

}  // namespace

std::string Expiry::text() const {
  if (!changes) return "keep";
  return at ? std::to_string(millis_of(*at)) : "none";
}

Store::Store(cluster::Sender& sender, Recalls& recalls, std::uint64_t seed)
    : sender_(sender), recalls_(recalls), leases_(recalls), random_(seed) {}

io::Task<Seen> Store::observe(std::string key, Command script) {
  const std::uint32_t recalls = recalls_.count(cluster::slot_of(key));
  const auto seen = std::make_shared<Sighting>();
  seen->asked = now();
  const resp::Value reply = co_await cluster::call(sender_, std::move(script));
  if (reply.is_null()) {
    leases_.end(key);
    co_return nullptr;
  }
  std::int64_t expires = reply[3].integer;
  if (expires >= inexact) {
    const auto exact = co_await io::attempt(cluster::call(sender_, Command::on_key("PEXPIRETIME", key)));
    if (!exact) co_await io::fail(exact.failure.after_effect());
    if (exact.value->integer >= inexact) expires = exact.value->integer;
  }
  seen->key = key;
  seen->type = reply[0].text;
  seen->now = node_time(reply[2].integer);
  if (expires >= 0) seen->expires = node_time(expires);
  seen->kept_whole_by = reply[4].text;
  if (reply[1].is_null()) {
    leases_.forget(key);
    co_return seen;
  }

  seen->stored = reply[1].text;
  seen->is_locked = Ticket::in_descriptor(seen->stored).has_value();
  if (seen->is_locked) {
    note_contention(key);
    co_return seen;
  }
  seen->descriptor = Descriptor::parse(seen->stored);
  if (!seen->descriptor) {
    co_await io::fail("ERR key " + io::quoted(key) +
                      " is stored in a format that this keyfan does not know: upgrade keyfan");
  }
  seen->type = type_of(seen->descriptor->layout.kind);
  if (seen->expires && seen->descriptor->expires && *seen->expires - seen->now <= lease_time) {
    seen->expires = std::min(seen->expires, seen->descriptor->expires);
  }
  if (is_settled(*seen)) {
    leases_.note(seen, recalls);
  } else {
    leases_.end(key);
  }
  co_return seen;
}

io::Task<Seen> Store::peek(std::string key) {
  Command script = Command::eval(look_script, cluster::slot_of(key), 1, key, whole_mark(key));
  return observe(std::move(key), std::move(script));
}

io::Task<Seen> Store::look(std::string key) {
  for (Patience patience{sender_};;) {
    Seen seen = co_await peek(key);
    std::optional<Ticket> ticket = Ticket::in_descriptor(seen->stored);
    if (!ticket) co_return seen;
    std::vector<Lock> lock(1, Lock{key});
    if (patience.is_wearing()) co_await settle(sender_, std::move(*ticket), std::move(lock), false);
    co_await patience.wait();
  }
}

io::Task<Seen> Store::open(std::string key) {
  for (Patience patience{sender_};;) {
    Seen seen = co_await look(key);
    if (!seen->descriptor || is_settled(*seen)) co_return seen;
    const State state = seen->descriptor->state;
    const bool has_owner = state == State::dying || state == State::aborting;
    co_await patience.wait();
    if (has_owner && seen->descriptor->layout.parts.size() > few_parts && !patience.is_wearing()) continue;
    if (state == State::held && seen->now < seen->descriptor->deadline) continue;
    if (state == State::dying) {
      co_await finish_dying(*this, seen);
    } else if (seen->expired()) {
      co_await remove(*this, seen);
    } else {
      co_await abort_move(*this, seen);
    }
  }
}

io::Task<Seen> Store::lease(std::string key) {
  if (Seen seen = leases_.trusted(key, now())) return io::ready(std::move(seen));
  return leases_.find(key) != nullptr ? share_look(std::move(key), true) : open(std::move(key));
}

io::Task<Seen> Store::share_look(std::string key, bool lease_will_do) {
  // Twice at most, since the second look begins after this call did.
  for (const io::Instant arrived = now();;) {
    Seen seen = co_await sender_.notes.get<Renewals>().run(sender_.clock(), key, open(key));
    if (seen->asked >= arrived) co_return seen;
    seen = leases_.trusted(key, now());
    if (seen && lease_will_do) co_return seen;
  }
}

io::Task<Seen> Store::swap(Seen seen, Descriptor next, Expiry expiry, std::optional<NodeTime> before,
                           std::string_view seal) {
  next.revision = seen->descriptor->revision + 1;
  if (expiry.changes) next.expires = expiry.may_slip ? std::nullopt : expiry.at;
  const cluster::Slot slot = cluster::slot_of(seen->key);
  std::vector<std::string> keys{seen->key};
  const bool is_ending = next.state == State::dying || seen->descriptor->state == State::dying;
  if (expiry.is_quiet || (is_ending && expiry.changes && expiry.at != seen->expires))
    keys.push_back(never_key(slot));
  if (!seal.empty()) keys.emplace_back(seal);
  return observe(seen->key, Command::eval(swap_script, slot, keys.size(), keys, seen->stored, next.text(),
                                          before ? std::to_string(millis_of(*before)) : "", expiry.text(),
                                          seal.empty() ? "" : "1"));
}

NodeTime Store::node_now(const Sighting& seen) const {
  return seen.now + std::chrono::duration_cast<Millis>(now() - seen.asked);
}

io::Task<> Store::check_fresh(Seen seen) {
  if (now() - seen->asked < reply_limit) co_return {};
  // A read that has spent the time waiting for memory now has its turn.
  if (io::Ration* ration = io::FanOutCounter::current().ration(); ration != nullptr && ration->take_delay())
    co_await io::start_over();
  co_await io::fail(io::unknown_outcome("a node answered too late"));
  co_return {};
}

bool Store::can_spread(std::string_view key, std::uint64_t parts) const {
  const cluster::Topology& map = sender_.topology();
  const Layout layout{.start = cluster::slot_of(key)};
  std::vector<bool> asked(map.primaries().size());
  for (std::uint32_t part = 0; part < std::min<std::uint64_t>(parts, cluster::slot_count); ++part) {
    const auto owner = map.owner(layout.slot(part));
    if (!owner || asked[*owner]) continue;
    if (is_troubled(sender_, layout.slot(part))) return false;
    asked[*owner] = true;
  }
  return true;
}

void Store::note_contention(std::string_view key) {
  const io::Instant time = now();
  if (time >= next_sweep_) {
    std::erase_if(contended_, [time](const auto& entry) { return entry.second <= time; });
    next_sweep_ = time + contention_time;
  }
  contended_[std::string{key}] = contended_until_ = time + contention_time;
}

bool Store::find_contention(std::string_view key, io::Instant time) const {
  const auto found = contended_.find(key);
  return found != contended_.end() && time < found->second;
}

Layout Store::new_layout(std::string_view key, Kind kind, std::uint32_t rule) {
  const cluster::Slot slot = cluster::slot_of(key);
  const cluster::Topology& map = sender_.topology();
  std::bitset<index::shard_count> fit;
  for (std::size_t shard = 0; shard < fit.size(); ++shard)
    fit[shard] = map.owner(index::slot_of(Id{shard})) == map.owner(slot);
  if (fit.none()) {
    for (std::size_t shard = 0; shard < fit.size(); ++shard)
      fit[shard] = !is_troubled(sender_, index::slot_of(Id{shard}));
  }
  std::uint64_t id = random();
  while (fit.any() && !fit[id % fit.size()]) id = random();
  return {.kind = kind, .rule = rule, .id = Id{id}, .start = slot};
}

std::uint64_t Store::random() {
  // SplitMix64: it gives every number once before any comes again, so a thread never repeats an id.
  std::uint64_t bits = random_ += 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

io::Task<> Patience::wait() {
  const io::Duration waited = sender_.clock().now() - start_;
  if (++tries_ <= immediate) co_return {};
  if (waited >= sender_.timeout()) co_await io::start_over();
  co_await io::sleep(sender_.clock(),
                     std::clamp<io::Duration>(waited / 8, std::chrono::microseconds{300}, Millis{20}));
  co_return {};
}

}  // namespace keyfan::parts
