#include "server/primaries.hpp"

#include "cluster/errors.hpp"
#include "cluster/outage.hpp"
#include "resp/framer.hpp"

namespace keyfan::server {

std::vector<config::Address> addresses_in(const cluster::Topology& map) {
  std::vector<config::Address> nodes;
  for (const cluster::Primary& primary : map.primaries()) nodes.push_back(primary.address);
  return nodes;
}

io::Task<std::vector<config::Address>> known_primaries(cluster::Sender& sender) {
  if (sender.topology().primaries().empty()) {
    // A command for a slot waits for the map, or fails for the lack of it.
    cluster::Command ping{cluster::Slot{}, "PING"};
    co_await cluster::call(sender, std::move(ping));
  }
  co_return addresses_in(sender.topology());
}

io::Task<cluster::Topology> current_map(cluster::Sender& sender) {
  const auto nodes = co_await known_primaries(sender);
  std::string cause;
  for (const config::Address& node : nodes) {
    cluster::Command read = cluster::Command::on_node(node, "CLUSTER", "SLOTS");
    const resp::Value slots = co_await cluster::try_call(sender, std::move(read.impatient()));
    if (auto map = cluster::Topology::parse(slots, node)) co_return std::move(*map);
    cause = slots.text;
  }
  co_await io::fail(cluster::not_run("no node gave its slot map (" + cause + ")"));
  co_return {};
}

io::Task<std::vector<resp::Frame>> on_nodes(cluster::Sender& sender, std::vector<config::Address> nodes,
                                            resp::Words words) {
  std::vector<cluster::Command> commands;
  commands.reserve(nodes.size());
  for (const config::Address& node : nodes) commands.push_back(cluster::Command::on_node(node, words));
  return cluster::frames(sender, std::move(commands), nodes.size());
}

io::Task<std::vector<resp::Frame>> on_primaries(cluster::Sender& sender, resp::Words words) {
  const cluster::Topology map = co_await current_map(sender);
  co_return co_await on_nodes(sender, addresses_in(map), words);
}

io::Task<resp::Frame> ask_any_primary(cluster::Sender& sender, resp::Words words, resp::Protocol protocol) {
  const std::vector<config::Address> nodes = co_await known_primaries(sender);
  resp::Frame reply;
  for (const config::Address& node : nodes) {
    cluster::Command command = cluster::Command::on_node(node, words);
    command.speaking(protocol).impatient();
    reply = co_await cluster::frame(sender, std::move(command));
    if (!resp::is_error(reply)) break;
    const std::string_view error = resp::payload(reply);
    if (!cluster::says_outage(error)) break;
  }
  co_return std::move(reply);
}

resp::Frame all_or_error(const std::vector<resp::Frame>& replies) {
  const auto failed = std::ranges::find_if(replies, resp::is_error);
  if (failed == replies.end()) return replies.front();
  const auto did_not_run = [](std::string_view reply) {
    return resp::is_error(reply) && !cluster::says_unknown_outcome(resp::payload(reply));
  };
  if (std::ranges::all_of(replies, did_not_run)) return *failed;
  const std::string_view error = resp::payload(*failed);
  if (cluster::says_unknown_outcome(error)) return *failed;
  return resp::error(cluster::unknown_outcome("only some nodes ran it (" + std::string{error} + ")"));
}

}  // namespace keyfan::server
