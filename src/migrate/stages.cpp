#include "migrate/stages.hpp"

#include <algorithm>
#include <iostream>
#include <set>

#include "io/log.hpp"
#include "migrate/estimate.hpp"
#include "migrate/kept_hashes.hpp"
#include "migrate/move_in.hpp"
#include "migrate/move_out.hpp"
#include "migrate/sweep.hpp"
#include "parts/janitor.hpp"
#include "upkeep/recovery.hpp"

namespace keyfan::migration {
namespace {

using Kind = Step::Kind;

/// Spares each rule whose filters the file would strand.
io::Task<Plan> make_plan(Run& run) {
  for (run.goal.spared.clear();;) {
    Plan plan{run.record(), run.goal};
    if (!plan.refusal().empty()) co_await run.give_up(plan.refusal());
    if (run.options.drop_filters) co_return std::move(plan);
    const auto filters = co_await stranded_filters(run, plan);
    if (filters.empty()) co_return std::move(plan);
    for (const auto& [rule, key] : filters) {
      if (run.goal.spared.insert(rule).second) continue;
      co_await run.give_up("the file gives the Bloom filter " + io::quoted(key) + " of rule " +
                           io::quoted(rule) +
                           " to an earlier rule, and a filter has no plain form; change that rule, or run "
                           "with --drop-filters");
    }
  }
}

std::string_view awaited(Kind kind) {
  if (kind == Kind::activate || kind == Kind::clear) return "every proxy knows the new rules";
  return kind == Kind::close ? "every proxy writes plain keys" : "every proxy looks for plain keys";
}

/// With no rule left there may soon be no proxy either, and so no other janitor.
io::Task<> clear_remains(Run& run) {
  parts::Janitor janitor{run.engine.store(), [](const parts::Seen&) { return io::ready(io::Done{}); }};
  std::size_t least = SIZE_MAX;
  for (io::Duration fruitless{}; fruitless < parts::fence_time + patience; fruitless += rules::reread_time) {
    co_await run.confirm();
    co_await janitor.pass();
    const auto everything = [](const parts::index::Entry&) { return true; };
    const auto left = co_await indexed(run.sender(), everything);
    if (left.empty()) co_return {};
    if (least == SIZE_MAX)
      std::cout << "every key is plain; waiting until the last fences can go, about 30 s\n";
    if (left.size() < least) fruitless = {};
    least = std::min(least, left.size());
    co_await run.sleep(rules::reread_time);
  }
  std::cout << "some parts are still in the index; a running proxy's janitor removes those out of use\n";
  co_return {};
}

class Stages {
 public:
  explicit Stages(Run& run) : run_(run) {}

  /// True once nothing is left to do.
  io::Task<bool> take_step() {
    co_await run_.read();
    if (!has_checked_record_) co_await check_record();
    const Plan plan = co_await make_plan(run_);
    for (const std::string& note : plan.notes()) {
      if (told_.insert(note).second) std::cout << note << '\n';
    }
    if (run_.options.dry_run) {
      co_await print_estimate(run_, plan);
      co_return true;
    }
    const Step step = plan.step();
    if (step.kind == Kind::move_in) {
      co_await finish(plan);
      co_return true;
    }
    if (step.kind > Kind::clear && !has_checked_fields_) {
      if (run_.options.drop_hashes) co_await drop_kept_fields(run_);
      co_await refuse_outdated_fields(run_, plan);
      has_checked_fields_ = true;
    }
    if (step.waits) co_await run_.wait_for_proxies(awaited(step.kind));
    if (step.kind == Kind::clear) co_await clear_mirrors(run_);
    if (step.kind == Kind::move_out) co_await move_out(run_, plan);
    co_await run_.write(step.next);
    co_return false;
  }

 private:
  /// If the record was lost, the rules get back the numbers that their data carries.
  io::Task<> check_record() {
    rules::Record next = run_.record();
    ++next.version;
    next.add_new(run_.goal.in_force(), rules::RuleState::announced);
    auto fitted =
        co_await io::attempt(upkeep::fit_to_data(run_.engine.store(), run_.record(), std::move(next)));
    if (fitted.failure.kind == io::Fault::Kind::lost_record) co_await run_.give_up(fitted.failure.message);
    if (!fitted) co_await io::fail(fitted.failure);
    std::optional<rules::Record> record = std::move(*fitted);
    if (record && !run_.options.dry_run) co_await run_.write(std::move(*record));
    has_checked_record_ = true;
    co_return {};
  }

  io::Task<> finish(const Plan& plan) {
    co_await move_in(run_, plan);
    if (run_.options.drop_hashes) co_await drop_kept_fields(run_);
    if (run_.engine.rules()->all().empty() && !run_.record().rules.empty()) co_await clear_remains(run_);
    co_return {};
  }

  Run& run_;
  std::set<std::string> told_;
  bool has_checked_record_ = false;
  bool has_checked_fields_ = false;
};

}  // namespace

io::Task<> follow_plan(Run& run) {
  Stages stages{run};
  io::Duration failing{};
  for (;;) {
    const io::Instant start = run.now();
    auto done = co_await io::attempt(stages.take_step());
    if (done && *done) co_return {};
    const std::string& error = done.failure.message;
    if (run.is_stopping() || !run.verdict().empty()) co_await io::fail(run.verdict());
    // A step that took so long had got somewhere, or was frozen.
    if (done || error == record_changed || run.now() - start > patience) {
      failing = {};
      if (done || error == record_changed) continue;
    }
    if (failing == io::Duration::zero()) std::cout << "trying again (" << error << ")\n";
    failing += std::min<io::Duration>(run.now() - start, patience / 2) + retry_gap;
    if (failing > patience) co_await run.give_up(error + "; run migrate again");
    co_await run.sleep(retry_gap);
  }
}

}  // namespace keyfan::migration
