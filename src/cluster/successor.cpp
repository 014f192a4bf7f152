#include "cluster/successor.hpp"

#include <algorithm>

#include "cluster/lone_command.hpp"

namespace keyfan::cluster {

io::Task<std::optional<Topology>> map_at_seeds(io::Loop& loop, config::ClusterSettings settings) {
  std::vector<io::Task<resp::Frame>> questions;
  questions.reserve(settings.seeds.size());
  for (const Address& seed : settings.seeds)
    questions.push_back(
        send_alone(loop, seed, resp::Protocol::resp2, settings, Command{Slot{}, "CLUSTER", "SLOTS"}));
  auto replies = co_await io::attempt_all(std::move(questions));

  std::vector<Topology> maps;
  for (std::size_t i = 0; i < replies.size(); ++i) {
    if (!replies[i]) continue;
    if (auto map = Topology::parse(resp::Value::parse(*replies[i]), settings.seeds[i]))
      maps.push_back(std::move(*map));
  }
  for (Topology& map : maps) {
    const auto votes = std::ranges::count_if(maps, [&](const Topology& other) { return map.is_akin(other); });
    if (2 * votes > std::ssize(settings.seeds)) co_return std::move(map);
  }
  co_return std::nullopt;
}

}  // namespace keyfan::cluster
