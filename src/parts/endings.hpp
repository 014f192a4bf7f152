#pragma once

#include <string>
#include <string_view>

#include "cluster/slot.hpp"

// Subscribers must hear of the removal that empties a split key before they hear `del`. So a key whose end a
// command awaits ends silently, with a note that the command then picks up.
namespace keyfan::parts {

/// While it lives, the key's end is awaited, whichever thread of the process brings it about.
class AwaitedEnd {
 public:
  explicit AwaitedEnd(std::string_view key);
  AwaitedEnd(const AwaitedEnd&) = delete;
  AwaitedEnd& operator=(const AwaitedEnd&) = delete;
  ~AwaitedEnd();

 private:
  std::string key_;
};

/// One atomic load, while no end is awaited.
bool is_end_awaited(std::string_view key);

/// The set that holds the slot's notes.
std::string endings_in(cluster::Slot slot);

}  // namespace keyfan::parts
