#include "engine/command_spec.hpp"

#include <array>

#include "engine/form.hpp"

namespace keyfan {
namespace {

using parts::Kind;

struct Group {
  Access access;
  std::optional<Kind> kind;
  std::string_view names;
};

/// A command that is not here needs its keys whole.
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
    Group{Access::stores, std::nullopt, "restore sort"},
    Group{
        Access::guarded, std::nullopt,
        "xadd xdel xgroup|create xgroup|createconsumer xgroup|delconsumer xgroup|destroy xgroup|setid xsetid "
        "xtrim"},
    // Those that write need a consumer group, and a descriptor never has one.
    Group{Access::checked, std::nullopt,
          "xack xautoclaim xclaim xinfo|consumers xinfo|groups xinfo|stream xlen xpending xrange xread "
          "xreadgroup xrevrange"},
    Group{Access::keyspace, std::nullopt,
          "del dump exists expire expireat expiretime mget mset msetnx persist pexpire pexpireat pexpiretime "
          "pttl "
          "touch ttl type unlink memory|usage object|encoding object|freq object|idletime object|refcount"},
};

constexpr std::string_view value_reads =
    "bitcount bitfield_ro bitpos exists geodist geohash geopos georadius_ro georadiusbymember_ro geosearch "
    "get "
    "getbit getrange hexists hget hgetall hkeys hlen hmget hstrlen hvals lindex llen lpos lrange scard "
    "sismember "
    "smembers smismember strlen substr type xlen xrange xrevrange zcard zcount zlexcount zmscore zrange "
    "zrangebylex zrangebyscore zrank zrevrange zrevrangebylex zrevrangebyscore zrevrank zscore";

constexpr auto traits = std::to_array<std::pair<Trait, std::string_view>>({
    {Trait::watch, "watch"},
    {Trait::transfer, "copy rename renamenx"},
    {Trait::many_keys, "mget mset msetnx"},
    {Trait::names_options, "georadius georadiusbymember sort sort_ro xread xreadgroup"},
    {Trait::names_patterns, "sort sort_ro"},
    {Trait::reads_value, value_reads},
    {Trait::reads_value, "hrandfield srandmember zrandmember"},
    {Trait::short_reply,
     "bf.card bf.exists bf.info bf.mexists bitcount bitfield_ro bitpos exists expiretime getbit hexists "
     "hexpiretime hget hlen hmget hpexpiretime hpttl hstrlen httl lindex llen pexpiretime pttl scard "
     "sintercard sismember smismember strlen touch ttl type zcard zcount zintercard zlexcount zmscore zrank "
     "zrevrank zscore"},
    {Trait::reads_expiry, "expiretime pexpiretime pttl ttl"},
    {Trait::repeatable, value_reads},
    {Trait::repeatable, "bf.exists bf.mexists mget"},
    {Trait::outside_multi, "client|reply client|tracking hello monitor wait waitaof"},
    {Trait::increments, "decr decrby hincrby incr incrby"},
    {Trait::names_database, "copy move"},
    {Trait::answers_name, "blmpop blpop brpop bzmpop bzpopmax bzpopmin lmpop zmpop"},
});

using enum Scatter::Merge;
constexpr std::array scatters{
    Scatter{"del", "DEL", 1, sum},       Scatter{"unlink", "UNLINK", 1, sum},
    Scatter{"exists", "EXISTS", 1, sum}, Scatter{"touch", "TOUCH", 1, sum},
    Scatter{"mget", "GET", 1, values},   Scatter{"mset", "SET", 2, ok},
};

using Shape = Blocking::Shape;
constexpr std::array blockings{
    Blocking{"blpop", "LPOP", Shape::each_key},       Blocking{"brpop", "RPOP", Shape::each_key},
    Blocking{"bzpopmin", "ZPOPMIN", Shape::each_key}, Blocking{"bzpopmax", "ZPOPMAX", Shape::each_key},
    Blocking{"blmove", "LMOVE", Shape::move},         Blocking{"brpoplpush", "RPOPLPUSH", Shape::move},
    Blocking{"blmpop", "LMPOP", Shape::counted},      Blocking{"bzmpop", "ZMPOP", Shape::counted},
    Blocking{"xread", "XREAD", Shape::stream},        Blocking{"xreadgroup", "XREADGROUP", Shape::stream},
};

template <class Row, std::size_t count>
const Row* row_in(const std::array<Row, count>& rows, std::string_view name) {
  const auto* found = std::ranges::find(rows, name, &Row::name);
  return found == rows.end() ? nullptr : found;
}

CommandSpec spec_for(const cluster::CommandInfo& info) {
  CommandSpec spec{info};
  for (const Group& group : groups) {
    if (!is_among(spec.name, group.names)) continue;
    spec.access = group.access;
    spec.kind = group.kind;
  }
  for (const auto& [trait, names] : traits) {
    if (is_among(spec.name, names)) spec.add(trait);
  }
  if (spec.has("pubsub")) spec.add(Trait::pubsub);
  if (spec.has("@scripting") && !spec.key_specs.empty()) spec.add(Trait::script);
  if (spec.has("blocking") && !spec.key_specs.empty()) spec.add(Trait::blocking);
  if (spec.name.ends_with("subscribe")) spec.add(Trait::outside_multi);
  // Valkey refuses MULTI and WATCH there as it does any command that it cannot queue.
  if (is_among(spec.name, "discard exec multi quit reset watch") && !spec.has("no_multi"))
    spec.add(Trait::skips_queue);
  spec.is_keyfans = spec.name.starts_with("bf.") && !spec.has("module");
  spec.scatter = row_in(scatters, spec.name);
  spec.blocking = row_in(blockings, spec.name);

  bind_multikey(spec);
  for (const Form* form : all_forms()) form->bind(spec);
  if (spec.across != nullptr && spec.scatter == nullptr) spec.add(Trait::many_keys);
  return spec;
}

}  // namespace

Commands::Commands(cluster::CommandTable table) : table_(std::move(table)) {
  specs_.reserve(table_.all().size());
  for (const cluster::CommandInfo& info : table_.all()) specs_.push_back(spec_for(info));
  for (CommandSpec& spec : specs_) {
    if (spec.blocking != nullptr) spec.without_wait = named(spec.blocking->without_wait);
  }
}

bool is_among(std::string_view name, std::string_view names) {
  while (!names.empty()) {
    if (resp::next_word(names) == name) return true;
  }
  return false;
}

}  // namespace keyfan
