#pragma once

#include <array>
#include <span>

#include "cache/tracker.hpp"

namespace keyfan::cache {

/// The two ways in which a proxy learns of changes.
struct Witnesses {
  const Changes& writes;
  const Tracker& tracker;
};

/// The names that a reply is read from, and how often they had changed before it was.
class Freshness {
 public:
  /// At most three: the key, its object or bucket, and the id of its parts.
  void add(const Witnesses& witnesses, Changes::Place place) {
    places_.at(size_++) = place;
    written_ += witnesses.writes.count(place);
    tracked_ += witnesses.tracker.changes().count(place);
  }
  /// The reply is read from parts, which may lie on any node.
  void spread() { spread_ = true; }

  /// False if one of the names has changed, or may have on a node that is not heard.
  [[nodiscard]] bool holds(const Witnesses& witnesses, io::Instant now) const {
    const Tracker& tracker = witnesses.tracker;
    if (spread_ && !tracker.hears_all(now)) return false;
    std::uint32_t written = 0;
    std::uint32_t tracked = 0;
    for (const Changes::Place place : std::span{places_}.first(size_)) {
      // In this order, since a node that is heard again has first counted as a change.
      if (!tracker.hears(place.slot, now)) return false;
      written += witnesses.writes.count(place);
      tracked += tracker.changes().count(place);
    }
    return written == written_ && tracked == tracked_;
  }

 private:
  std::array<Changes::Place, 3> places_;
  std::uint8_t size_ = 0;
  bool spread_ = false;
  std::uint32_t written_ = 0;
  std::uint32_t tracked_ = 0;
};

}  // namespace keyfan::cache
