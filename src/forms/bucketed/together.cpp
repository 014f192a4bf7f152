#include "forms/bucketed/together.hpp"

#include <algorithm>
#include <deque>
#include <set>
#include <unordered_map>

#include "engine/engine.hpp"
#include "engine/exchange.hpp"
#include "forms/bucketed/elements.hpp"
#include "forms/bucketed/emptiness.hpp"
#include "forms/bucketed/sweeps.hpp"
#include "forms/locking/queue.hpp"
#include "forms/splitting/plain.hpp"
#include "io/reply_memory.hpp"
#include "parts/through.hpp"

namespace keyfan::bucketed {
namespace {

using Calls = std::span<const Call>;

constexpr std::size_t most_words = 1000;
constexpr std::int64_t most_popped = 100;
constexpr std::size_t most_witnesses = 4;

bool is_sweep(const Call& call) {
  return call.spec->name.starts_with("zremrange") || call.spec->name.starts_with("zpop");
}

bool is_removal(const Collection& type, const Call& call) { return resp::is(type.remove, call.spec->name); }

/// For the first commands, as long as each names one element.
std::vector<Shortcut> aim_at_elements(Engine& engine, const Collection& type, Calls calls,
                                      const parts::Sighting& seen) {
  std::vector<Shortcut> shortcuts;
  shortcuts.reserve(calls.size());
  for (const Call& call : calls) {
    Shortcut shortcut{.line = line_for(call.protocol), .settle = splitting::unless_wrong_type};
    const auto own = call.spec->handler->shortcut;
    if (is_removal(type, call) && call.words.size() == 3) {
      aim(call, seen.descriptor->layout, shortcut);
    } else if (own == nullptr || !own(call, *seen.descriptor, shortcut)) {
      break;
    }
    if (seen.expires) split_form(type.kind).guard_against_lapse(engine, call, seen, shortcut);
    shortcuts.push_back(std::move(shortcut));
  }
  return shortcuts;
}

io::Task<Served> under_locks(Engine& engine, Calls calls) {
  auto& sweeps = engine.local<Sweeps>();
  const std::string key{calls[0].key()};
  const bool has_sweep = std::ranges::any_of(calls, is_sweep);
  if (has_sweep) sweeps.begin(key, engine.store().now());
  Served served = co_await locking::serve_as_one(engine, calls);
  if (has_sweep) sweeps.end(key, served[0] && !resp::fault_of(*served[0]).is_outage(), engine.store().now());
  co_return std::move(served);
}

/// The elements of these buckets, as far as they answer.
io::Task<std::int64_t> count_in(Engine& engine, const Collection& type, parts::Seen seen,
                                std::set<std::uint32_t> buckets) {
  std::vector<cluster::Command> lengths;
  lengths.reserve(buckets.size());
  for (const std::uint32_t bucket : buckets)
    lengths.push_back(parts::on_part(*seen, bucket, type.length, {}).impatient());
  const std::vector<resp::Value> replies = co_await cluster::try_all(engine.sender(), std::move(lengths));
  std::int64_t count = 0;
  for (const resp::Value& reply : replies) count += reply.integer;
  co_return count;
}

/// Each wave has the next command of every element. It stops after one in which any was turned back, or a
/// read's reply was dropped to bound the memory.
io::Task<Served> in_waves(Engine& engine, Calls calls, std::vector<Shortcut> shortcuts, parts::Seen seen) {
  std::vector<std::vector<std::size_t>> waves;
  std::unordered_map<std::uint32_t, std::size_t> earlier;
  for (std::size_t i = 0; i < shortcuts.size(); ++i) {
    const std::size_t wave = earlier[shortcuts[i].element]++;
    if (wave == waves.size()) waves.emplace_back();
    waves[wave].push_back(i);
  }
  Served served(shortcuts.size());
  bool goes_on = true;
  std::size_t held = 0;
  for (auto wave = waves.begin(); wave != waves.end() && goes_on; ++wave) {
    if (engine.store().now() - seen->asked >= parts::lease_time) break;
    std::deque<Exchange> exchanges;
    for (const std::size_t i : *wave)
      exchanges.emplace_back(engine.sender(), shortcuts[i], !calls[i].spec->read_only);
    for (std::size_t place = 0; place < wave->size(); ++place) {
      const std::size_t i = (*wave)[place];
      io::Bytes reply = co_await exchanges[place].reply();
      const bool is_dropped = held > io::ReplyMemory::in_flight && calls[i].spec->read_only;
      if (!is_dropped && shortcuts[i].settle(reply, calls[i].protocol)) served[i] = reply.view();
      held += reply.size();
      goes_on = goes_on && served[i] && !resp::fault_of(*served[i]).is_outage();
    }
    const auto is_fresh = co_await io::attempt(engine.store().check_fresh(seen));
    for (const std::size_t i : *wave) {
      if (!is_fresh && served[i]) served[i] = resp::error(is_fresh.failure.message);
    }
  }
  co_return std::move(served);
}

io::Task<Served> side_by_side(Engine& engine, const Collection& type, Calls calls,
                              std::vector<Shortcut> shortcuts, parts::Seen seen) {
  calls = calls.first(shortcuts.size());
  if (calls.size() < 2) co_return Served{};
  const auto removes = [&type](const Call& call) { return is_removal(type, call); };
  // Other buckets may lie on a node that none of the commands needs.
  std::set<std::uint32_t> witnesses;
  for (const Call& call : calls) {
    if (removes(call) && witnesses.size() < most_witnesses)
      witnesses.insert(parts::bucket_of(call.words[2], bucket_count(*seen)));
  }
  if (!witnesses.empty()) {
    // An emptied key ends, and loses its TTL, so nothing may pass a removal that could be the last.
    std::int64_t left = co_await count_in(engine, type, seen, witnesses);
    const auto last =
        std::ranges::find_if(calls, [&](const Call& call) { return removes(call) && --left < 1; });
    if (last - calls.begin() < 2) co_return Served(calls.size());
    shortcuts.resize(last - calls.begin());
  }
  Served served = co_await in_waves(engine, calls, std::move(shortcuts), seen);
  if (witnesses.empty()) co_return std::move(served);
  // Others may have removed the rest meanwhile.
  const std::int64_t left = co_await count_in(engine, type, seen, witnesses);
  if (left > 0) co_return std::move(served);
  const auto ended = co_await io::attempt(end_when_empty(engine.store(), type, seen, *witnesses.begin()));
  for (std::size_t i = 0; i < served.size() && !ended; ++i) {
    if (removes(calls[i]) && served[i] == resp::integer(1))
      served[i] = resp::error(ended.failure.after_effect().message);
  }
  co_return std::move(served);
}

}  // namespace

bool has_few_words(const Call& call) { return call.words.size() <= most_words; }

bool pops_few(const Call& call) {
  return call.words.size() == 2 || resp::to_integer(call.words[2]) <= most_popped;
}

io::Task<Served> run_together(Engine& engine, const Collection& type, Calls calls, const LiveRule& rule,
                              parts::Seen seen) {
  const Calls some = locking::first_few(calls);
  const bool is_swept =
      std::ranges::any_of(some, is_sweep) ||
      (!calls[0].spec->read_only && engine.local<Sweeps>().are_flowing(seen->key, engine.store().now()));
  const bool is_strict = !engine.is_relaxed(&rule);
  if (is_swept && is_strict) return under_locks(engine, some);
  if (calls.size() == 1) return io::ready(Served(1));
  std::vector<Shortcut> shortcuts = aim_at_elements(engine, type, calls, *seen);
  if (some.size() > 1 && shortcuts.empty() && is_strict) return under_locks(engine, some);
  return is_moving(*seen) ? io::ready(Served(calls.size()))
                          : side_by_side(engine, type, calls, std::move(shortcuts), std::move(seen));
}

}  // namespace keyfan::bucketed
