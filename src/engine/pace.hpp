#pragma once

#include <functional>
#include <utility>

#include "engine/engine.hpp"
#include "parts/mover.hpp"

namespace keyfan {

/// An engine's say in how fast a big key moves. A proxy leaves it empty.
struct Pace {
  /// Awaited between two batches, never while writes are held. It must end well within `parts::owner_time`,
  /// and may fail to call the move off.
  std::function<io::Task<>()> between_batches;
};

inline io::Task<> keep_pace(Engine& engine) {
  const Pace& pace = engine.local<Pace>();
  return pace.between_batches ? pace.between_batches() : io::ready(io::Done{});
}

/// A cargo that is copied at the engine's pace. Replays are not slowed, since they must gain on the writers.
class PacedCargo final : public parts::Cargo {
 public:
  PacedCargo(Engine& engine, parts::Cargo& cargo) : engine_(engine), cargo_(cargo) {}

  io::Task<std::uint64_t> copy(parts::Source source, std::uint64_t cursor) override {
    if (std::exchange(has_begun_, true)) co_await keep_pace(engine_);
    co_return co_await cargo_.copy(std::move(source), cursor);
  }
  io::Task<> replay(parts::Source source, std::vector<std::string> elements) override {
    return cargo_.replay(std::move(source), std::move(elements));
  }
  io::Task<parts::Layout> seal(parts::Layout target) override { return cargo_.seal(std::move(target)); }

 private:
  Engine& engine_;
  parts::Cargo& cargo_;
  bool has_begun_ = false;
};

}  // namespace keyfan
