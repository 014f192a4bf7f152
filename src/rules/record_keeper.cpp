#include "rules/record_keeper.hpp"

#include <algorithm>

#include "cluster/command.hpp"
#include "io/log.hpp"
#include "rules/first_rule.hpp"

namespace keyfan::rules {
namespace {

using cluster::Command;

/// More than the first line takes.
constexpr std::size_t start_size = 64;
constexpr int most_tries = 16;

const cluster::Script swap_script{
    "allow-oom",
#include "rules/record_swap.lua.inc"
};

/// Saves parsing the record for every split. Its start tells it from any other, of any cluster.
Reading& last_reading() {
  thread_local Reading reading;
  return reading;
}

bool may_split(const Record& record, std::string_view key, std::uint32_t number) {
  // A flush took the rule, and it is about to be put back.
  if (std::ranges::count(record.rules, number, &RecordedRule::number) == 0) return true;
  const RecordedRule* first = first_rule(record, key);
  using enum config::Strategy;
  return first != nullptr && !first->closed && first->strategy != packed_strings &&
         first->strategy != grouped_strings && first->strategy != replicated;
}

}  // namespace

io::Task<Reading> read_record(cluster::Sender& sender) {
  const resp::Value text = co_await cluster::call(sender, Command::on_key("GET", record_key));
  Reading reading;
  if (!text.text.empty()) reading.record = Record::parse(text.text);
  reading.start = text.text.substr(0, start_size);
  co_return std::move(reading);
}

io::Task<std::optional<Reading>> swap_record(cluster::Sender& sender, Reading seen, Record next) {
  if (!seen.record) co_await io::fail(seen.record.failure);
  const std::string text = next.text();
  const resp::Value swapped =
      co_await cluster::call(sender, Command::eval(swap_script, cluster::slot_of(record_key), 1, record_key,
                                                   seen.start, start_size - 1, text));
  if (swapped.integer != 1) co_return std::nullopt;
  seen.record.value = std::move(next);
  seen.start = text.substr(0, start_size);
  co_return std::move(seen);
}

io::Task<> check_may_split(cluster::Sender& sender, std::string key, std::uint32_t rule) {
  Command question = Command::on_key("GETRANGE", record_key, 0, start_size - 1);
  question.impatient();
  const resp::Value start = co_await cluster::try_call(sender, std::move(question));
  // With the record out of reach, a proxy serves by its last reading.
  if (start.is_error() || start.text.empty()) co_return {};
  if (start.text != last_reading().start) {
    Reading reading = co_await read_record(sender);
    last_reading() = std::move(reading);
  }
  const auto& record = last_reading().record.value;
  if (record && !may_split(*record, key, rule)) co_await io::start_over();
  co_return {};
}

io::Task<> RecordKeeper::refresh() {
  for (int tries = 0; tries < most_tries; ++tries) {
    const resp::Value start =
        co_await cluster::call(sender_, Command::on_key("GETRANGE", record_key, 0, start_size - 1));
    if (start.text != reading_.start) accept(co_await read_record(sender_));
    if (!reading_.record) co_await io::fail(reading_.record.failure);
    const unsigned file = files_;
    if (file != recorded_file_) in_step_ = false;
    if (in_step_ && first_seen_.empty()) co_return {};

    Record next = co_await wanted();
    if (next.rules != reading_.record->rules) {
      // Should the write keep failing, what others have recorded must be obeyed all the same.
      if (rules_ && next.rules.size() == reading_.record->rules.size()) obey(*reading_.record);
      auto written = co_await swap_record(sender_, reading_, std::move(next));
      if (!written) continue;
      accept(std::move(*written));
    }
    obey(*reading_.record);
    in_step_ = true;
    recorded_file_ = file;
    co_return {};
  }
  co_await io::fail(io::not_run("the record keeps changing"));
  co_return {};
}

void RecordKeeper::use_file(std::vector<config::Rule> file) {
  file_ = std::move(file);
  ++files_;
  if (rules_) make_rules();
}

io::Duration RecordKeeper::rest() const {
  io::Duration rest = reread_time;
  const io::Instant now = sender_.clock().now();
  for (const auto& [announcement, seen] : first_seen_) {
    if (seen + step_time > now) rest = std::min(rest, seen + step_time - now);
  }
  return rest;
}

bool RecordKeeper::is_settled() const {
  return rules_ && recorded_file_ == files_ &&
         std::ranges::none_of(known_.rules, [this](const RecordedRule& rule) {
           return rule.state == RuleState::announced &&
                  std::ranges::find(file_, rule.name, &config::Rule::name) != file_.end();
         });
}

void RecordKeeper::accept(Reading reading) {
  reading_ = std::move(reading);
  in_step_ = false;
  const auto earlier = std::exchange(first_seen_, {});
  if (!reading_.record) return;
  // The wait runs on this proxy's clock, from a reply that showed the announcement, so it is never short.
  for (const RecordedRule& rule : reading_.record->rules) {
    if (rule.state != RuleState::announced) continue;
    const Announcement announcement{rule.name, rule.since};
    const auto seen = earlier.find(announcement);
    first_seen_[announcement] = seen != earlier.end() ? seen->second : sender_.clock().now();
  }
}

io::Task<Record> RecordKeeper::wanted() {
  Record next = *reading_.record.value;
  next.version = std::max(next.version, known_.version) + 1;
  for (RecordedRule& rule : next.rules) {
    // The tombstone of a changed rule has its successor's name and version.
    if (rule.state != RuleState::announced) continue;
    const auto seen = first_seen_.find({rule.name, rule.since});
    if (seen == first_seen_.end() || sender_.clock().now() < seen->second + step_time) continue;
    rule.state = RuleState::active;
    rule.since = next.version;
  }
  next.restore(known_);
  const Record known = next;
  next.add_new(file_, RuleState::announced);
  if (!vet_ || (next.rules == known.rules && (rules_ || !known.rules.empty()))) co_return std::move(next);
  std::optional<Record> fitted = co_await vet_(known, next);
  co_return fitted ? std::move(*fitted) : std::move(next);
}

void RecordKeeper::obey(const Record& record) {
  const bool changed = !rules_ || record.rules != known_.rules;
  known_ = record;
  if (changed) make_rules();
}

void RecordKeeper::make_rules() {
  rules_ = std::make_shared<RuleSet>(known_.live(file_), file_);

  std::vector<std::string> notes = known_.contradictions(file_);
  for (const std::string& note : notes) {
    if (!std::ranges::binary_search(logged_, note)) io::log_warning(note);
  }
  std::ranges::sort(notes);
  logged_ = std::move(notes);
}

}  // namespace keyfan::rules
