#pragma once

#include "engine/engine.hpp"

// Commands of several keys that can be done key by key.
namespace keyfan {

/// The client's reply, from those of the pieces.
io::Bytes merge(const Scatter& scatter, std::span<const std::string_view> replies, bool writes,
                resp::Protocol protocol);

/// In one atomic step if its keys share a slot; otherwise key by key.
Reply scatter(Engine& engine, Call call);

}  // namespace keyfan
