// Passwords, ACLs and TLS towards the cluster, TLS towards clients, and what the log may say.

#include <catch2/catch.hpp>
#include <sstream>

#include "support/keyfan.hpp"
#include "support/paths.hpp"

using namespace keyfan::test;
using Catch::Contains;

namespace {

const std::string login =
    "allow_anonymous: true\ncluster:\n  timeout: 20s\n  username: keyfan\n  password: PASSWORD\n";
const std::string rules = R"(rules:
  - {name: carts, match: "cart:*", strategy: bucketed_hash, split_at: 10}
  - {name: bits, match: "bits:*", strategy: sharded_bitmap, part_size: 1KiB}
  - {name: banner, match: "banner:*", strategy: replicated, copies: 3, max_stale: 1s}
)";

/// The command of docs/guides/security.md that makes keyfan's user.
Command documented_acl() {
  const std::string page = read_file(source_path("docs/guides/security.md"));
  const std::size_t start = page.find("ACL SETUSER keyfan ");
  std::istringstream line(page.substr(start, page.find('\n', start) - start));
  Command words;
  for (std::string word; line >> word;) words.push_back(word);
  return words;
}

/// What a `keyfan serve` that must not start says. `cluster` is the rest of that map.
std::string refusal(const std::string& seed, const std::string& cluster, const std::string& rest = "") {
  const TempDir directory;
  const std::string yaml = "listen: " + std::to_string(free_port()) +
                           "\nthreads: 1\nallow_anonymous: true\ncluster: {seeds: [" + seed + "], " +
                           cluster + "}\n" + rest;
  const Outcome outcome = run_keyfan({"serve", "--config", directory.write("keyfan.yaml", yaml)});
  CHECK(outcome.status == 2);
  return outcome.err;
}

/// Self-signed certificates, so each is its own authority.
struct Certificates {
  Certificates() { issue(); }
  /// New ones, under the same paths.
  void issue() const {
    for (const auto& [name, subject] :
         {std::pair{"node", "IP:127.0.0.1,DNS:node.test"}, {"proxy", "IP:127.0.0.1"}}) {
      REQUIRE(run(command("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                          "-nodes", "-subj", std::string{"/CN="} + name, "-addext",
                          std::string{"subjectAltName="} + subject, "-keyout", key(name), "-out", pem(name)))
                  .status == 0);
    }
  }
  std::string pem(const std::string& name) const { return directory.path(name + ".pem"); }
  std::string key(const std::string& name) const { return directory.path(name + ".key"); }
  std::string pair(const std::string& name) const {
    return "certificate: " + pem(name) + ", key: " + key(name);
  }
  Command node_options(Port tls_port) const {
    return command("--tls-port", tls_port, "--tls-cluster", "yes", "--tls-cert-file", pem("node"),
                   "--tls-key-file", key("node"), "--tls-ca-cert-file", pem("proxy"));
  }

  TempDir directory;
};

}  // namespace

TEST_CASE("security: the documented ACL serves every strategy") {
  Cluster cluster({.replicas_each = 1});
  for (std::size_t i = 0; i < cluster.size(); ++i) cluster.node(i).must(documented_acl());
  const Keyfan proxy(cluster.seeds(), login + rules);
  for (const int protocol : {2, 3}) {
    Client client = proxy.client(protocol);
    for (int i = 0; i < 100; ++i) REQUIRE(client("HSET", "cart:1", i, i) == 1);
    wait_until("the hash is split", [&] {
      client("HSET", "cart:1", 0, 0);
      return cluster.direct("TYPE", "cart:1") == "stream";
    });
    CHECK(client("HGETALL", "cart:1").pairs().size() == 100);
    CHECK(client("EXPIRE", "cart:1", 100) == 1);
    CHECK(client("SETBIT", "bits:1", 100000, 1) == 0);
    CHECK(cluster.direct("TYPE", "bits:1") == "stream");
    CHECK(client("BITCOUNT", "bits:1") == 1);
    const std::int64_t restored = cluster.calls("restore");
    CHECK(client("SET", "banner:1", "v") == "OK");
    wait_until("there are copies",
               [&] { return client("GET", "banner:1") == "v" && cluster.calls("restore") > restored; });
    CHECK(client("DEL", "cart:1", "bits:1", "banner:1") == 3);
  }
  Client client = proxy.client();
  Client waiting = proxy.client();
  const std::int64_t id = waiting("CLIENT", "ID").integer();
  waiting.send("BLPOP", "queue", 0);
  wait_until("the wait has reached its node", [&] { return cluster.stat("blocked_clients") > 0; });
  wait_until("the wait is ended", [&] { return client("CLIENT", "UNBLOCK", id) == 1; });
  CHECK(waiting.read() == nil);
  CHECK(waiting("SUBSCRIBE", "news") == array("subscribe", "news", 1));
  const std::vector<Command> others{{"PUBLISH", "news", "m"},
                                    {"WATCH", "k"},
                                    {"MULTI"},
                                    {"INCR", "k"},
                                    {"EXEC"},
                                    {"WAIT", "1", "100"},
                                    {"SCRIPT", "LOAD", "return 1"},
                                    {"EVAL", "return 1", "1", "k"},
                                    {"FUNCTION", "LIST"},
                                    {"INFO"},
                                    {"CONFIG", "GET", "maxmemory"}};
  for (const Reply& reply : client.pipeline(others))
    CHECK_THAT(to_string(reply), !Contains("ERR") && !Contains("NOPERM"));
  for (std::size_t i = 0; i < cluster.size(); ++i) CHECK(cluster.node(i).must("ACL", "LOG") == array());
  CHECK(cluster.node(0).must("CLIENT", "LIST").contains("user=keyfan"));
  CHECK_THAT(proxy.log(), !Contains("does not let") && !Contains("PASSWORD"));
}

