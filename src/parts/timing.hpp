#pragma once

#include <chrono>

namespace keyfan::parts {

using Millis = std::chrono::milliseconds;
/// A moment on one Redis node's clock. Every deadline of a key is set and judged on that key's node, so
/// clocks need not agree.
using NodeTime = std::chrono::sys_time<Millis>;

constexpr std::int64_t millis_of(NodeTime time) { return time.time_since_epoch().count(); }
constexpr NodeTime node_time(std::int64_t millis) { return NodeTime{Millis{millis}}; }

/// How long a descriptor is trusted after it was asked for.
constexpr Millis lease_time{1000};
/// How long a move, or an id that no key names yet, lives unless its owner renews it.
constexpr Millis owner_time{10'000};
/// A part's reply that comes this long after the descriptor was asked for may have missed a fence.
constexpr Millis reply_limit{20'000};
/// How long fences stay.
constexpr Millis fence_time{30'000};

}  // namespace keyfan::parts
