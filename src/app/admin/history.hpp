#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>

#include "app/admin/snapshot.hpp"
#include "io/clock.hpp"

namespace keyfan::server::admin {

/// Of a counter between two readings. One that has gone, or started again, has grown by nothing.
inline std::uint64_t growth(std::uint64_t from, std::uint64_t to) { return to > from ? to - from : 0; }

/// The proxy's counters, read once a second on the clock's thread, for the last few minutes.
class History {
 public:
  struct Load {
    std::uint64_t requests = 0;
    std::uint64_t bytes = 0;
  };
  /// What happened between two readings.
  struct Second {
    std::uint64_t number = 0;
    io::Instant end;
    io::Duration length{};
    std::uint64_t requests = 0;  ///< Of clients.
    std::map<std::string, Load> nodes;
    bool rules_changed = false;
  };
  struct Reading {
    io::Instant time;
    metrics::Snapshot counters;
  };

  History(io::Clock& clock, const Shared& shared);
  History(const History&) = delete;
  History& operator=(const History&) = delete;

  /// Oldest first, numbered from 1.
  [[nodiscard]] const std::deque<Second>& seconds() const { return seconds_; }
  [[nodiscard]] const Reading& latest() const { return readings_.back(); }
  /// About ten seconds before the latest, or else the first.
  [[nodiscard]] const Reading& earlier() const { return readings_.front(); }

 private:
  void read();
  bool have_rules_changed();

  io::Clock& clock_;
  const Shared& shared_;
  std::deque<Reading> readings_;
  std::deque<Second> seconds_;
  std::string rules_;  ///< The file's, described.
  std::shared_ptr<const void> file_;
};

}  // namespace keyfan::server::admin
