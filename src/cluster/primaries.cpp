#include "cluster/primaries.hpp"

#include "resp/framer.hpp"

namespace keyfan::cluster {

std::vector<config::Address> addresses_in(const Topology& map) {
  std::vector<config::Address> nodes;
  for (const Primary& primary : map.primaries()) nodes.push_back(primary.address);
  return nodes;
}

io::Task<std::vector<config::Address>> known_primaries(Sender& sender) {
  if (sender.topology().primaries().empty()) {
    // A command for a slot waits for the map, or fails for the lack of it.
    Command ping{Slot{}, "PING"};
    co_await call(sender, std::move(ping));
  }
  co_return addresses_in(sender.topology());
}

io::Task<Topology> current_map(Sender& sender) {
  const auto nodes = co_await known_primaries(sender);
  std::string cause;
  for (const config::Address& node : nodes) {
    Command read = Command::on_node(node, "CLUSTER", "SLOTS");
    const resp::Value slots = co_await try_call(sender, std::move(read.impatient()));
    if (auto map = Topology::parse(slots, node)) co_return std::move(*map);
    cause = slots.text;
  }
  co_await io::fail(io::not_run("no node gave its slot map (" + cause + ")"));
  co_return {};
}

io::Task<std::vector<resp::Frame>> on_nodes(Sender& sender, std::vector<config::Address> nodes,
                                            resp::Words words) {
  std::vector<Command> commands;
  commands.reserve(nodes.size());
  for (const config::Address& node : nodes) commands.push_back(Command::on_node(node, words));
  return frames(sender, std::move(commands), nodes.size());
}

io::Task<std::vector<resp::Frame>> on_primaries(Sender& sender, resp::Words words) {
  const Topology map = co_await current_map(sender);
  co_return co_await on_nodes(sender, addresses_in(map), words);
}

io::Task<resp::Frame> ask_any_primary(Sender& sender, resp::Words words, resp::Protocol protocol) {
  const std::vector<config::Address> nodes = co_await known_primaries(sender);
  resp::Frame reply;
  for (const config::Address& node : nodes) {
    Command command = Command::on_node(node, words);
    command.speaking(protocol).impatient();
    reply = co_await frame(sender, std::move(command));
    if (!resp::is_error(reply)) break;
    const std::string_view error = resp::payload(reply);
    if (!io::Fault::of(error).is_outage()) break;
  }
  co_return std::move(reply);
}

resp::Frame all_or_error(const std::vector<resp::Frame>& replies) {
  const auto failed = std::ranges::find_if(replies, resp::is_error);
  if (failed == replies.end()) return replies.front();
  const auto did_not_run = [](std::string_view reply) {
    return resp::is_error(reply) && !resp::fault_of(reply).may_have_run();
  };
  if (std::ranges::all_of(replies, did_not_run)) return *failed;
  const std::string_view error = resp::payload(*failed);
  if (io::Fault::of(error).may_have_run()) return *failed;
  return resp::error(io::unknown_outcome("only some nodes ran it (" + std::string{error} + ")"));
}

}  // namespace keyfan::cluster
