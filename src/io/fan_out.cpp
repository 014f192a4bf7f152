#include "io/fan_out.hpp"

#include <vector>

namespace keyfan::io {
namespace {

struct Counts {
  struct Count {
    std::uint64_t serial = 0;  ///< Of the counter that has it now.
    std::uint32_t commands = 0;
    Ration* ration = nullptr;
  };

  std::vector<Count> all;
  std::vector<std::uint32_t> free;
  std::uint64_t opened = 0;
};

thread_local Counts counts;

}  // namespace

thread_local constinit FanOutCounter FanOutCounter::in_use;

FanOutCounter FanOutCounter::open() {
  if (counts.free.empty()) {
    counts.free.push_back(static_cast<std::uint32_t>(counts.all.size()));
    counts.all.emplace_back();
  }
  FanOutCounter counter;
  counter.serial_ = ++counts.opened;
  counter.place_ = counts.free.back();
  counts.free.pop_back();
  counts.all[counter.place_] = {counter.serial_, 0};
  return counter;
}

void FanOutCounter::charge(std::uint32_t commands) const {
  if (serial_ != 0 && counts.all[place_].serial == serial_) counts.all[place_].commands += commands;
}

void FanOutCounter::limit_by(Ration& ration) const { counts.all[place_].ration = &ration; }

Ration* FanOutCounter::ration() const {
  return serial_ != 0 && counts.all[place_].serial == serial_ ? counts.all[place_].ration : nullptr;
}

std::uint32_t FanOutCounter::count() const { return counts.all[place_].commands; }

std::uint32_t FanOutCounter::close() const {
  counts.free.push_back(place_);
  return std::exchange(counts.all[place_], {}).commands;
}

}  // namespace keyfan::io
