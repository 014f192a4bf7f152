#pragma once

#include <functional>

#include "forms/listing.hpp"

// Going through all logical keys of the cluster.
namespace keyfan::server::keyspace {

/// Goes on from a client's `cursor` until there are about `count` keys or a node has more. Starts over if
/// slots have changed hands, or the rules that pack or group keys have changed.
io::Task<listing::Page> scan_step(Engine& engine, std::uint64_t cursor, std::int64_t count,
                                  listing::Filter filter);

enum class Repeats : std::uint8_t { harmless, avoided };

/// Shows every logical key to `visit`, in batches, until that says false. Fails where a scan would start
/// over.
io::Task<> walk(Engine& engine, listing::Filter filter, Repeats repeats,
                std::function<bool(std::vector<std::string>&)> visit);

}  // namespace keyfan::server::keyspace
