#include "upkeep/housekeeper.hpp"

#include <atomic>
#include <set>
#include <utility>

#include "cluster/router.hpp"
#include "engine/engine.hpp"
#include "forms/listing.hpp"
#include "forms/splitting/evictable.hpp"
#include "forms/splitting/eviction.hpp"
#include "forms/splitting/loss.hpp"
#include "io/log.hpp"
#include "io/seed.hpp"
#include "multikey/rename/rename.hpp"
#include "parts/audit.hpp"
#include "parts/janitor.hpp"
#include "rules/record_keeper.hpp"
#include "upkeep/existing_keys.hpp"
#include "upkeep/permissions.hpp"
#include "upkeep/recovery.hpp"
#include "upkeep/sampler.hpp"
#include "upkeep/survey.hpp"

namespace keyfan::upkeep {
namespace {

using namespace std::chrono_literals;

constexpr auto beat_period = 200ms;
/// A longer silence is a pause. With the time between two readings, it stays below a step of the record.
constexpr auto longest_silence = 1200ms;
static_assert(rules::reread_time + longest_silence < rules::step_time);
constexpr auto retry_time = 200ms;
constexpr auto survey_period = 1s;
constexpr auto rename_period = 1s;
constexpr auto policy_period = 4s;
constexpr auto room_period = 1s;  ///< While nodes may evict.

}  // namespace

class Housekeeper::State {
 public:
  State(io::Loop& loop, const config::Settings& settings, parts::Recalls& recalls, Events events)
      : sampler(loop, [this](std::string key) { return judge(std::move(key)); }),
        loop_(loop),
        events_(std::move(events)),
        seeds_(settings.cluster.seeds),
        has_rules_(!settings.rules.empty()),
        router_(loop, settings.cluster),
        engine_(router_, recalls, io::random_seed(), [this](std::string_view key) { sampler.sample(key); }),
        survey_(router_),
        keeper_(router_, settings.rules,
                [this](rules::Record known, rules::Record next) {
                  return fit_to_data(engine_.store(), std::move(known), std::move(next));
                }),
        janitor_(engine_.store(), [this](parts::Seen seen) { return tidy(std::move(seen)); }),
        audit_(engine_.store(), [this](parts::Seen seen) { return examine(engine_, std::move(seen)); }) {
    loop.post([this] {
      tasks_.spawn(keep_beating());
      for (const config::Address& seed : seeds_) tasks_.spawn(try_seed(seed));
    });
  }

  void use_file(std::vector<config::Rule> rules, std::function<void(std::string)> done) {
    has_rules_ = !rules.empty();
    if (auto fresh = new_splitting_rules(rules); !fresh.empty())
      tasks_.spawn(split_existing(std::move(fresh)));
    keeper_.use_file(std::move(rules));
    publish();
    if (!found_) return done("no seed has answered");
    reloads_.push_back(std::move(done));
  }

  Sampler sampler;
  events::Classes event_classes;
  std::atomic<io::Instant> current_until{io::Instant::max()};

 private:
  /// The first seed that answers starts the rest of the work.
  io::Task<> try_seed(config::Address seed) {
    for (bool first = true; first || !found_; first = false) {
      Probe answer = co_await probe(router_, seed);
      if (answer.verdict == Probe::Verdict::unusable) {
        give_up("seed " + answer.complaint);
        break;
      }
      if (answer.verdict == Probe::Verdict::usable) {
        if (found_) break;
        auto lacks = co_await io::attempt(find_lacks(router_, seed, has_rules_));
        if (lacks) {
          if (!std::exchange(found_, true)) start_without(*lacks);
          break;
        }
        answer.complaint = seed.text() + " is not ready: " + lacks.failure.message;
      }
      if (first) io::log_warning("seed " + answer.complaint);
      if (first && ++silent_seeds_ == seeds_.size()) announce_ready();
      co_await io::sleep(loop_, retry_time);
    }
    co_return {};
  }

  void start_without(const std::vector<Lack>& lacks) {
    for (const Lack& lack : lacks) {
      lacks_unblock_ |= lack.feature == unblocking;
      if (lack.fatal && !given_up_) {
        give_up("seed " + lack.complaint);
      } else {
        io::log_warning("seed " + lack.complaint);
      }
    }
    tasks_.spawn(keep_record());
  }

