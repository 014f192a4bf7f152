#pragma once

#include "integration/simulation/world.hpp"
#include "rules/record_keeper.hpp"

namespace keyfan::test::simulation {

/// The record of a world whose rule drains and is removed, and the part of `keyfan migrate` in that.
class Departure {
 public:
  /// Records the rule as active.
  Departure(Redis& redis, World& world);

  void enter(rules::RuleState state);
  /// Gives the actor the rules of so long ago.
  void follow(Actor& actor, io::Duration lag = {}) const;
  /// Takes the steps that are left, so another actor may go on where one has died.
  io::Task<> drive(Actor& actor);
  /// Deletes the record, and what a grouping rule leaves beside its strings.
  void clear();

 private:
  Redis& redis_;
  World& world_;
  rules::Record record_;
  std::map<io::Instant, std::shared_ptr<const RuleSet>> rules_;
};

}  // namespace keyfan::test::simulation