TEST_CASE("security: missing commands are named, and keyfan does without those it can") {
  Cluster cluster({.primaries = 1, .options = {"--rename-command", "CONFIG", ""}});
  Redis& node = cluster.node(0);
  node.must(documented_acl(), "-info", "-wait", "-dump", "-scan");
  {
    const Keyfan proxy(cluster, login + rules + "threads: 1");
    for (const std::string name : {"CONFIG GET", "INFO", "WAIT", "DUMP", "SCAN"})
      CHECK_THAT(proxy.log(), Contains("does not let keyfan run " + name + ", needed for "));
    Client client = proxy.client();
    CHECK(client("SET", "k", "v") == "OK");
    for (int i = 0; i < 100; ++i) REQUIRE(client("HSET", "cart:1", i, i) == 1);
    CHECK(client("HLEN", "cart:1") == 100);
    CHECK(client("SET", "banner:1", "v") == "OK");
    CHECK(client("GET", "banner:1") == "v");
    CHECK(client("SETBIT", "bits:1", 1, 1) == 0);
    CHECK(client("SETBIT", "bits:1", 100000, 1) == 0);
    CHECK(client("BITCOUNT", "bits:1") == 2);
    CHECK(node("TYPE", "cart:1") == "hash");
  }
  node.must("ACL", "SETUSER", "keyfan", "+@all", "-memory");
  {
    const Keyfan proxy(cluster, login + rules);
    Client client = proxy.client();
    wait_until("the hash is split by its count", [&] {
      client("HSET", "cart:1", 0, 0);
      return node("TYPE", "cart:1") == "stream";
    });
    CHECK(client("SET", "banner:1", "new") == "OK");
    CHECK(client("GET", "banner:1") == "new");
  }
  const std::string user = "username: keyfan, password: PASSWORD";
  node.must("ACL", "SETUSER", "keyfan", "-command");
  CHECK_THAT(refusal(node.address(), user), Contains("run COMMAND, needed for routing"));
  node.must("ACL", "SETUSER", "keyfan", "+command", "-eval");
  CHECK_THAT(refusal(node.address(), user, rules), Contains("run EVAL, needed for every rule"));
  const Keyfan plain(cluster, login);
  CHECK(plain.client()("GET", "k") == "v");
}

TEST_CASE("security: a wrong password stops the start, and no log shows a password") {
  Cluster cluster({.primaries = 1, .options = {"--requirepass", "s3cret"}});
  const std::string seed = cluster.node(0).address();
  CHECK_THAT(refusal(seed, "password: s3cre7"),
             Contains("WRONGPASS") && Contains("`cluster.password`") && !Contains("s3cre"));
  CHECK_THAT(refusal(seed, ""), Contains("set `cluster.password`"));
  const Keyfan proxy(cluster, "allow_anonymous: true\ncluster:\n  password: s3cret");
  CHECK(proxy.client(2)("SET", "k", "v") == "OK");
  CHECK(proxy.client(3)("GET", "k") == "v");

  const Redis echoing({"--rename-command", "AUTH", ""});
  const Keyfan other("[" + echoing.address() + "]", "allow_anonymous: true\ncluster:\n  password: s3cret");
  CHECK_THAT(other.log(), Contains("unknown command 'AUTH'") && !Contains("s3cret"));
  CHECK_THAT(proxy.log(), !Contains("s3cret") && !Contains("anyone who can reach"));
}