  io::Task<> keep_record() {
    // A cluster that is just forming gets a moment before clients are told that it is down.
    const io::Instant patient_until = loop_.now() + router_.timeout() + rules::step_time;
    std::string last_failure;
    bool surveying = false;
    while (!given_up_) {
      const std::uint64_t pauses = beat();
      const auto reloads = std::exchange(reloads_, {});
      auto outcome = co_await io::attempt(keeper_.refresh());
      if (keeper_.is_unreadable() && !keeper_.rules()) give_up(without_code(outcome.failure.message));
      // A proxy that is running puts a lost record back within a second.
      const bool is_lost = outcome.failure.kind == io::Fault::Kind::lost_record;
      if (is_lost && !keeper_.rules() && loop_.now() > patient_until)
        give_up(without_code(outcome.failure.message));
      if (given_up_) break;
      if (!outcome &&
          (last_failure.empty() || (keeper_.is_unreadable() && last_failure != outcome.failure.message))) {
        io::log_warning("cannot use the record of rules, so no key will be split for now: " +
                        outcome.failure.message);
      }
      if (outcome && !last_failure.empty()) io::log_info("the record of rules is in use again");
      last_failure = outcome.failure.message;
      in_touch_ = static_cast<bool>(outcome);

      if (outcome && !std::exchange(surveying, true)) {
        tasks_.spawn(keep_reading_event_classes());
        tasks_.spawn(keep_surveying());
      }
      publish();
      for (const auto& done : reloads) done(outcome.failure.message);
      if (!outcome && !is_lost && loop_.now() > patient_until) announce_ready();

      // A reading that was asked for before a pause says nothing about the time after it.
      if (beat() != pauses) continue;
      paused_ = false;
      beat();
      sampler.hold(!in_touch_ || !known_.rules);
      const io::Instant next = loop_.now() + (keeper_.rules() || is_lost ? keeper_.rest() : retry_time);
      do {
        const io::Duration nap = std::min<io::Duration>(next - loop_.now(), beat_period);
        co_await io::sleep(loop_, nap);
      } while (reloads_.empty() && loop_.now() < next);
    }
    co_return {};
  }

  /// Those that the record lacks.
  [[nodiscard]] std::vector<config::Rule> new_splitting_rules(std::vector<config::Rule> file) const {
    std::set<std::string_view> recorded;
    for (const rules::RecordedRule& rule : keeper_.record().rules) recorded.insert(rule.name);
    std::erase_if(file, [&](const config::Rule& rule) {
      if (rule.strategy == config::Strategy::none || recorded.contains(rule.name)) return true;
      const Form& form = form_of(rule);
      return !form.is_lockable();
    });
    return file;
  }

  io::Task<> split_existing(std::vector<config::Rule> rules) {
    do {
      co_await io::sleep(loop_, retry_time);
    } while (!known_.rules || !in_touch_ || !keeper_.is_settled());
    const auto outcome = co_await io::attempt(sample_existing_keys(router_, sampler, std::move(rules)));
    if (!outcome) {
      io::log_warning("stopped looking for big keys under the new rules (" + outcome.failure.message +
                      "); `keyfan migrate` splits them");
    }
    co_return {};
  }

  io::Task<> keep_surveying() {
    bool failing = false;
    while (!given_up_) {
      auto outcome = co_await io::attempt(survey_.refresh());
      if (!survey_.commands && !survey_.unusable.empty()) give_up(survey_.unusable);
      if (given_up_) break;
      if (!outcome && !failing)
        io::log_warning("cannot read the cluster's commands: " + outcome.failure.message);
      if (!outcome && failing && !survey_.commands) announce_ready();
      failing = !outcome;
      publish();
      co_await io::sleep(loop_, survey_period);
    }
    co_return {};
  }

  io::Task<> keep_reading_event_classes() {
    for (;;) {
      bool is_allowed = true;
      if (!keeper_.record().rules.empty()) is_allowed = co_await event_classes.refresh(router_);
      const io::Duration rest = is_allowed ? survey_period : 60s;
      co_await io::sleep(loop_, rest);
    }
  }

  void publish() {
    if (!survey_.commands || !keeper_.rules()) return;
    if (known_.commands != survey_.commands || known_.rules != keeper_.rules()) {
      const bool first = !known_.rules;
      known_ = {survey_.commands, keeper_.rules(), survey_.version,
                std::make_shared<rules::Record>(keeper_.record()), lacks_unblock_};
      engine_.use(known_.commands);
      engine_.use(known_.rules);
      events_.learned(known_);
      if (first) start_upkeep();
    }
    if (keeper_.is_settled()) announce_ready();
  }

