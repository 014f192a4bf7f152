#include "support/cluster.hpp"

#include <algorithm>
#include <stdexcept>

namespace keyfan::test {
namespace {

constexpr std::size_t slot_count = 16384;

std::string id_of(Redis& node) { return node.must("CLUSTER", "MYID").text; }

/// The port of the slot's primary in a CLUSTER SLOTS reply, or 0.
Port owner_port(const Reply& slots, int slot) {
  for (const Reply& range : slots.elements) {
    if (range[0].integer() <= slot && slot <= range[1].integer())
      return static_cast<Port>(range[2][1].integer());
  }
  return 0;
}

/// What `node` believes: each range's bounds and its primary's port.
std::vector<std::int64_t> slot_map(Redis& node) {
  std::vector<std::int64_t> map;
  const Reply slots = node.must("CLUSTER", "SLOTS");
  for (const Reply& range : slots.elements) {
    map.insert(map.end(), {range[0].integer(), range[1].integer(), range[2][1].integer()});
  }
  return map;
}

void migrate(const SlotMove& move, const std::vector<std::string>& keys) {
  Command credentials;
  const std::string password = move.target.must("CONFIG", "GET", "requirepass")[1].text;
  if (!password.empty()) credentials = {"AUTH", password};
  move.source.must("MIGRATE", "127.0.0.1", move.target.port(), "", 0, patience.count(), credentials, "KEYS",
                   keys);
}

}  // namespace

void SlotMove::begin() {
  target.must("CLUSTER", "SETSLOT", slot, "IMPORTING", id_of(source));
  source.must("CLUSTER", "SETSLOT", slot, "MIGRATING", id_of(target));
}

void SlotMove::move_key(std::string_view key) { migrate(*this, {std::string(key)}); }

void SlotMove::move_all_keys() {
  while (true) {
    const std::vector<std::string> keys = source.must("CLUSTER", "GETKEYSINSLOT", slot, 100).strings();
    if (keys.empty()) return;
    migrate(*this, keys);
  }
}

void SlotMove::finish() {
  move_all_keys();
  // The target's claim wins only with the highest epoch, so it must first have heard of the source's.
  const auto epoch = [](Redis& node) {
    const std::string report = node.must("CLUSTER", "INFO").text;
    constexpr std::string_view label = "cluster_current_epoch:";
    return std::stoll(report.substr(report.find(label) + label.size()));
  };
  wait_until("the target knows the source's epoch", [&] { return epoch(target) >= epoch(source); });
  target.must("CLUSTER", "SETSLOT", slot, "NODE", id_of(target));
  source.must("CLUSTER", "SETSLOT", slot, "NODE", id_of(target));
}

Cluster::Cluster(const ClusterOptions& options) : first_primaries_(options.primaries) {
  for (std::size_t i = 0; i < options.primaries * (1 + options.replicas_each); ++i) {
    bus_ports_.push_back(free_port());
    nodes_.push_back(
        std::make_unique<Redis>(command("--cluster-enabled", "yes", "--cluster-port", bus_ports_[i],
                                        "--repl-ping-replica-period", 1, options.options)));
    // Distinct epochs spare the nodes a round of settling collisions.
    node(i).must("CLUSTER", "SET-CONFIG-EPOCH", i + 1);
    if (i < options.primaries) {
      node(i).must("CLUSTER", "ADDSLOTSRANGE", slot_count * i / options.primaries,
                   slot_count * (i + 1) / options.primaries - 1);
    }
  }
  for (Redis* each : running()) introduce(*each);
  if (options.replicas_each > 0) attach_replicas();
  wait_until_settled();
}

/// Makes `node` tell all others about itself at once, where gossip would take seconds.
void Cluster::introduce(Redis& node) {
  for (std::size_t i = 0; i < size(); ++i) {
    if (nodes_[i].get() != &node) node.must("CLUSTER", "MEET", "127.0.0.1", nodes_[i]->port(), bus_ports_[i]);
  }
}

void Cluster::attach_replicas() {
  for (std::size_t i = first_primaries_; i < size(); ++i) {
    const std::string primary = id_of(node(i % first_primaries_));
    wait_until("a replica knows its primary",
               [&] { return node(i)("CLUSTER", "REPLICATE", primary) == "OK"; });
  }
  for (std::size_t i = first_primaries_; i < size(); ++i) {
    // CLUSTER SLOTS leaves out a replica until it is known to have replicated something.
    wait_until("a replica is in sync", [&] {
      auto fields = node(i).info("replication");
      return fields["master_link_status"] == "up" && fields["slave_repl_offset"] != "0";
    });
    introduce(node(i));
  }
  for (Redis* each : running()) {
    wait_until("every node lists every replica", [&] {
      const Reply slots = each->must("CLUSTER", "SLOTS");
      std::size_t listed = 0;
      for (const Reply& range : slots.elements) listed += range.size() - 2;
      return listed == size();
    });
  }
}

void Cluster::wait_until_settled() {
  wait_until("the cluster settles", [this] {
    const std::vector<Redis*> nodes = running();
    const auto first_map = slot_map(*nodes.at(0));
    return std::ranges::all_of(nodes, [&](Redis* each) {
      return each->must("CLUSTER", "INFO").contains("cluster_state:ok") && slot_map(*each) == first_map;
    });
  });
}

std::vector<Redis*> Cluster::running() {
  std::vector<Redis*> result;
  for (const auto& each : nodes_) {
    if (each->is_running()) result.push_back(each.get());
  }
  return result;
}

std::vector<Redis*> Cluster::primaries() {
  std::vector<Redis*> result = running();
  std::erase_if(result, [](Redis* each) { return each->must("ROLE")[0] != "master"; });
  return result;
}

std::string Cluster::seeds() const {
  std::string list;
  for (std::size_t i = 0; i < first_primaries_; ++i) list += (i == 0 ? "[" : ", ") + nodes_[i]->address();
  return list + "]";
}

int Cluster::slot_of(std::string_view key) {
  return static_cast<int>(running().at(0)->must("CLUSTER", "KEYSLOT", key).integer());
}

Redis& Cluster::slot_owner(int slot) {
  for (Redis* each : running()) {
    if (owner_port(each->must("CLUSTER", "SLOTS"), slot) == each->port()) return *each;
  }
  throw std::runtime_error("no running node owns slot " + std::to_string(slot));
}

Redis& Cluster::other_than(const Redis& node) {
  for (Redis* primary : primaries()) {
    if (primary != &node) return *primary;
  }
  throw std::runtime_error("the cluster has no other primary");
}

Redis& Cluster::replica_of(const Redis& primary) {
  for (Redis* each : running()) {
    if (each->info("replication")["master_port"] == std::to_string(primary.port())) return *each;
  }
  throw std::runtime_error(primary.address() + " has no running replica");
}

std::string Cluster::key_on(const Redis& node, std::string_view prefix) {
  const Reply slots = running().at(0)->must("CLUSTER", "SLOTS");
  for (std::size_t number = 0; number < slot_count; ++number) {
    std::string key = std::string(prefix) + std::to_string(number);
    if (owner_port(slots, slot_of(key)) == node.port()) return key;
  }
  throw std::runtime_error(node.address() + " owns no key that starts with " + quote(prefix));
}

std::vector<std::string> Cluster::keys(std::string_view pattern) {
  std::vector<std::string> result;
  for (Redis* primary : primaries()) append(result, primary->keys(pattern));
  std::ranges::sort(result);
  return result;
}

std::int64_t Cluster::stat(const std::string& field) {
  std::int64_t sum = 0;
  for (Redis* primary : primaries()) sum += primary->stat(field);
  return sum;
}

std::int64_t Cluster::calls(const std::string& lower_case_name) {
  std::int64_t sum = 0;
  for (Redis* primary : primaries()) sum += primary->calls(lower_case_name);
  return sum;
}

SlotMove Cluster::begin_move(int slot, Redis& target) {
  SlotMove move{slot, slot_owner(slot), target};
  move.begin();
  return move;
}

void Cluster::move_slot(int slot, Redis& target) {
  begin_move(slot, target).finish();
  wait_until_settled();
}

}  // namespace keyfan::test
