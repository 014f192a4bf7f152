#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "cluster/router.hpp"
#include "engine/engine.hpp"
#include "insight/advice/whereabouts.hpp"
#include "rules/record.hpp"

// What `explain` and `inspect` have in common.
namespace keyfan::cli {

/// `key "name", slot 123`.
std::string key_heading(std::string_view key);
/// The rule that the file alone gives the key.
std::string rule_in_file(const std::vector<config::Rule>& file, std::string_view key);
/// `13 elements, 456 bytes of memory`, for keys of one type.
std::string size_of(std::span<const advice::Key> keys);

/// Finds out, and prints, where keys are. It only reads from the cluster.
class Lookup {
 public:
  /// Runs the job to its end. Gives its exit code, or prints its failure and gives 1.
  static int run(const config::Settings& settings, const std::function<io::Task<int>(Lookup&)>& job);

  /// Reads the record and the commands. Await it first.
  io::Task<> learn();
  /// Prints the key's slot, node, rule and form.
  io::Task<advice::Found> print_key(std::string key);
  /// One line for each stored key, or for each node if they are many. `sizes`, if any, go with `names`.
  void print_places(const std::vector<std::string>& names, std::span<const advice::Key> sizes = {}) const;

  Engine& engine() { return engine_; }
  [[nodiscard]] const config::Settings& settings() const { return settings_; }

 private:
  Lookup(io::Loop& loop, const config::Settings& settings);

  [[nodiscard]] std::string node_of(std::string_view name) const;
  [[nodiscard]] std::string rule_text(std::string_view key, const LiveRule* rule) const;

  const config::Settings& settings_;
  cluster::Router router_;
  parts::Recalls recalls_;
  Engine engine_;
  std::map<std::uint32_t, rules::RuleState> states_;  ///< Of the recorded rules, by number.
};

}  // namespace keyfan::cli
