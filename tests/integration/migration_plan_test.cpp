#include <catch2/catch.hpp>

#include "config/glob.hpp"
#include "migrate/plan.hpp"
#include "support/rules.hpp"

namespace keyfan::test {
namespace {

using Catch::Contains;
using config::Strategy;
using migration::Goal;
using migration::Plan;
using rules::Record;
using Kind = migration::Step::Kind;
using Kinds = std::vector<Kind>;
using Names = std::vector<std::string>;
using Rules = std::vector<config::Rule>;

Record record_of(const Rules& rules) {
  Record record;
  record.add_new(rules, rules::RuleState::active);
  return record;
}

/// Takes up to `most` steps, each by way of the stored text.
Kinds follow(Record& record, const Goal& goal, std::size_t most = 10) {
  Kinds kinds;
  while (kinds.size() < most) {
    const migration::Step step = Plan{record, goal}.step();
    if (step.kind == Kind::move_in) break;
    kinds.push_back(step.kind);
    record = Record::parse(step.next.text()).value.value();
    REQUIRE(record == step.next);
  }
  return kinds;
}

Names lines_of(const Record& record) {
  Names lines;
  for (const rules::RecordedRule& line : record.rules)
    lines.push_back(std::to_string(line.number) + ' ' + line.name + ' ' + std::string{name_of(line.state)});
  return lines;
}

const Kinds by_draining{Kind::drain, Kind::close, Kind::move_out, Kind::activate};

TEST_CASE("migration plan: split keys that stay under a rule of their kind are never drained") {
  Record record = record_of({rule("a", "a:*")});
  Rules file{rule("a", "a:*")};
  CHECK(follow(record, {file}).empty());
  file[0].layout.buckets = 64;
  CHECK(follow(record, {file}) == Kinds{Kind::change});
  CHECK(follow(record, {{rule("a", "a*")}}) == Kinds{Kind::change, Kind::activate});
  CHECK(follow(record, {{rule("b", "a:1*"), rule("a", "a*")}}) == Kinds{Kind::change, Kind::activate});
  CHECK(follow(record, {{rule("c", "a*")}, true}) == Kinds{Kind::change, Kind::activate});
  CHECK(lines_of(record) == Names{"3 c active", "2 b removed", "1 a removed"});
}

TEST_CASE("migration plan: a rule that may lose keys drains first") {
  const Rules before{rule("a", "a:*"), rule("b", "a*", Strategy::replicated)};
  Rules copies = before;
  copies[1].layout.copies = 2;
  const Rules file = GENERATE_COPY(Rules{before[1], before[0]}, Rules{rule("a", "a:1*"), before[1]}, copies,
                                   Rules{rule("a", "a:*", Strategy::bucketed_set), before[1]},
                                   Rules{rule("new", "a:1", Strategy::segmented_list), before[0], before[1]});
  Record record = record_of(before);
  CHECK(follow(record, {file}) == by_draining);
  CHECK(record.contradictions(file).empty());
}

TEST_CASE("migration plan: any file finishes from any step of another") {
  const Rules first{rule("g", "u.*-*", Strategy::grouped_strings), rule("a", "a:*")};
  const Rules second{rule("a", "a:1*"), rule("b", "u.*", Strategy::bucketed_set)};
  const Rules last = GENERATE_COPY(values<Rules>({first, second, Rules{}}));
  Record record = record_of(first);
  record.rules[0].migrated = true;
  const Kinds begun = follow(record, {second, true}, GENERATE(range<std::size_t>(1, 7)));
  CHECK(begun.front() == Kind::unmark);
  CHECK(follow(record, {last, true}).size() < 10);
  CHECK(record.contradictions(last).empty());
  CHECK(record.live(last).size() == last.size());
  for (const LiveRule& live : record.live(last)) CHECK((live.active && !live.migrated));
}

TEST_CASE("migration plan: rules that the file lacks or only observes are left, and keep their keys") {
  Record record = record_of({rule("a", "a:*"), rule("theirs", "t:*")});
  Goal goal{{rule("a", "a:*"), rule("all", "*", Strategy::replicated)}};
  CHECK_THAT(Plan(record, goal).notes().at(0), Contains("\"theirs\"") && Contains("--prune"));
  follow(record, goal);
  CHECK(lines_of(record) == Names{"1 a active", "2 theirs active", "3 all active"});

  goal.file.insert(goal.file.begin(), rule("thief", "t:1*", Strategy::bucketed_set));
  CHECK_THAT(Plan(record, goal).refusal(), Contains("may take keys") && Contains("\"theirs\""));

  Goal observing{{rule("theirs", "t:*"), rule("new", "n:*")}, true};
  for (config::Rule& each : observing.file) each.observe = true;
  follow(record, observing);
  CHECK(lines_of(record) == Names{"2 theirs active", "1 a removed", "3 all removed"});
  follow(record, {{rule("a", "a:*")}});
  CHECK(lines_of(record) == Names{"2 theirs active", "4 a active", "1 a removed", "3 all removed"});
}

TEST_CASE("migration plan: the record's marks stay as they are stored") {
  const std::string body =
      "goal=7\nnumber=1 name=g state=draining since=2 strategy=grouped_strings match=* separator=- "
      "mirrored=1 closed=1\n";
  const Record record = Record::parse("keyfan-record 1 3 0\n" + body).value.value();
  CHECK((record.goal == 7 && record.rules.at(0).mirrored && record.rules.at(0).closed));
  CHECK_THAT(record.text(), Catch::EndsWith("\n" + body));
}

TEST_CASE("migration plan: globs are apart only if no text matches both") {
  CHECK_FALSE(config::globs_may_overlap("u:*:cart", "u:*:seen"));
  CHECK_FALSE(config::globs_may_overlap("a:1", "a:1?"));
  const Names globs{"*", "a*", "*b", "a*b", "?", "a?", "[ab]*", "*[ab", "*\\a", "ab", "*a", "b*a"};
  for (const std::string& one : globs) {
    for (const std::string& other : globs) {
      for (const std::string_view text : {"a", "b", "aa", "ab", "ba", "aab", "bba"}) {
        if (config::glob_match(one, text) && config::glob_match(other, text))
          REQUIRE(config::globs_may_overlap(one, other));
      }
    }
  }
}

}  // namespace
}  // namespace keyfan::test
