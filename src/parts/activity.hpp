#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "io/clock.hpp"
#include "parts/layout.hpp"

// The moves and the janitor's work of this process, for whoever watches it.
namespace keyfan::parts {

struct Activity {
  using Count = std::atomic<std::uint64_t>;

  Count moves_done = 0;
  Count moves_failed = 0;
  Count janitor_passes = 0;
  Count janitor_failures = 0;
  Count entries_checked = 0;
  Count layouts_retired = 0;
  Count strays_removed = 0;
  Count keys_damaged = 0;

  /// Has the janitor pass often until then.
  void expect_garbage(io::Instant when) {
    for (io::Instant known = garbage_until;
         known < when && !garbage_until.compare_exchange_weak(known, when);) {
    }
  }
  std::atomic<io::Instant> garbage_until{io::Instant::min()};
};
inline Activity activity;

struct Damage {
  std::string key;
  Id id{};
  std::chrono::system_clock::time_point found;
};

/// From any thread: counts and lists a layout that has lost parts, unless it is listed already.
void note_damage(std::string key, Id id);
/// From any thread. The latest first, and a bounded number of them.
std::vector<Damage> damaged_keys();

struct MoveInProgress {
  std::string key;
  std::uint32_t rule = 0;
  Kind kind{};
  std::string_view stage;
  std::chrono::system_clock::time_point started;
};

/// From any thread. The oldest first.
std::vector<MoveInProgress> moves_in_progress();

/// Lists a move from its first stage until this object goes, and then counts it: as failed, unless it is
/// `done`. A move that entered no stage is not counted.
class MoveReport {
 public:
  MoveReport(std::string key, const Layout& layout) : move_{std::move(key), layout.rule, layout.kind} {}
  MoveReport(const MoveReport&) = delete;
  MoveReport& operator=(const MoveReport&) = delete;
  ~MoveReport();

  /// `stage` is a literal.
  void enter(std::string_view stage);
  void done() { done_ = true; }

 private:
  MoveInProgress move_;
  bool done_ = false;
};

}  // namespace keyfan::parts
