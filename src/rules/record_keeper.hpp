#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cluster/sender.hpp"
#include "rules/record.hpp"

namespace keyfan::rules {

/// How often a proxy rereads the record.
constexpr std::chrono::milliseconds reread_time{1000};
/// How long a rule stays in a state before the next, so that every proxy has seen it there.
constexpr std::chrono::milliseconds step_time{3000};

/// What the record's key held at one moment.
struct Reading {
  /// Empty if there was none. A failure if this keyfan cannot read it.
  io::Result<Record> record{Record{}, {}};
  std::string start;  ///< Enough of its text to tell it from any other.
};

io::Task<Reading> read_record(cluster::Sender& sender);
/// Compare-and-set, also on a full Redis. Gives what the key then holds; nothing if it no longer held `seen`.
io::Task<std::optional<Reading>> swap_record(cluster::Sender& sender, Reading seen, Record next);

/// Await it before a key that is not split becomes so, once the layout is in the index. Fails with `outdated`
/// if the record now leaves the key to no rule that may split it: the caller decided before a long pause.
/// Whatever passes was in the index before the rule closed, which is where `keyfan migrate` looks for it.
io::Task<> check_may_split(cluster::Sender& sender, std::string key, std::uint32_t rule);

/// One proxy's share in keeping the record.
class RecordKeeper {
 public:
  /// Has a say before rules are added to `known`, or a proxy first serves with no record: it may give `next`
  /// with other numbers for the new rules, or fail.
  using Vet = std::function<io::Task<std::optional<Record>>(Record known, Record next)>;

  RecordKeeper(cluster::Sender& sender, std::vector<config::Rule> file, Vet vet = {})
      : sender_(sender), file_(std::move(file)), vet_(std::move(vet)) {}

  /// Rereads the record, and writes what is due: what a flush took, the file's new rules, and the activation
  /// of any rule that this keeper has seen announced for `step_time`. With nothing due and nothing changed,
  /// it costs one small read. One call at a time.
  io::Task<> refresh();
  /// At any time. What is not recorded follows the new file at once; its new rules wait for a refresh.
  void use_file(std::vector<config::Rule> file);
  /// How long until the next refresh.
  [[nodiscard]] io::Duration rest() const;

  /// Null before the first refresh that succeeds. Replaced only when the record or the file has changed.
  [[nodiscard]] const std::shared_ptr<const RuleSet>& rules() const { return rules_; }
  [[nodiscard]] const Record& record() const { return known_; }
  /// Whether the last reading was of a newer format, or damaged.
  [[nodiscard]] bool is_unreadable() const { return !reading_.record; }
  /// Whether no rule of the file still waits to become active.
  [[nodiscard]] bool is_settled() const;

 private:
  /// A rule's name and the version that announced it. Not its number, which a flush may give to another.
  using Announcement = std::pair<std::string, std::uint64_t>;

  void accept(Reading reading);
  io::Task<Record> wanted();
  void obey(const Record& record);
  void make_rules();

  cluster::Sender& sender_;
  std::vector<config::Rule> file_;
  Vet vet_;
  Reading reading_;
  Record known_;
  std::shared_ptr<const RuleSet> rules_;
  std::map<Announcement, io::Instant> first_seen_;
  std::vector<std::string> logged_;
  bool in_step_ = false;        ///< `known_` is what `reading_` holds, and lacks nothing.
  unsigned files_ = 0;          ///< The number of the latest file.
  unsigned recorded_file_ = 0;  ///< That of the latest whose rules the record has.
};

}  // namespace keyfan::rules
