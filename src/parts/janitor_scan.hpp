#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "parts/store.hpp"

namespace keyfan::parts {

using VisitNames = std::function<io::Task<>(std::vector<std::string> names)>;
/// SCAN with one option, on each primary in turn. If it is paced, 10,000 names a second.
io::Task<> scan_primaries(cluster::Sender& sender, std::string option, std::string value, VisitNames visit,
                          bool paced = true);

/// The janitor's slow scan for parts whose id is in no index: those that a stalled writer made after their
/// fences had gone, and those whose entry was lost.
///
/// A lost entry must never cost live data. So a look that finds such parts also reads every descriptor in the
/// cluster and enters the ids that they name again. SCAN can miss a key that changes nodes, and a stray may
/// be a fence that is still needed, so a name goes only if two looks, `fence_time` or more apart, agree.
class StrayScan {
 public:
  explicit StrayScan(Store& store) : store_(store) {}

  /// Scans every primary, slowly. Removes nothing if any descriptor could not be read. One call at a time.
  io::Task<> look();
  /// One lease after a flush: a look at full speed that needs no second one, since no lease on a flushed id
  /// is left.
  io::Task<> after_flush();
  /// Whether the last look found names that another must confirm.
  [[nodiscard]] bool has_suspects() const { return !suspects_.empty(); }

 private:
  using Strays = std::map<Id, std::set<std::string>>;

  io::Task<> note_strays(std::vector<std::string> names, Strays& strays, std::size_t& count);
  io::Task<> enter_again(std::string key, Strays& strays, std::string& failure);
  io::Task<> remove_confirmed(Strays& strays);

  Store& store_;
  std::vector<Id> indexed_;  ///< During a look.
  Strays suspects_;
  io::Instant suspected_;
  bool paced_ = true;
};

}  // namespace keyfan::parts
