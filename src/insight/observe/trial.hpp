#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "cluster/router.hpp"
#include "config/load.hpp"
#include "insight/observe/findings.hpp"
#include "rules/rule_set.hpp"
#include "upkeep/sampler.hpp"

namespace keyfan::observe {

/// The observing rules of one file. Each is tried as if it alone went live. For all threads.
class Trial {
 public:
  struct Candidate {
    [[nodiscard]] const LiveRule& rule() const { return alone->all().front(); }

    std::shared_ptr<const RuleSet> alone;
    std::size_t live_before = 0;  ///< How many of the file's other rules may take its keys.
    std::shared_ptr<Findings> findings;
  };

  /// A rule that `earlier` has too, unchanged, keeps its findings.
  Trial(const config::Loaded& file, const Trial* earlier, upkeep::Sampler& sampler);

  [[nodiscard]] const std::vector<Candidate>& candidates() const { return candidates_; }
  /// Whether the key would be the candidate's: no recorded rule has it, nor an earlier one of the file.
  [[nodiscard]] bool takes(const Candidate& candidate, const RuleSet& live, std::string_view key) const;
  /// Has the key measured soon.
  void sample(std::string_view key) const { sampler_.sample(key); }

 private:
  std::vector<Candidate> candidates_;
  config::Matcher others_;
  upkeep::Sampler& sampler_;
};

/// Makes the trials, and measures their keys with reads, on the main thread. It opens no connection until a
/// key is sampled.
class Observatory {
 public:
  Observatory(io::Loop& loop, config::ClusterSettings cluster);

  void use_file(const config::Loaded& file);
  void use_rules(std::shared_ptr<const RuleSet> live) { live_ = std::move(live); }
  /// Null unless a rule observes.
  [[nodiscard]] const std::shared_ptr<const Trial>& trial() const { return trial_; }

 private:
  io::Task<double> measure(std::string key);

  io::Loop& loop_;
  config::ClusterSettings cluster_;
  std::optional<cluster::Router> router_;
  upkeep::Sampler sampler_;
  std::shared_ptr<const Trial> trial_;
  std::shared_ptr<const RuleSet> live_;
};

}  // namespace keyfan::observe
