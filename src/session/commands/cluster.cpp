// Under `mode: cluster`, keyfan poses as a cluster of one node that owns every slot.

#include <array>

#include "cluster/info.hpp"
#include "cluster/primaries.hpp"
#include "resp/framer.hpp"
#include "session/commands/common.hpp"
#include "session/session.hpp"
#include "session/worker.hpp"

namespace keyfan::server {
namespace {

constexpr std::int64_t last_slot = cluster::slot_count - 1;

config::Address own_address(Session& session) {
  const config::Settings& settings = session.worker().settings();
  if (settings.announce) return *settings.announce;
  const std::string reached = session.channel().local_address();
  if (reached.starts_with("unix:")) return settings.listen;
  std::string_view host = std::string_view{reached}.substr(0, reached.rfind(':'));
  if (host.starts_with('[')) host = host.substr(1, host.size() - 2);
  constexpr std::string_view mapped = "::ffff:";  // An IPv4 client of a listener on `[::]`.
  if (host.starts_with(mapped)) host.remove_prefix(mapped.size());
  return {std::string{host}, settings.listen.port};
}

resp::Frame slots(Session& session, const Call& call) {
  const config::Address own = own_address(session);
  resp::Writer reply{call.protocol};
  reply.array(1).array(3).integer(0).integer(last_slot);
  return reply.array(4).bulk(own.host).integer(own.port).bulk(id_for(own.text())).map(0).take();
}

resp::Frame shards(Session& session, const Call& call) {
  const config::Address own = own_address(session);
  const bool tls = session.worker().shared().settings.tls.has_value();
  resp::Writer reply{call.protocol};
  reply.array(1).map(2).bulk("slots").array(2).integer(0).integer(last_slot).bulk("nodes").array(1);
  reply.map(tls ? 8 : 7).bulk("id").bulk(id_for(own.text())).bulk("port").integer(own.port);
  if (tls) reply.bulk("tls-port").integer(own.port);
  reply.bulk("ip").bulk(own.host).bulk("endpoint").bulk(own.host).bulk("role").bulk("master");
  return reply.bulk("replication-offset").integer(0).bulk("health").bulk("online").take();
}

resp::Frame nodes(Session& session, const Call& call) {
  const config::Address own = own_address(session);
  const std::string port = std::to_string(own.port);
  const std::string line = id_for(own.text()) + " " + own.host + ":" + port + "@" + port +
                           " myself,master - 0 0 1 connected 0-" + std::to_string(last_slot) + "\n";
  return resp::Writer{call.protocol}.verbatim(line).take();
}

/// The state is the real cluster's, and `fail` if no primary answers.
Reply state(Session& session, Call call) {
  auto real = co_await io::attempt(
      cluster::ask_any_primary(session.worker().router(), call.words, resp::Protocol::resp2));
  const bool is_ok = real && (resp::fault_of(*real).is_forbidden() ||
                              cluster::info_field(resp::payload(*real), "cluster_state") == "ok");
  const std::string text =
      std::string{"cluster_state:"} + (is_ok ? "ok" : "fail") +
      "\r\ncluster_slots_assigned:16384\r\ncluster_slots_ok:" + (is_ok ? "16384" : "0") +
      "\r\ncluster_slots_pfail:0\r\ncluster_slots_fail:" + (is_ok ? "0" : "16384") +
      "\r\ncluster_known_nodes:1\r\ncluster_size:1\r\ncluster_current_epoch:1\r\ncluster_my_epoch:1\r\n"
      "cluster_stats_messages_sent:0\r\ncluster_stats_messages_received:0\r\n";
  co_return resp::Writer{call.protocol}.verbatim(text).take();
}

resp::Frame myid(Session& session, const Call& /*call*/) {
  return resp::bulk(id_for(own_address(session).text()));
}

resp::Frame keyslot(Session& /*session*/, const Call& call) {
  return resp::integer(static_cast<std::int64_t>(cluster::number_of(cluster::slot_of(call.words[2]))));
}

resp::Frame help(Session& /*session*/, const Call& /*call*/) {
  resp::Writer reply;
  reply.array(2).status(
      "CLUSTER <subcommand> [<arg>], about keyfan as one node with every slot. Subcommands are:");
  return reply.status("SLOTS | SHARDS | NODES | INFO | MYID | KEYSLOT <key> | HELP").take();
}

/// With one node there is no replica to read from and no slot to import.
resp::Frame agree(Session& /*session*/, const Call& /*call*/) { return resp::ok(); }

resp::Frame disabled(Session& /*session*/, const Call& call) {
  // Tools send READONLY to any server, and go on only after these very words.
  if (!resp::is(call.words[0], "cluster"))
    return resp::error("ERR This instance has cluster support disabled");
  return resp::error(
      "ERR This instance has cluster support disabled: use a standalone client, or set `mode: cluster` in "
      "keyfan's configuration");
}

constexpr std::array table{
    Local{.name = "asking", .answer = agree},          Local{.name = "cluster|help", .answer = help},
    Local{.name = "cluster|info", .run = state},       Local{.name = "cluster|keyslot", .answer = keyslot},
    Local{.name = "cluster|myid", .answer = myid},     Local{.name = "cluster|nodes", .answer = nodes},
    Local{.name = "cluster|shards", .answer = shards}, Local{.name = "cluster|slots", .answer = slots},
    Local{.name = "readonly", .answer = agree},        Local{.name = "readwrite", .answer = agree},
};

}  // namespace

const Local cluster_disabled{.name = "cluster", .answer = disabled};

std::span<const Local> cluster_commands() { return table; }

}  // namespace keyfan::server