  /// With or without rules. A value that a dead proxy was renaming is out of reach until then.
  io::Task<> keep_finishing_renames() {
    for (;;) {
      co_await io::sleep(loop_, rename_period);
      if (!paused_) co_await io::attempt(rename::finish_abandoned(engine_));
    }
  }

  io::Task<> keep_reading_eviction() {
    for (io::Duration period = policy_period;;) {
      io::Result<splitting::Eviction> policy;
      if (listing::may_split(engine_)) policy = co_await io::attempt(read_eviction(engine_));
      if (policy) period = policy->any_key || policy->expiring_keys ? room_period : policy_period;
      co_await io::sleep(loop_, period);
    }
  }

  void start_upkeep() {
    tasks_.spawn(keep_reading_eviction());
    tasks_.spawn(keep_finishing_renames());
    sampler.hold(!in_touch_ || paused_);
    const auto has_rules = [this] { return !keeper_.is_unreadable() && !keeper_.record().rules.empty(); };
    tasks_.spawn(janitor_.run(has_rules));
    tasks_.spawn(audit_.run(has_rules));
  }

  io::Task<> keep_beating() {
    for (;;) {
      beat();
      co_await io::sleep(loop_, beat_period);
    }
  }

  /// Shows that the process is running, and gives the number of pauses so far. A slow reply from the record's
  /// node is no pause: clients of the other nodes must not wait for it.
  std::uint64_t beat() {
    const io::Instant now = loop_.now();
    if (now - std::exchange(last_beat_, now) > longest_silence && keeper_.rules()) {
      ++pauses_;
      paused_ = true;
      sampler.hold(true);
    }
    if (!paused_ && keeper_.rules()) current_until.store(now + longest_silence);
    return pauses_;
  }

  io::Task<double> judge(std::string key) {
    const std::shared_ptr<const RuleSet> rules = engine_.rules();
    const LiveRule* rule = rules->find(key);
    if (rule == nullptr || !rule->active) co_return 0.0;
    const Form& form = form_of(*rule);
    if (form.splits) {
      const bool is_sheltered = co_await shelter(engine_, key, *rule);
      if (is_sheltered) co_return 0.0;
    }
    co_return co_await form.judge(engine_, std::move(key), *rule);
  }

  io::Task<> tidy(parts::Seen seen) {
    co_await split_form(seen->descriptor->layout.kind).tidy(engine_, seen);
    const bool must_be_whole = co_await is_exposed(engine_, seen);
    if (must_be_whole) sampler.sample(seen->key);
    co_return co_await splitting::check_offer(engine_, std::move(seen));
  }

  void announce_ready() {
    if (!given_up_ && !std::exchange(ready_, true)) events_.ready();
  }
  void give_up(std::string cause) {
    if (!std::exchange(given_up_, true)) events_.unusable(std::move(cause));
  }
  static std::string without_code(const std::string& error) { return error.substr(error.find(' ') + 1); }

  io::Loop& loop_;
  Events events_;
  std::vector<config::Address> seeds_;
  bool has_rules_;
  cluster::Router router_;
  Engine engine_;
  Survey survey_;
  rules::RecordKeeper keeper_;
  parts::Janitor janitor_;
  parts::Audit audit_;
  Knowledge known_;
  std::vector<std::function<void(std::string)>>
      reloads_;  ///< Each waits for a refresh of the record to begin and end.

  std::size_t silent_seeds_ = 0;
  bool found_ = false;
  bool lacks_unblock_ = false;
  bool ready_ = false;
  bool given_up_ = false;
  bool in_touch_ = false;  ///< The last refresh of the record succeeded.
  bool paused_ = false;
  std::uint64_t pauses_ = 0;
  io::Instant last_beat_;
  io::Scope tasks_;
};

Housekeeper::Housekeeper(io::Loop& loop, const config::Settings& settings, parts::Recalls& recalls,
                         Events events)
    : state_(std::make_unique<State>(loop, settings, recalls, std::move(events))) {}

Housekeeper::~Housekeeper() = default;

void Housekeeper::use_file(std::vector<config::Rule> rules, std::function<void(std::string)> done) {
  state_->use_file(std::move(rules), std::move(done));
}

void Housekeeper::sample(std::string_view key) { state_->sampler.sample(key); }

events::Classes& Housekeeper::event_classes() const { return state_->event_classes; }

bool Housekeeper::is_current(io::Instant now) const { return now <= state_->current_until.load(); }

}  // namespace keyfan::upkeep
