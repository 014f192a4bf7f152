#pragma once

#include <string_view>

#include "engine/engine.hpp"

namespace keyfan {

/// A judge's right to act on the rule that it was called with, which `keyfan migrate` may change at any time.
class Mandate {
 public:
  Mandate(Engine& engine, const LiveRule& rule)
      : engine_(engine), rule_(rule), given_(engine.store().now()) {}

  /// Whether the key is still under that rule, active and with the same layout, as far as this process knows.
  [[nodiscard]] bool covers(std::string_view key) const {
    const LiveRule* now = engine_.rules()->find(key);
    return now != nullptr && now->active && now->number == rule_.number && now->layout == rule_.layout;
  }
  /// False if the process may have stalled since the call, and so may not know of a change. A plain key is
  /// split only on a look that ended while this held, and parts::adopt counts its deadline from that look.
  [[nodiscard]] bool is_recent() const { return engine_.store().now() - given_ < engine_.sender().timeout(); }

 private:
  Engine& engine_;
  const LiveRule& rule_;
  io::Instant given_;
};

}  // namespace keyfan
