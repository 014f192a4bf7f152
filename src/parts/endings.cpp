#include "parts/endings.hpp"

#include <atomic>
#include <mutex>
#include <set>

namespace keyfan::parts {
namespace {

struct Awaited {
  std::mutex mutex;
  std::multiset<std::string, std::less<>> keys;
  std::atomic<std::size_t> count = 0;
};

Awaited& awaited() {
  static Awaited all;
  return all;
}

}  // namespace

AwaitedEnd::AwaitedEnd(std::string_view key) : key_(key) {
  const std::scoped_lock lock{awaited().mutex};
  awaited().keys.insert(key_);
  ++awaited().count;
}

AwaitedEnd::~AwaitedEnd() {
  const std::scoped_lock lock{awaited().mutex};
  awaited().keys.erase(awaited().keys.find(key_));
  --awaited().count;
}

bool is_end_awaited(std::string_view key) {
  if (awaited().count == 0) return false;
  const std::scoped_lock lock{awaited().mutex};
  return awaited().keys.contains(key);
}

std::string endings_in(cluster::Slot slot) {
  return "keyfan:ended:{" + std::string{cluster::tag_for(slot)} + "}";
}

}  // namespace keyfan::parts
