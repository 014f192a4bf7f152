#include "parts/audit.hpp"

#include <algorithm>

#include "cluster/info.hpp"
#include "cluster/topology.hpp"
#include "io/log.hpp"
#include "parts/index.hpp"
#include "parts/janitor_scan.hpp"
#include "parts/turn.hpp"

namespace keyfan::parts {
namespace {

using namespace std::chrono_literals;

constexpr Millis watch_period = 2s;
constexpr Millis scan_turn = 10min;
constexpr Millis pause_per_key = 2ms;
constexpr std::size_t keys_at_once = 8;
/// A node that has just started is loading, or answers CLUSTERDOWN. The rest doubles after each try.
constexpr Millis first_rest = 1s;
constexpr int most_tries = 10;

std::int64_t number_in(const resp::Value& info, std::string_view field) {
  return resp::to_number<std::int64_t>(cluster::info_field(info.text, field)).value_or(0);
}

/// For a proxy that has just started: whether the node seems to have restarted within the last hour.
bool has_restarted(const resp::Value& info, std::int64_t longest_uptime) {
  const std::int64_t uptime = number_in(info, "uptime_in_seconds");
  return uptime < 3600 && (number_in(info, "rdb_last_load_keys_loaded") > 0 || uptime + 60 < longest_uptime);
}

}  // namespace

io::Task<> Audit::run(std::function<bool()> enabled) {
  std::vector<io::Task<>> loops;
  loops.push_back(watch(std::move(enabled)));
  loops.push_back(keep_auditing());
  co_await io::all(std::move(loops));
  co_return {};
}

io::Task<> Audit::watch(std::function<bool()> enabled) {
  for (;;) {
    if (enabled()) co_await look_at_primaries();
    co_await io::sleep(store_.sender().clock(), watch_period);
  }
}

io::Task<> Audit::look_at_primaries() {
  const std::vector<cluster::Primary> primaries = store_.sender().topology().primaries();
  std::vector<cluster::Command> questions;
  questions.reserve(primaries.size());
  for (const cluster::Primary& primary : primaries)
    questions.push_back(
        cluster::Command::on_node(primary.address, "INFO", "server", "persistence").impatient());
  const std::vector<resp::Value> answers = co_await cluster::try_all(store_.sender(), std::move(questions));

  std::int64_t longest_uptime = 0;
  for (const resp::Value& info : answers)
    longest_uptime = std::max(longest_uptime, number_in(info, "uptime_in_seconds"));
  auto before = std::exchange(runs_, {});
  const bool is_first = before.empty();
  for (std::size_t i = 0; i < answers.size(); ++i) {
    const std::string address = primaries[i].address.text();
    const std::string run{cluster::info_field(answers[i].text, "run_id")};
    runs_[address] = run.empty() ? before[address] : run;
    if (!run.empty() && (is_first ? has_restarted(answers[i], longest_uptime) : run != before[address]))
      newcomer_ = run;
  }
  co_return {};
}

io::Task<> Audit::keep_auditing() {
  const VisitNames visit_page = [this](std::vector<std::string> keys) { return visit_all(std::move(keys)); };
  for (;;) {
    if (newcomer_.empty()) co_await io::sleep(store_.sender().clock(), first_rest);
    if (newcomer_.empty()) continue;
    const std::string job = "audit:" + std::exchange(newcomer_, {});
    bool scans = false;
    is_complete_ = false;
    for (int tries = 0; tries < most_tries && !is_complete_; ++tries) {
      for (int rests = 0; rests < 1 << tries && newcomer_.empty(); ++rests)
        co_await io::sleep(store_.sender().clock(), first_rest);
      if (!newcomer_.empty()) break;
      is_complete_ = true;
      for (std::uint32_t shard = 0; shard < index::shard_count; ++shard) {
        const auto visited = co_await io::attempt(visit_shard(shard));
        if (!visited) is_complete_ = false;
      }
      if (!scans) scans = co_await take_turn(store_.sender(), job, scan_turn);
      if (!scans) continue;
      const auto scanned =
          co_await io::attempt(scan_primaries(store_.sender(), "TYPE", "stream", visit_page));
      if (!scanned) is_complete_ = false;
    }
    if (newcomer_.empty()) {
      io::log_info(std::string{is_complete_ ? "examined every" : "could not examine every"} +
                   " split key after a primary was restarted or replaced");
    }
    done_ = {};
  }
}

io::Task<> Audit::visit_shard(std::uint32_t shard) {
  for (std::uint64_t cursor = 0;;) {
    index::Page page = co_await index::read(store_.sender(), shard, cursor);
    std::vector<std::string> keys;
    for (index::Entry& entry : page.entries) {
      if (entry.phase == index::Phase::live) keys.push_back(std::move(entry.key));
    }
    co_await visit_all(std::move(keys));
    cursor = page.cursor;
    if (cursor == 0) co_return {};
  }
}

io::Task<> Audit::visit_all(std::vector<std::string> keys) {
  // The next audit starts over.
  if (!newcomer_.empty()) co_await io::start_over();
  std::vector<std::size_t> hashes;
  std::vector<io::Task<>> visits;
  for (std::string& key : keys) {
    const std::size_t hash = std::hash<std::string>{}(key);
    if (!done_.insert(hash).second) continue;
    hashes.push_back(hash);
    visits.push_back(visit(std::move(key)));
  }
  const auto outcomes = co_await io::attempt_all(std::move(visits), keys_at_once);
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    if (outcomes[i]) continue;
    done_.erase(hashes[i]);
    is_complete_ = false;
  }
  const Millis pause = pause_per_key * std::ssize(hashes);
  if (!hashes.empty()) co_await io::sleep(store_.sender().clock(), pause);
  co_return {};
}

io::Task<> Audit::visit(std::string key) {
  const Seen seen = co_await store_.open(key);
  if (!seen->descriptor) co_return {};
  co_await index::enter(store_.sender(), seen->descriptor->layout, key, seen->now + owner_time);
  co_return co_await examine_(seen);
}

}  // namespace keyfan::parts
