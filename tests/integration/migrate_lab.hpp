#pragma once

#include <catch2/catch.hpp>
#include <functional>
#include <thread>

#include "parts/descriptor.hpp"
#include "rules/record.hpp"
#include "support/keyfan.hpp"
#include "support/paths.hpp"

namespace keyfan::test {

/// With a rule left, the fences are left to the proxies, and a run does not wait for them.
inline const std::string banners = "{name: banners, match: 'banner:*', strategy: replicated, copies: 2}";

/// A cluster and a proxy, and runs of `keyfan migrate` on them.
struct MigrateLab {
  explicit MigrateLab(const std::string& rules, const ClusterOptions& options = {})
      : cluster(options), proxy(cluster, "rules: [" + rules + "]") {}

  Process start(const std::string& rules, const Command& flags = {}) {
    const std::string yaml =
        "cluster: {seeds: [" + cluster.primaries()[0]->address() + "]}\nrules: [" + rules + "]";
    const std::string path = files.write(std::to_string(++runs) + ".yaml", yaml);
    return Process(command(keyfan_binary(), "migrate", "--config", path, flags));
  }
  /// Waits for the run to end, under `traffic`, and gives what it printed.
  std::string finish(Process& run, int expected = 0) const {
    while (!run.status()) {
      if (traffic) traffic();
      std::this_thread::sleep_for(10ms);
    }
    std::string printed = run.out() + run.err();
    INFO(printed);
    REQUIRE(run.wait() == expected);
    return printed;
  }
  std::string migrate(const std::string& rules, const Command& flags = {}, int expected = 0) {
    Process run = start(rules, flags);
    return finish(run, expected);
  }

  std::string record() { return cluster.direct("GET", rules::record_key).text; }
  void wait_for_record(const std::string& text) {
    wait_until("the record has " + text, [&] { return record().find(text) != std::string::npos; });
  }
  /// Null unless the key is split.
  std::optional<parts::Descriptor> descriptor(const std::string& key) {
    const Reply entries = cluster.direct("XRANGE", key, "-", "+");
    if (entries.is_error() || entries.size() == 0) return std::nullopt;
    return parts::Descriptor::parse(entries[0][1][1].text);
  }
  bool is_moving(const std::string& key) {
    const auto found = descriptor(key);
    return found && found->state == parts::State::moving;
  }
  static void wait_for_output(const Process& run, const std::string& text) {
    wait_until("it prints " + text, [&] { return run.out().find(text) != std::string::npos; });
  }

  Cluster cluster;
  Keyfan proxy;
  Client client = proxy.client();
  TempDir files;
  int runs = 0;
  std::function<void()> traffic;
};

}  // namespace keyfan::test
