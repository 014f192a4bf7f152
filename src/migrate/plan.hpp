#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "rules/record.hpp"

/// From the cluster's record and a file to the record's next change, without I/O. A plan depends on nothing
/// else, so any run can go on from wherever another stopped.
namespace keyfan::migration {

struct Goal {
  /// Equal for runs that want the same stored data, and never 0.
  [[nodiscard]] std::uint64_t digest() const;
  /// The file without the rules that only observe.
  [[nodiscard]] std::vector<config::Rule> in_force() const;

  std::vector<config::Rule> file;
  bool prune = false;
  /// The names of recorded rules that stay as they are, since they hold Bloom filters.
  std::set<std::string> spared;
};

struct Step {
  /// In the order in which they come.
  enum class Kind : std::uint8_t {
    activate,  ///< Announced rules, before a change and after it.
    clear,     ///< The mirrors of grouping rules that have stopped draining; then `next` is written.
    unmark,    ///< Proxies look for plain keys of grouping rules again.
    drain,     ///< Rules that may lose keys: proxies write plain.
    close,     ///< Nothing enters them any more, even from a proxy that was paused.
    move_out,  ///< Keys that leave become plain, and only then is `next` written.
    change,    ///< With no key to move out.
    move_in,   ///< The record agrees with the file; `next` is not to be written.
  };

  Kind kind = Kind::move_in;
  /// Whether every proxy must have seen the present record first.
  bool waits = false;
  rules::Record next;
};

class Plan {
 public:
  Plan(rules::Record record, const Goal& goal);

  [[nodiscard]] Step step() const;

  /// The record once the rules have changed, with those that gain keys announced.
  [[nodiscard]] const rules::Record& target() const { return target_; }
  /// Whether the recorded rule of this number may have keys that must become plain first.
  [[nodiscard]] bool drains(std::uint32_t number) const { return losing_.contains(number); }
  /// Whether the target's rule of this name is not the file's to decide.
  [[nodiscard]] bool leaves_alone(const std::string& name) const { return foreign_.contains(name); }
  /// A sentence for each rule that changes or is left alone.
  [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }
  /// Why the goal cannot be reached; empty if it can.
  [[nodiscard]] const std::string& refusal() const { return refusal_; }

 private:
  void arrange(const Goal& goal);
  void find_losses_and_gains(const Goal& goal);
  void describe(const Goal& goal);

  rules::Record record_;
  rules::Record target_;
  std::set<std::uint32_t> losing_;
  std::set<std::uint32_t> gaining_;
  std::set<std::string> foreign_;
  std::vector<std::string> notes_;
  std::string refusal_;
};

}  // namespace keyfan::migration
