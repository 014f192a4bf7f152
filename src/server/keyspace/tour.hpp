#pragma once

#include <functional>

#include "strategies/listing.hpp"

// Going through all logical keys of the cluster.
namespace keyfan::server::keyspace {

/// Goes on from a client's `cursor` until there are about `count` keys or a node has more. Starts over if
/// slots have changed hands, or the rules that pack or group keys have changed.
io::Task<strategies::listing::Page> scan_step(strategies::Engine& engine, std::uint64_t cursor,
                                              std::int64_t count, strategies::listing::Filter filter);

enum class Repeats : std::uint8_t { harmless, avoided };

/// Shows every logical key to `visit`, in batches, until that says false. Fails where a scan would start
/// over.
io::Task<> walk(strategies::Engine& engine, strategies::listing::Filter filter, Repeats repeats,
                std::function<bool(std::vector<std::string>&)> visit);

}  // namespace keyfan::server::keyspace
