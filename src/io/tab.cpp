#include "io/tab.hpp"

#include <vector>

namespace keyfan::io {
namespace {

struct Counts {
  struct Count {
    std::uint64_t serial = 0;  ///< Of the tab that has it now.
    std::uint32_t commands = 0;
  };

  std::vector<Count> all;
  std::vector<std::uint32_t> free;
  std::uint64_t opened = 0;
};

thread_local Counts counts;

}  // namespace

thread_local constinit Tab Tab::in_use;

Tab Tab::open() {
  if (counts.free.empty()) {
    counts.free.push_back(static_cast<std::uint32_t>(counts.all.size()));
    counts.all.emplace_back();
  }
  Tab tab;
  tab.serial_ = ++counts.opened;
  tab.place_ = counts.free.back();
  counts.free.pop_back();
  counts.all[tab.place_] = {tab.serial_, 0};
  return tab;
}

void Tab::charge(std::uint32_t commands) const {
  if (serial_ != 0 && counts.all[place_].serial == serial_) counts.all[place_].commands += commands;
}

std::uint32_t Tab::close() const {
  counts.free.push_back(place_);
  return std::exchange(counts.all[place_], {}).commands;
}

}  // namespace keyfan::io
