#pragma once

#include "forms/bucketed/collection.hpp"

namespace keyfan::bucketed {

inline constexpr Collection hashes{.kind = parts::Kind::hash,
                                   .width = 2,
                                   .length = "HLEN",
                                   .scan = "HSCAN",
                                   .add = "HSET",
                                   .remove = "HDEL",
                                   .look_up = "HMGET",
                                   .pick = "HRANDFIELD",
                                   .with_values = "WITHVALUES"};

inline constexpr Collection sets{.kind = parts::Kind::set,
                                 .width = 1,
                                 .length = "SCARD",
                                 .scan = "SSCAN",
                                 .add = "SADD",
                                 .remove = "SREM",
                                 .look_up = "SMISMEMBER",
                                 .pick = "SRANDMEMBER",
                                 .with_values = ""};

inline constexpr Collection zsets{.kind = parts::Kind::zset,
                                  .width = 2,
                                  .name_at = 1,
                                  .length = "ZCARD",
                                  .scan = "ZSCAN",
                                  .add = "ZADD",
                                  .remove = "ZREM",
                                  .look_up = "ZMSCORE",
                                  .pick = "ZRANDMEMBER",
                                  .with_values = "WITHSCORES",
                                  // Whatever goes by order asks every bucket.
                                  .slack = 4};

}  // namespace keyfan::bucketed
