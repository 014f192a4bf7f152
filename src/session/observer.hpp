#pragma once

#include "insight/observe/trial.hpp"
#include "session/worker.hpp"

namespace keyfan::server {

/// Shows one thread's requests to the observing rules. It sends nothing to the cluster.
class Observer {
 public:
  explicit Observer(Worker& worker);

  /// For a request that has been dispatched. `queued`: it came inside MULTI.
  void look(std::string_view request, bool queued);

 private:
  void try_on(const observe::Trial::Candidate& candidate, const Call& call, bool queued);
  /// Counts the command if it would keep a key of the rule whole.
  void note_needs(const observe::Trial::Candidate& candidate, const Call& call, bool queued) const;
  /// What to count the command as if the rule would refuse it; otherwise empty.
  [[nodiscard]] std::string refused_as(const RuleSet& alone, const Call& call, bool queued) const;
  [[nodiscard]] bool is_answered_locally(const Call& call) const;

  Worker& worker_;
  Engine engine_;  ///< Knows only the rule that is being tried.
  Worker::Scratch scratch_;
};

}  // namespace keyfan::server
