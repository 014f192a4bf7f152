#include <array>
#include <set>

#include "cluster/command.hpp"
#include "cluster/primaries.hpp"
#include "rules/database.hpp"
#include "session/pubsub/subscriber.hpp"
#include "session/session.hpp"
#include "session/worker.hpp"

namespace keyfan::server {
namespace {

using Kind = Topic::Kind;

template <Kind kind>
Reply subscribe(Session& session, Call call) {
  return Subscriber::of(session).subscribe(kind, call.words.subspan(1));
}

template <Kind kind>
Reply unsubscribe(Session& session, Call call) {
  return Subscriber::of(session).unsubscribe(kind, call.words.subspan(1));
}

/// A message may announce any earlier write, so it waits for all but the messages before it.
Footprint to_hub(const Call& /*call*/) {
  return {.way = Footprint::to_hub, .slot = hub_slot, .everything = true};
}

Footprint to_shard(const Call& call) {
  return {.way = Footprint::to_shard, .slot = cluster::slot_of(call.words[1]), .everything = true};
}

/// Without those on which a proxy hears the events of a database's key.
Reply channels(Session& session, Call call) {
  const resp::Value all =
      co_await cluster::call(session.worker().router(), cluster::Command{hub_slot, call.words});
  std::vector<std::string_view> names;
  for (const resp::Value& name : all.items) {
    if (!name.text.starts_with("__keyspace@0__:" + std::string{Database::start}))
      names.emplace_back(name.text);
  }
  co_return resp::Frame{resp::request(names).view()};
}

Reply shard_channels(Session& session, Call call) {
  cluster::Router& router = session.worker().router();
  const std::vector<config::Address> nodes = co_await cluster::known_primaries(router);
  std::vector<cluster::Command> commands;
  commands.reserve(nodes.size());
  for (const config::Address& node : nodes) commands.push_back(cluster::Command::on_node(node, call.words));
  const auto lists = co_await cluster::call_all(router, std::move(commands));
  std::set<std::string_view> names;
  for (const resp::Value& list : lists) {
    for (const resp::Value& name : list.items) names.insert(name.text);
  }
  resp::Writer reply;
  reply.array(names.size());
  for (const std::string_view name : names) reply.bulk(name);
  co_return reply.take();
}

Reply shard_subscribers(Session& session, Call call) {
  const resp::Words names = call.words.subspan(2);
  std::vector<cluster::Command> commands;
  for (const std::string_view name : names)
    commands.emplace_back(cluster::slot_of(name), "PUBSUB", "SHARDNUMSUB", name);
  const auto counts = co_await cluster::call_all(session.worker().router(), std::move(commands));
  resp::Writer reply;
  reply.array(2 * names.size());
  for (std::size_t i = 0; i < names.size(); ++i) reply.bulk(names[i]).integer(counts[i][1].integer);
  co_return reply.take();
}

constexpr std::array table{
    Local{.name = "psubscribe", .run = subscribe<Kind::pattern>},
    Local{.name = "publish", .forward = to_hub},
    Local{.name = "pubsub|channels", .run = channels},
    Local{.name = "pubsub|help", .forward = to_hub},
    Local{.name = "pubsub|numpat", .forward = to_hub},
    Local{.name = "pubsub|numsub", .forward = to_hub},
    Local{.name = "pubsub|shardchannels", .run = shard_channels},
    Local{.name = "pubsub|shardnumsub", .run = shard_subscribers},
    Local{.name = "punsubscribe", .run = unsubscribe<Kind::pattern>},
    Local{.name = "spublish", .forward = to_shard},
    Local{.name = "ssubscribe", .run = subscribe<Kind::shard>},
    Local{.name = "subscribe", .run = subscribe<Kind::channel>},
    Local{.name = "sunsubscribe", .run = unsubscribe<Kind::shard>},
    Local{.name = "unsubscribe", .run = unsubscribe<Kind::channel>},
};

}  // namespace

std::span<const Local> pubsub_commands() { return table; }

}  // namespace keyfan::server
