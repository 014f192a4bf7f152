#pragma once

#include <deque>
#include <stdexcept>
#include <string>
#include <vector>

#include "integration/differential/generator.hpp"

namespace keyfan::test::differential {

/// Names the command, both replies and the commands that came before.
struct Difference : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Sends the same commands to the server under test and to a reference Redis. Throws `Difference` at the
/// first reply that tells them apart.
class Comparison {
 public:
  Comparison(Client subject, Client reference);

  /// Sends the steps as one pipeline, which only a scan interrupts.
  void run(const std::vector<Step>& steps);
  /// Sends them within MULTI and EXEC, without the scans.
  void run_as_transaction(std::vector<Step> steps);
  void run_exact(const Command& words);
  /// Compares the key's type, deadline and whole value, and its fields' deadlines.
  void audit(const std::string& key);

 private:
  void run_pipeline(std::span<const Step> steps);
  void judge(const Step& step, const Reply& actual, const Reply& expected, const Reply& population);

  Client subject_;
  Client reference_;
  std::deque<std::string> history_;
};

}  // namespace keyfan::test::differential
