#include "strategies/access.hpp"

#include <array>

#include "strategies/strategy.hpp"

namespace keyfan::strategies {
namespace {

using parts::Kind;

struct Group {
  Access access;
  std::optional<Kind> kind;
  std::string_view names;
};

/// The allowlist. A command that is not here is refused on keys under a splitting rule.
constexpr std::array groups{
    Group{
        Access::native, Kind::hash,
        "hdel hexists hget hgetall hincrby hincrbyfloat hkeys hlen hmget hmset hrandfield hscan hset hsetnx "
        "hstrlen hvals hexpire hexpireat hexpiretime hgetdel hgetex hpersist hpexpire hpexpireat "
        "hpexpiretime "
        "hpttl hsetex httl"},
    Group{
        Access::native, Kind::set,
        "sadd scard sdiff sinter sintercard sismember smembers smismember smove spop srandmember srem sscan "
        "sunion"},
    Group{Access::stores, Kind::set, "sdiffstore sinterstore sunionstore"},
    Group{Access::native, Kind::zset,
          "zadd zcard zcount zdiff zincrby zinter zintercard zlexcount zmpop zmscore zpopmax zpopmin "
          "zrandmember "
          "zrange zrangebylex zrangebyscore zrank zrem zremrangebylex zremrangebyrank zremrangebyscore "
          "zrevrange "
          "zrevrangebylex zrevrangebyscore zrevrank zscan zscore zunion geoadd geodist geohash geopos "
          "georadius_ro georadiusbymember_ro geosearch"},
    Group{Access::stores, Kind::zset,
          "zdiffstore zinterstore zrangestore zunionstore georadius georadiusbymember geosearchstore"},
    Group{
        Access::native, Kind::list,
        "lindex linsert llen lmove lmpop lpop lpos lpush lpushx lrange lrem lset ltrim rpop rpoplpush rpush "
        "rpushx"},
    Group{Access::native, Kind::string,
          "append bitcount bitfield bitfield_ro bitpos decr decrby get getbit getdel getex getrange getset "
          "incr "
          "incrby incrbyfloat lcs pfadd pfcount pfmerge setbit setrange strlen substr"},
    Group{Access::stores, Kind::string, "bitop psetex set setex setnx"},
    Group{Access::native, Kind::bloom,
          "bf.add bf.card bf.exists bf.info bf.insert bf.madd bf.mexists bf.reserve"},
    Group{Access::native, std::nullopt, "sort_ro"},
    Group{Access::stores, std::nullopt, "sort"},
    Group{
        Access::guarded, std::nullopt,
        "xadd xdel xgroup|create xgroup|createconsumer xgroup|delconsumer xgroup|destroy xgroup|setid xsetid "
        "xtrim"},
    // Those that write need a consumer group, and a descriptor never has one.
    Group{Access::checked, std::nullopt,
          "xack xautoclaim xclaim xinfo|consumers xinfo|groups xinfo|stream xlen xpending xrange xread "
          "xreadgroup xrevrange"},
    Group{Access::keyspace, std::nullopt,
          "del exists expire expireat expiretime mget mset msetnx persist pexpire pexpireat pexpiretime pttl "
          "touch ttl type unlink memory|usage object|encoding object|freq object|idletime object|refcount"},
};

const Handler* handler_for(std::optional<Kind> kind, std::string_view name) {
  const Strategy* strategy = kind ? strategy_of(*kind) : nullptr;
  if (strategy == nullptr) return nullptr;
  const auto found = std::ranges::find(strategy->handlers, name, &Handler::name);
  return found == strategy->handlers.end() ? nullptr : &*found;
}

}  // namespace

Plan plan_for(const cluster::CommandInfo& info) {
  for (const Group& group : groups) {
    for (std::string_view names = group.names; !names.empty();) {
      if (resp::next_word(names) == info.name)
        return {group.access, group.kind, handler_for(group.kind, info.name)};
    }
  }
  return {};
}

}  // namespace keyfan::strategies
