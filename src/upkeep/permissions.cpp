#include "upkeep/permissions.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "cluster/command.hpp"
#include "rules/record.hpp"

namespace keyfan::upkeep {
namespace {

using cluster::Command;

const cluster::Script permitted_script{
    "no-writes,allow-stale",
#include "upkeep/permitted.lua.inc"
};

enum class Vital : std::uint8_t { always, with_rules, never };

struct Need {
  std::string_view feature;
  Vital vital;
  /// Separated by commas, each with as many words as its arity asks for. Those in capitals are its name, and
  /// `k` stands for a key of keyfan's own.
  std::string_view commands;
};

constexpr std::array needs{
    Need{"routing", Vital::always, "COMMAND,CLUSTER SLOTS"},
    Need{"the record of rules", Vital::always, "GET k,GETRANGE k 0 0"},
    Need{"every rule", Vital::with_rules, "EVAL s 0,EVALSHA s 0,EVAL_RO s 0,EVALSHA_RO s 0,SET k v"},
    Need{"serving a slot while it migrates", Vital::never, "ASKING"},
    Need{"splitting keys, writes to replicated keys, and clients' INFO", Vital::never, "INFO"},
    Need{"clients' WAIT, and the quickest word from replicas", Vital::never, "WAIT 0 0"},
    Need{"keys under a rule", Vital::never,
         "TIME,TYPE k,EXISTS k,DEL k,UNLINK k,RENAME k k,PTTL k,PERSIST k,PEXPIREAT k 0,PEXPIRETIME k,"
         "XADD k * f v,XREVRANGE k + -,SADD k m,SCARD k,SPOP k,HGET k f,HSET k f v,HDEL k f,"
         "ZADD k 0 m,ZCARD k,ZRANGE k 0 0,ZREM k m"},
    Need{"bucketed_hash", Vital::never, "HLEN k,HMGET k f,HSCAN k 0,HGETALL k,HRANDFIELD k"},
    Need{"segmented_list", Vital::never,
         "LLEN k,LPUSH k e,RPUSH k e,LPOP k,RPOP k,LMOVE k k left left,LRANGE k 0 0,LTRIM k 0 0,LPOS k e,"
         "LSET k 0 e,LINSERT k before e e,LREM k 0 e,ZSCORE k m,ZSCAN k 0,ZRANDMEMBER k,ZRANK k m,"
         "ZCOUNT k 0 0,HINCRBY k f 0,PEXPIRE k 0"},
    Need{"bucketed_set, and set commands across slots", Vital::never,
         "SREM k m,SISMEMBER k m,SMISMEMBER k m,SSCAN k 0,SMEMBERS k,SRANDMEMBER k,PEXPIRE k 0"},
    Need{"bucketed_zset, and sorted-set commands across slots", Vital::never,
         "ZSCORE k m,ZMSCORE k m,ZSCAN k 0,ZCOUNT k 0 0,ZLEXCOUNT k - +,ZREVRANGE k 0 0,ZRANGEBYSCORE k 0 0,"
         "ZREVRANGEBYSCORE k 0 0,ZRANDMEMBER k,PEXPIRE k 0"},
    Need{"chunked_string and sharded_bitmap", Vital::never,
         "STRLEN k,SETRANGE k 0 v,SETBIT k 0 0,BITCOUNT k,BITPOS k 0,BITFIELD k,BITFIELD_RO k,BITOP or k k"},
    Need{"sharded_bloom", Vital::never, "BITCOUNT k,BITFIELD k,BITFIELD_RO k"},
    Need{"packed_strings", Vital::never, "HEXISTS k f,HLEN k,HSCAN k 0,STRLEN k,OBJECT ENCODING k"},
    Need{"grouped_strings", Vital::never,
         "HEXISTS k f,HMGET k f,HMSET k f v,HSETNX k f v,HSTRLEN k f,HINCRBY k f 0,HSCAN k 0"},
    Need{"`top`", Vital::never, "ZREVRANGE k 0 0,ZMSCORE k m"},
    Need{"cache", Vital::never, "HELLO,CLIENT TRACKING on,PTTL k,CLUSTER NODES"},
    Need{"keyfan migrate", Vital::never, "CLUSTER NODES,DBSIZE,HSCAN k 0"},
    Need{"keyfan advise", Vital::never, "READONLY,DBSIZE,XLEN k"},
    Need{"exact sizes, where keyfan otherwise estimates", Vital::never, "MEMORY USAGE k"},
    Need{"the copies of replicated keys", Vital::never, "DUMP k,RESTORE k 0 v"},
    Need{"RENAME and COPY across slots or of split keys", Vital::never,
         "DUMP k,RESTORE k 0 v,COPY k k,HRANDFIELD k,HEXISTS k f"},
    Need{"the janitor's search for stray parts, and clients' SCAN", Vital::never, "SCAN 0"},
    Need{"watching subscriptions' connections, and finding the primaries", Vital::never, "PING"},
    Need{unblocking, Vital::never, "CLIENT ID,CLIENT UNBLOCK 0"},
    // Were MULTI refused, the commands sent behind it would run one by one.
    Need{"transactions", Vital::always, "MULTI,EXEC"},
    // Likewise, a transaction would run on a split key.
    Need{"clients' WATCH, and transactions under a rule", Vital::with_rules, "WATCH k,UNWATCH"},
    Need{"locks", Vital::never, "COPY k k,RPUSH k e,LRANGE k 0 0,HMGET k f,SMISMEMBER k m,ZMSCORE k m"},
    Need{"the names that scripts build", Vital::never,
         "COMMAND INFO,COMMAND GETKEYS GET k,CLUSTER KEYSLOT k"},
    Need{"listing numbered databases and packed keys without a whole scan", Vital::never,
         "CLUSTER COUNTKEYSINSLOT 0,CLUSTER GETKEYSINSLOT 0 0,CLUSTER MYID,RANDOMKEY"},
    Need{"keeping scripts and functions on every primary", Vital::never,
         "SCRIPT EXISTS s,FUNCTION LIST libraryname keyfan,FUNCTION LOAD s"},
    Need{"clients' CONFIG GET, and keyspace events of keys under a rule", Vital::never, "CONFIG GET p"},
};

/// These are tried unless a script finds them allowed.
constexpr auto safe_to_try =
    std::to_array<std::string_view>({"COMMAND", "CLUSTER SLOTS", "GET", "GETRANGE", "INFO", "SCAN"});
/// These are always tried, since a service's front end may refuse them where no script can see that.
constexpr auto often_withheld =
    std::to_array<std::string_view>({"CLIENT ID", "CLIENT UNBLOCK", "CLUSTER COUNTKEYSINSLOT", "CLUSTER MYID",
                                     "CONFIG GET", "FUNCTION LIST", "MEMORY USAGE", "UNWATCH", "WAIT"});

std::vector<std::string_view> pieces_of(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  while (!text.empty()) pieces.push_back(resp::next_word(text, separator));
  return pieces;
}

std::string name_of(std::string_view command) {
  std::string name;
  for (const std::string_view word : pieces_of(command, ' ')) {
    if (word[0] >= 'A' && word[0] <= 'Z') name += (name.empty() ? "" : " ") + std::string{word};
  }
  return name;
}

std::string in_full(std::string_view command) {
  std::string line;
  for (const std::string_view word : pieces_of(command, ' '))
    line += std::string{word == "k" ? "keyfan:permitted" : word} + ' ';
  return line;
}

/// The script's reply. Where scripts need a key, it comes from the record's node.
io::Task<resp::Value> ask_acl(cluster::Sender& sender, config::Address node, std::vector<std::string> lines) {
  resp::Value answers =
      co_await cluster::try_call(sender, Command::on_node(node, "EVAL", permitted_script.text(), 0, lines));
  if (!answers.text.starts_with("ERR ") || answers.fault().kind != io::Fault::Kind::other)
    co_return std::move(answers);
  Command with_key{
      cluster::slot_of(rules::record_key), "EVAL", permitted_script.text(), 1, rules::record_key, lines};
  co_return co_await cluster::try_call(sender, std::move(with_key));
}

/// The names of the commands that the node refuses. Where no script tells, only of those that can be tried.
io::Task<std::set<std::string>> refused_by(cluster::Sender& sender, config::Address node) {
  std::vector<std::string_view> commands;
  for (const Need& need : needs)
    std::ranges::copy(pieces_of(need.commands, ','), std::back_inserter(commands));
  std::vector<std::string> lines;
  std::ranges::transform(commands, std::back_inserter(lines), in_full);
  const resp::Value answers = co_await ask_acl(sender, node, lines);
  if (answers.is_error() && !answers.is_forbidden()) co_await io::fail(answers.text);

  std::set<std::string> refused;
  if (answers.is_forbidden()) refused.insert("EVAL");
  for (std::size_t i = 0; i < commands.size(); ++i) {
    const std::string name = name_of(commands[i]);
    const bool is_allowed = answers[i].integer == 1;
    bool is_refused = !is_allowed && !answers[i].is_null();
    if (std::ranges::count(often_withheld, name) > 0 ||
        (!is_allowed && std::ranges::count(safe_to_try, name) > 0)) {
      Command trial = Command::on_node(node, pieces_of(lines[i], ' '));
      const resp::Value reply = co_await cluster::try_call(sender, std::move(trial));
      if (!reply.fault().is_outage()) is_refused = reply.is_forbidden();
    }
    if (is_refused) refused.insert(name);
  }
  co_return std::move(refused);
}

}  // namespace

io::Task<std::vector<Lack>> find_lacks(cluster::Sender& sender, config::Address node, bool has_rules) {
  const std::set<std::string> refused = co_await refused_by(sender, node);
  std::vector<Lack> lacks;
  for (const Need& need : needs) {
    std::string names;
    for (const std::string_view command : pieces_of(need.commands, ',')) {
      if (refused.contains(name_of(command))) names += (names.empty() ? "" : ", ") + name_of(command);
    }
    if (names.empty()) continue;
    lacks.push_back({node.text() + " does not let keyfan run " + names + ", needed for " +
                         std::string{need.feature} + "; see the ACL in docs/guides/security.md",
                     need.feature,
                     need.vital == Vital::always || (need.vital == Vital::with_rules && has_rules)});
  }
  co_return std::move(lacks);
}

}  // namespace keyfan::upkeep