TEST_CASE("security: listening beyond loopback without a password draws a warning") {
  const auto log_with = [](const std::string& settings) {
    const TempDir directory;
    const Port port = free_port();
    // It has no cluster, so the open port gives access to nothing.
    const std::string yaml = "listen: 0.0.0.0:" + std::to_string(port) +
                             "\ncluster: {timeout: 50ms, seeds: [127.0.0.1:" + std::to_string(free_port()) +
                             "]}\n" + settings;
    const Process proxy(command(keyfan_binary(), "serve", "--config", directory.write("keyfan.yaml", yaml)));
    wait_until("it listens", [&] { return proxy.err().find("listening on") != std::string::npos; });
    return proxy.err();
  };
  CHECK_THAT(log_with(""), Contains("anyone who can reach 0.0.0.0:"));
  CHECK_THAT(log_with("password: p"), !Contains("anyone who can reach"));
}

TEST_CASE("security: TLS on both sides") {
  const Certificates files;
  const Port tls_port = free_port();
  Cluster cluster({.primaries = 1, .options = files.node_options(tls_port)});
  const std::string seed = "127.0.0.1:" + std::to_string(tls_port);
  const std::string trust = files.pair("proxy") + ", ca: " + files.pem("node");
  const Keyfan proxy("[" + seed + "]",
                     "tls: {" + trust + "}\ncluster:\n  timeout: 20s\n  tls: {" + trust + "}");
  Client silent = proxy.client();

  const Command anonymous = command("redis-cli", "-p", proxy.port(), "--tls", "--cacert", files.pem("proxy"));
  const Command cli = command(anonymous, "--cert", files.pem("node"), "--key", files.key("node"));
  std::string big;
  while (big.size() < (std::size_t{8} << 20)) big += std::to_string(big.size());
  std::string requests = encode({"SET", "big", big});
  for (int i = 0; i < 2000; ++i) requests += encode({"INCR", "n"});
  const std::string input = files.directory.write("requests", requests);
  CHECK_THAT(run(command("sh", "-c", "\"$@\" --pipe <\"$0\"", input, cli)).out,
             Contains("errors: 0, replies: 2001"));
  CHECK((run(command(cli, "GET", "big")).out == big + "\n"));
  CHECK(run(command(cli, "-3", "GET", "n")).out == "2000\n");
  CHECK(run(command(anonymous, "INCR", "n")).status != 0);
  CHECK_THROWS(proxy.client()("INCR", "n"));
  CHECK(cluster.direct("GET", "n") == "2000");

  const Keyfan named("[localhost:" + std::to_string(tls_port) + "]",
                     "allow_anonymous: true\ncluster:\n  tls: {server_name: node.test, " + trust + "}");
  CHECK(named.client()("GET", "n") == "2000");
  CHECK_THAT(refusal("localhost:" + std::to_string(tls_port), "tls: {" + trust + "}"),
             Contains("hostname mismatch"));
  CHECK_THAT(refusal(seed, "tls: {server_name: 127.0.0.2, " + trust + "}"), Contains("IP address mismatch"));
  CHECK_THAT(refusal(seed, "tls: {}"), Contains("its certificate is not trusted"));
  CHECK(silent.read_until_closed().empty());
}

TEST_CASE("security: a node is told the name that keyfan expects") {
  const Certificates files;
  const Port port = free_port();
  // It shows the trusted certificate unless it is asked for node.test.
  Process server(command("openssl", "s_server", "-www", "-accept", "127.0.0.1:" + std::to_string(port),
                         "-cert", files.pem("node"), "-key", files.key("node"), "-servername", "node.test",
                         "-cert2", files.pem("proxy"), "-key2", files.key("proxy")));
  server.wait_until_listening(port);
  CHECK_THAT(refusal("127.0.0.1:" + std::to_string(port),
                     "tls: {server_name: node.test, ca: " + files.pem("node") + "}"),
             Contains("not trusted for \"node.test\": self-signed"));
}

TEST_CASE("security: a reload takes renewed certificates on both sides, or nothing") {
  const Certificates files;
  const Port tls_port = free_port();
  Cluster cluster({.primaries = 1, .options = files.node_options(tls_port)});
  Keyfan proxy("[127.0.0.1:" + std::to_string(tls_port) + "]",
               "tls: {" + files.pair("proxy") + "}\ncluster:\n  timeout: 20s\n  tls: {" +
                   files.pair("proxy") + ", ca: " + files.pem("node") + "}\nallow_anonymous: true");
  const auto answer = [&](const std::string& authority, const Command& words) {
    return run(command("redis-cli", "-p", proxy.port(), "--tls", "--cacert", authority, words)).out;
  };
  const std::string old = files.directory.write("old.pem", read_file(files.pem("proxy")));

  files.directory.write("proxy.key", "half written");
  CHECK_THAT(answer(old, {"KEYFAN", "RELOAD"}),
             Contains("nothing was reloaded") && Contains("keyfan.yaml:2: tls: "));
  files.issue();
  CHECK(answer(old, {"KEYFAN", "RELOAD"}) == "OK\n");
  CHECK(answer(old, {"PING"}).empty());
  CHECK(answer(files.pem("proxy"), {"PING"}) == "PONG\n");

  cluster.node(0).must("CONFIG", "SET", "tls-session-caching", "no");  // It reads its files again.
  cluster.node(0).must("CLIENT", "KILL", "TYPE", "normal");
  CHECK(wait_until([&] { return answer(files.pem("proxy"), {"SET", "k", "v"}) == "OK\n"; }));
}

