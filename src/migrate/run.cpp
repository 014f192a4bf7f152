#include "migrate/run.hpp"

#include <algorithm>
#include <iostream>

#include "engine/pace.hpp"
#include "io/log.hpp"
#include "io/seed.hpp"
#include "parts/replicas.hpp"

namespace keyfan::migration {
Run::Run(cluster::Sender& sender, std::vector<config::Rule> file, const MigrateOptions& given)
    : options(given),
      goal{std::move(file), given.prune},
      engine(sender, recalls, io::random_seed(), [this](std::string_view key) { unfinished.emplace(key); }),
      limit(sender.clock(), given.rate) {
  engine.local<Pace>().between_batches = [this] { return between_batches(); };
}

void Run::accept(rules::Reading reading) {
  if (reading.record->rules != record().rules) unchanged_since_ = now();
  reading_ = std::move(reading);
  confirmed_until_ = {};
  doubt_.clear();
  const std::vector<config::Rule> file = goal.in_force();
  engine.use(std::make_shared<const RuleSet>(record().live(file), file));
}

io::Task<> Run::read() {
  rules::Reading reading = co_await rules::read_record(sender());
  if (!reading.record) co_await give_up(reading.record.failure.message);
  if (!options.dry_run && reading.record->rules.empty() && !record().rules.empty()) {
    // A flush took the record. Rules must keep their numbers, which stored names carry.
    rules::Record back = record();
    ++back.version;
    auto put = co_await rules::swap_record(sender(), reading, std::move(back));
    if (!put) co_await io::fail(std::string{record_changed});
    reading = std::move(*put);
  }
  accept(std::move(reading));
  if (options.dry_run) co_return {};
  const std::uint64_t digest = goal.digest();
  // With no goal at all, a flush took the record.
  if (has_claimed_ && record().goal != digest && record().goal != 0)
    co_await give_up("a later migrate, with other rules or options, has taken over; nothing is lost");
  if (record().goal != digest && !record().rules.empty()) {
    rules::Record claimed = record();
    ++claimed.version;
    co_await write(std::move(claimed));
  }
  has_claimed_ |= record().goal == digest;
  co_return {};
}

io::Task<> Run::write(rules::Record next) {
  if (stopping_) co_await io::fail("stopping");
  next.goal = goal.digest();
  const parts::ReplicaBarrier barrier{sender()};
  auto written = co_await rules::swap_record(sender(), reading_, std::move(next));
  if (!written) co_await io::fail(std::string{record_changed});
  accept(std::move(*written));
  has_claimed_ = true;
  // A replica that lags too long is passed over, as proxies obey the change by now.
  co_await barrier.pass(cluster::slot_of(rules::record_key));
  co_return {};
}

io::Task<> Run::wait_for_proxies(std::string_view what) {
  const io::Duration rest = unchanged_since_ + rules::step_time - now();
  if (rest <= io::Duration::zero()) co_return {};
  std::cout << "waiting until " << what << '\n';
  co_await sleep(rest);
  co_return {};
}

io::Task<> Run::confirm() {
  if (doubt_.empty() && now() >= confirmed_until_) {
    const auto outcome = co_await io::attempt(reread());
    if (!outcome) doubt_ = outcome.failure.message;
  }
  if (!doubt_.empty()) co_await io::fail(doubt_);
  co_return {};
}

io::Task<> Run::reread() {
  const io::Instant asked = now();
  const rules::Reading reading = co_await rules::read_record(sender());
  if (reading.start != reading_.start) co_await io::fail(std::string{record_changed});
  confirmed_until_ = asked + rules::reread_time;
  co_return {};
}

io::Task<> Run::move(std::string key, std::function<io::Task<>()> attempt) {
  if (options.rate != 0) co_await limit.take(1);
  for (int failures = 0;; ++failures) {
    if (stopping_ || !verdict_.empty()) co_await io::fail("stopping");
    co_await confirm();
    ++under_way_;
    const auto outcome = co_await io::attempt(attempt());
    --under_way_;
    if (outcome) co_return {};
    const std::string& error = outcome.failure.message;
    if (outcome.failure.is_full()) {
      co_await give_up("the cluster has no memory left to move " + io::quoted(key) +
                       ", which stays as it was; free some or raise maxmemory, and run migrate again");
    }
    // Counted, not timed, since a run that was frozen has not been trying.
    if (failures * retry_gap > patience)
      co_await give_up("cannot move " + io::quoted(key) + " (" + error + "); run migrate again");
    co_await sleep(retry_gap);
  }
}

io::Task<> Run::between_batches() {
  if (progress) progress->advance(0);
  if (options.rate != 0) co_await limit.take(1);
  if (stopping_) co_await io::fail("stopping");
  co_return {};
}

std::size_t Run::window() const {
  return options.rate == 0 ? keys_at_once : std::min(options.rate, keys_at_once);
}

io::Fail Run::give_up(std::string cause) {
  if (verdict_.empty()) verdict_ = cause;
  return io::fail(std::move(cause));
}

}  // namespace keyfan::migration
