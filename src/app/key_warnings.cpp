#include "app/key_warnings.hpp"

#include <cmath>

#include "config/load.hpp"
#include "insight/advice/remedy.hpp"
#include "insight/hot/ranking.hpp"
#include "io/log.hpp"
#include "rules/database.hpp"
#include "session/hot_keys.hpp"
#include "session/shared.hpp"

namespace keyfan::server {
namespace {

using namespace std::chrono_literals;
using hot::Measure;

constexpr std::size_t most_remembered = 10'000;
constexpr int most_a_minute = 10;

std::string advice(const advice::Remedy& remedy) {
  if (remedy.rule.empty()) return remedy.remark;
  // The rule ends the line, so that it is easy to paste.
  return (remedy.remark.empty() ? "" : remedy.remark + " ") + "This rule would help: " + remedy.rule;
}

std::string verdict(const config::Rule& rule, const std::string& remark) {
  return "It already has the rule " + io::quoted(rule.name) + (remark.empty() ? "." : ", but " + remark);
}

std::string finding(const hot::Row& row, Measure measure) {
  const std::string figure = std::to_string(std::llround(row.figure));
  const std::string key = io::quoted(row.key);
  const std::string command = resp::upper_case(row.command);
  if (measure == Measure::size) return "big key " + key + ": " + figure + " bytes in one " + command + ". ";
  return "hot key " + key + ": " + figure + (measure == Measure::bytes ? " bytes" : " requests") +
         " a second, such as " + command + ". ";
}

}  // namespace

bool KeyWarnings::Logged::admit(std::uint64_t hash, io::Instant now) {
  if (now >= minute_ends_) {
    minute_ends_ = now + 1min;
    this_minute_ = 0;
  }
  if (this_minute_ == most_a_minute || !hashes_.insert(hash).second) return false;
  ++this_minute_;
  oldest_first_.push_back(hash);
  if (oldest_first_.size() > most_remembered) {
    hashes_.erase(oldest_first_.front());
    oldest_first_.pop_front();
  }
  return true;
}

KeyWarnings::KeyWarnings(io::Clock& clock, const Shared& shared) : clock_(clock), shared_(shared) {
  clock_.after(1s, [this] { look(); });
}

void KeyWarnings::look() {
  const config::Thresholds thresholds = shared_.knowledge().file->settings.warn_at;
  look_at_autopilot();
  look_at(Measure::requests, thresholds.requests, hot_);
  look_at(Measure::bytes, thresholds.bytes, hot_);
  look_at(Measure::size, thresholds.size, big_);
  clock_.after(1s, [this] { look(); });
}

void KeyWarnings::look_at_autopilot() {
  constexpr std::uint64_t least_worth = 1000;
  for (const cache::autopilot::Absorbed& one : absorption(shared_).keys) {
    if (one.worth() < least_worth || !absorbed_.admit(std::hash<std::string>{}(one.key), clock_.now()))
      continue;
    const Database* database = Database::of(one.key);
    io::log_info("key " + io::quoted(Database::shown(one.key)) +
                 (database != nullptr ? " of database " + std::to_string(database->number) : "") + " gets " +
                 std::to_string(one.each_second.requests) + ' ' + resp::upper_case(one.command) +
                 " a second. " + text_of(one));
  }
}

void KeyWarnings::look_at(Measure measure, std::uint64_t threshold, Logged& logged) {
  const io::Instant now = clock_.now();
  for (const hot::Row& row : shared_.sketches.worst(measure, now)) {
    if (row.figure < static_cast<double>(threshold)) break;
    if (!logged.admit(row.hash, now)) continue;
    const Absorption absorbed = absorption(shared_);
    if (const auto* one = absorbed.of(row, measure)) {
      io::log_warning(finding(row, measure) + text_of(*one));
      continue;
    }
    const RuleFinder rules{shared_};
    const upkeep::Knowledge known = shared_.knowledge();
    const advice::Traffic traffic{shared_.sketches, now, known.commands.get()};
    const config::Rule* rule = rules.find(row.key);
    io::log_warning(finding(row, measure) +
                    (rule != nullptr
                         ? verdict(*rule, traffic.remark_under(row, *rule, known.file->settings))
                         : advice(traffic.remedy_for(row, measure, known.file->settings.warn_at))));
  }
}

}  // namespace keyfan::server
