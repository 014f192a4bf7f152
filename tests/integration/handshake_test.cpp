// Commands about the connection and the server.

#include <catch2/catch.hpp>

#include "support/keyfan.hpp"

using namespace keyfan::test;

namespace {

std::string field(const Reply& info, const std::string& name) {
  const std::size_t start = info.text.find("\n" + name + ":");
  if (start == std::string::npos) return "absent";
  const std::size_t value = start + name.size() + 2;
  return info.text.substr(value, info.text.find('\r', value) - value);
}

}  // namespace

TEST_CASE("handshakes and their mistakes get the replies of a standalone Redis") {
  Cluster cluster({.primaries = 1});
  Keyfan proxy(cluster, "password: secret");
  Redis redis;
  redis.must("CONFIG", "SET", "requirepass", "secret");
  Client ours = proxy.client();
  Client theirs(redis.port());
  // keyfan answers these itself, with the errors of Redis 7.0.
  const std::vector<std::string> reworded{"HELLO", "NOSUCH x", "GET", "CLIENT LIST ID x"};
  const bool is_newer = !cluster.node(0).info().at("redis_version").starts_with("7.0.");
  const auto compare = [&](const std::string& lines) {
    for (std::size_t at = 0, end = 0; at < lines.size(); at = end + 1) {
      end = std::min(lines.find(';', at), lines.size());
      const std::string line = lines.substr(at, end - at);
      CAPTURE(line);
      ours.send_bytes(line + "\r\n");
      theirs.send_bytes(line + "\r\n");
      const Reply reply = ours.read();
      const Reply expected = theirs.read();
      const bool is_reworded = is_newer && expected.is_error() && std::ranges::count(reworded, line) > 0;
      if (is_reworded) CHECK(reply.is_error());
      if (!is_reworded) CHECK(reply == expected);
    }
  };
  const std::string session =
      "PING;ECHO a;SELECT 0;SELECT 99;SELECT x;CLIENT;OBJECT HELP;CLIENT NOSUCH;CLIENT GETNAME;ACL WHOAMI;"
      "CLIENT SETNAME 'a b';CLIENT SETNAME app;CLIENT GETNAME;CLIENT NO-EVICT on;CLIENT NO-EVICT x;"
      "CLIENT GETREDIR;CLIENT TRACKINGINFO;CLIENT KILL 1.2.3.4:5;CLIENT KILL ID 0;CLIENT KILL ID 999;"
      "CLIENT KILL TYPE x;CLIENT KILL USER x;CLIENT KILL ID 1 x;CLIENT LIST TYPE master;CLIENT LIST ID x;"
      "CLIENT UNBLOCK 999;CLIENT UNBLOCK 1 x;CLIENT UNBLOCK x;COMMAND INFO get;INFO nosuch;"
      "INFO cluster;COMMAND GETKEYS MSET a 1 b 2;CONFIG GET notify-keyspace-events;CONFIG GET "
      "cluster-enabled;"
      "WAIT 0 0;WAIT 1 10;WAIT x 0;WAIT 1 x;WAIT 1 -1;AUTH wrong;GET a;NOSUCH x;PING";
  compare(
      "NOSUCH x;GET;GET a;PING;SHUTDOWN NOSUCH;HELLO;HELLO 4;HELLO x;HELLO 3 AUTH default no;HELLO 3 AUTH "
      "a;RESET");
  compare("AUTH;AUTH a b c;AUTH secre;AUTH other secret;AUTH secret;ROLE;" + session);
  for (Client* client : {&ours, &theirs}) CHECK((*client)("HELLO", 3).type == Reply::Type::map);
  compare(session + ";RESET;GET a;AUTH default secret;CLIENT GETNAME;GET a");

  Client fresh = proxy.client();
  const auto replies =
      fresh.pipeline({command("HELLO", 3, "AUTH", "default", "secret", "SETNAME", "app"),
                      command("CLIENT", "SETINFO", "lib-name", "x"),
                      command("SET", "a", std::string(100'000, 'x')), command("CLIENT", "INFO")});
  CHECK(replies[0][5] == 3);
  CHECK(replies[1] == "OK");
  CHECK(replies[2] == "OK");
  for (const char* part : {" name=app ", " resp=3 ", " lib-name=x "}) CHECK(replies[3].contains(part));

  for (const char* request : {"*11\r\n", "*1\r\n$16385\r\n", "*1\r\n$-1\r\n"}) {
    Client stranger = proxy.client();
    Client reference(redis.port());
    stranger.send_bytes(request);
    reference.send_bytes(request);
    CHECK(stranger.read_until_closed() == reference.read_until_closed());
  }

  Client flooder = proxy.client();
  std::string flood;
  while (flood.size() < (1 << 20)) flood += "PING\r\n";
  const auto never_read = [&] {
    for (int i = 0; i < 100; ++i) flooder.send_bytes(flood);
  };
  CHECK_THROWS(never_read());
}

TEST_CASE("a client can log in before the cluster is reached") {
  Keyfan proxy("[127.0.0.1:" + std::to_string(free_port()) + "]",
               "password: secret\ncluster:\n  timeout: 100ms\n");
  Client client = proxy.client();
  CHECK(client("PING").is_error("NOAUTH"));
  CHECK(client("AUTH", "wrong").is_error("WRONGPASS"));
  CHECK(client("HELLO", 3, "AUTH", "default", "secret").type == Reply::Type::map);
  CHECK(client("CLIENT", "SETINFO", "lib-name", "x") == "OK");
  CHECK(client("CLIENT", "SETNAME").is_error("ERR wrong number"));
  CHECK(client("SELECT").is_error("ERR wrong number"));
  CHECK(client("GET", "a").is_error("CLUSTERDOWN"));
}

TEST_CASE("the proxy looks like one server") {
  Cluster cluster({.options = {"--masterauth", "hidden", "--maxmemory", "100mb"}});
  Keyfan proxy(cluster);
  Client client = proxy.client();

  // INFO
  for (int i = 0; i < 30; ++i) client("APPEND", "k" + std::to_string(i), "v");
  const Reply info = client("INFO", "everything");
  CHECK(field(info, "redis_version") == field(cluster.node(0)("INFO"), "redis_version"));
  CHECK(field(info, "loading") == "0");
  CHECK(field(info, "maxmemory_policy") == "noeviction");
  CHECK(field(info, "maxmemory_human") == "300.00M");
  CHECK(field(info, "cmdstat_append").starts_with("calls=30,"));
  CHECK(field(info, "tcp_port") == std::to_string(proxy.port()));
  CHECK(client("TIME").size() == 2);

  // Clients of every thread
  for (int i = 0; i < 2; ++i) {
    Client other = proxy.client();
    const std::int64_t id = other("CLIENT", "ID").integer();
    CHECK(client("CLIENT", "LIST", "ID", id).text.starts_with("id=" + std::to_string(id) + " "));
    const auto block = [&](const Command& words) {
      other.send(words);
      wait_until("it blocks", [&] { return field(client("INFO", "clients"), "blocked_clients") == "1"; });
    };
    for (const Command& words : {command("WAIT", 1, 0), command("BLPOP", "q", 0)}) {
      block(words);
      CHECK(client("CLIENT", "UNBLOCK", id, "ERROR") == 1);
      CHECK(other.read().is_error("UNBLOCKED"));
    }
    block(command("BLPOP", "q", 0));
    CHECK(client("CLIENT", "KILL", "TYPE", "normal") == 1);
    CHECK(other.read_until_closed().empty());
  }
  proxy.client().send("WAIT", 1, 0);
  wait_until("a hang-up ends WAIT", [&] { return field(client("INFO"), "connected_clients") == "1"; });

  // CONFIG and administration
  const auto parameters = client("CONFIG", "GET", "*", "MasterAuth").pairs();
  for (const auto& [name, value] : parameters) CHECK(value != "hidden");
  CHECK(parameters.at("databases") == "16");
  CHECK(parameters.at("port") == std::to_string(proxy.port()));
  CHECK(client("CONFIG", "SET", "hz", 20).contains("allow_admin"));
  CHECK(client("CLUSTER", "SLOTS").contains("mode: cluster"));

  Keyfan posing(cluster, "mode: cluster\nallow_admin: true\nannounce: proxy.test:7777");
  Client admin = posing.client();
  CHECK(admin("CONFIG", "SET", "hz", 20) == "OK");
  for (Redis* node : cluster.primaries()) CHECK((*node)("CONFIG", "GET", "hz") == array("hz", "20"));
  for (const Command& words : {command("CONFIG", "SET", "hz", 10, "requirepass", "x"),
                               command("DEBUG", "PROTOCOL", "push"), command("CLUSTER", "FLUSHSLOTS")})
    CHECK(admin(words).is_error("ERR keyfan does not serve " + words[0]));

  const std::string id = admin("CLUSTER", "MYID").text;
  CHECK(admin("CLUSTER", "SLOTS") == array(array(0, 16383, array("proxy.test", 7777, id, array()))));
  CHECK(admin("CLUSTER", "NODES").text.starts_with(id + " proxy.test:7777@"));
  CHECK(admin("CLUSTER", "SHARDS")[0][3][0][1] == id);
  CHECK(admin("CLUSTER", "KEYSLOT", "{abc") == 444);
  CHECK(admin("CLUSTER", "KEYSLOT", "{}abc") == 5980);

  cluster.on_primaries("ACL", "SETUSER", "default", "-config");
  CHECK(client("CONFIG", "GET", "maxmemory-policy", "hz") == array("maxmemory-policy", "noeviction"));
}

TEST_CASE("WAIT covers the nodes that the client wrote on") {
  Cluster cluster({.primaries = 2, .replicas_each = 1});
  Keyfan proxy(cluster, "rules: [{name: hot, match: 'hot*', strategy: replicated}]");
  Client client = proxy.client();
  Redis& lagging = cluster.replica_of(cluster.node(1));
  const std::string near = cluster.key_on(cluster.node(0));
  const std::string far = cluster.key_on(cluster.node(1));
  const std::string copied = cluster.key_on(cluster.node(0), "hot");
  CHECK(client("WAIT", 1, 0) == 1);

  lagging.freeze();
  client("SET", near, 1);
  client("GET", far);
  client("INFO");
  CHECK(client("WAIT", 1, 0) == 1);
  Client other = proxy.client();
  other("SET", copied, 1);
  CHECK(other("WAIT", 1, 100) == 0);
  client("SET", far, 1);
  CHECK(client("WAIT", 1, 100) == 0);
  client.send("WAIT", 1, 0);
  lagging.thaw();
  CHECK(client.read() == 1);

  Client writer = proxy.client();
  writer("SET", far, 2);
  lagging.must("CLUSTER", "FAILOVER", "TAKEOVER");
  wait_until("the node is deposed",
             [&] { return cluster.node(1).info("replication").at("role") == "slave"; });
  CHECK(writer("WAIT", 1, 100).contains("no longer a primary"));
}

TEST_CASE("CONFIG GET is answered where the cluster has removed CONFIG") {
  Cluster cluster({.primaries = 1, .options = {"--rename-command", "CONFIG", ""}});
  Keyfan proxy(cluster);
  CHECK(proxy.client()("CONFIG", "GET", "maxmemory-policy") == array("maxmemory-policy", "noeviction"));
}
