#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace keyfan::strategies {

/// The commands whose reply depends on the value alone, not on its expiry, its encoding or the time. Each has
/// its key as word 1.
// clang-format off
inline constexpr auto value_reads = std::to_array<std::string_view>({
    "bitcount", "bitfield_ro", "bitpos", "exists", "geodist", "geohash", "geopos", "georadius_ro",
    "georadiusbymember_ro", "geosearch", "get", "getbit", "getrange", "hexists", "hget", "hgetall", "hkeys",
    "hlen", "hmget", "hrandfield", "hstrlen", "hvals", "lindex", "llen", "lpos", "lrange", "scard",
    "sismember", "smembers", "smismember", "srandmember", "strlen", "substr", "type", "xlen", "xrange",
    "xrevrange", "zcard", "zcount", "zlexcount", "zmscore", "zrandmember", "zrange", "zrangebylex",
    "zrangebyscore", "zrank", "zrevrange", "zrevrangebylex", "zrevrangebyscore", "zrevrank", "zscore"});
// clang-format on
static_assert(std::ranges::is_sorted(value_reads));

inline bool reads_value(std::string_view command) { return std::ranges::binary_search(value_reads, command); }

/// Whether the command reads a key's own expiry, as opposed to a field's.
inline bool reads_expiry(std::string_view command) {
  return command == "ttl" || command == "pttl" || command == "expiretime" || command == "pexpiretime";
}

}  // namespace keyfan::strategies