TEST_CASE("security: the admin port follows tls, and probes need neither it nor a certificate") {
  const Certificates files;
  const Cluster cluster({.primaries = 1});
  const Port port = free_port();
  const std::string address = "127.0.0.1:" + std::to_string(port);
  const Keyfan proxy(cluster, "admin: " + address + "\npassword: new\ntls: {" + files.pair("proxy") +
                                  ", ca: " + files.pem("node") + "}");
  const auto request = [](const std::string& path) {
    return "GET " + path + " HTTP/1.0\r\nAuthorization: Bearer bmV3\r\n\r\n";
  };
  const auto plain = [&](const std::string& path) {
    Client connection{port};
    connection.send_bytes(request(path));
    return connection.read_until_closed();
  };
  const auto encrypted = [&](const std::string& path, const std::string& identity) {
    Command words = command("sh", "-c", R"("$@" <"$0")", files.directory.write("request", request(path)),
                            "openssl", "s_client", "-quiet", "-verify_return_error", "-connect", address,
                            "-CAfile", files.pem("proxy"));
    if (!identity.empty()) words = command(words, "-cert", files.pem(identity), "-key", files.key(identity));
    return run(words).out;
  };
  proxy.wait_for_log("https://" + address);
  wait_until("it is ready", [&] { return plain("/readyz").starts_with("HTTP/1.1 200 "); });
  CHECK_THAT(plain("/healthz"), Catch::StartsWith("HTTP/1.1 200 "));
  for (const char* path : {"/", "/metrics", "/api/status", "/api/key?hex=6b"}) {
    CAPTURE(path);
    CHECK_THAT(plain(path), Catch::StartsWith("HTTP/1.1 403 ") && Contains("https://"));
    CHECK_THAT(encrypted(path, "node"), Catch::StartsWith("HTTP/1.1 200 "));
    CHECK(encrypted(path, "").empty());
    CHECK(encrypted(path, "proxy").empty());
  }
  CHECK(run({"bash", source_path("docker/health.sh")}, {"KEYFAN_PORT=" + std::to_string(proxy.port())})
            .status == 0);
}

TEST_CASE("security: keyfan's certificate for the cluster is not lent to anonymous clients") {
  const Certificates files;
  const auto check = [&](const std::string& rest) {
    const std::string yaml =
        "cluster: {seeds: [127.0.0.1:7000], tls: {" + files.pair("proxy") + "}}\n" + rest;
    return run_keyfan({"check", "--config", files.directory.write("keyfan.yaml", yaml)}).err;
  };
  CHECK_THAT(check(""), Contains("keyfan.yaml:1: ") && Contains("allow_anonymous"));
  CHECK_THAT(check("tls: {" + files.pair("proxy") + "}"), Contains("allow_anonymous"));
  CHECK(check("tls: {" + files.pair("proxy") + ", ca: " + files.pem("node") + "}").empty());
}

TEST_CASE("security: TLS files are checked with the configuration") {
  const Certificates files;
  const auto check = [&](const std::string& tls) {
    return run_keyfan(
        {"check", "--config",
         files.directory.write("keyfan.yaml", "cluster: {seeds: [127.0.0.1:7000]}\ntls: {" + tls + "}\n")});
  };
  CHECK(check("certificate: node.pem, key: node.key").status == 0);
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {"certificate: node.pem", "both `certificate` and `key`"},
      {"certificate: absent.pem, key: node.key", "No such file"},
      {"certificate: node.key, key: node.key", "as a PEM certificate"},
      {"certificate: node.pem, key: proxy.key", "key values mismatch"},
      {"certificate: node.pem, key: node.key, ca: node.key", "of authorities"},
      {"certificate: node.pem, key: '-----BEGIN s3cret'", "not its content"}};
  for (const auto& [tls, cause] : mistakes) {
    const Outcome outcome = check(tls);
    CHECK(outcome.status == 2);
    CHECK_THAT(outcome.err, Contains("keyfan.yaml:2: ") && Contains(cause) && !Contains("s3cret"));
  }
}
