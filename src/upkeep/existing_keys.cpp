#include "upkeep/existing_keys.hpp"

#include "cluster/command.hpp"
#include "cluster/primaries.hpp"
#include "config/matcher.hpp"
#include "parts/layout.hpp"

namespace keyfan::upkeep {
namespace {

constexpr int keys_per_step = 200;
constexpr std::chrono::milliseconds pause_per_step{20};

}  // namespace

io::Task<> sample_existing_keys(cluster::Sender& sender, Sampler& sampler, std::vector<config::Rule> rules) {
  const config::Matcher matcher{rules};
  const auto nodes = co_await cluster::known_primaries(sender);
  for (const config::Address& node : nodes) {
    std::string cursor = "0";
    do {
      const resp::Value page = co_await cluster::call(
          sender, cluster::Command::on_node(node, "SCAN", cursor, "COUNT", keys_per_step));
      cursor = page[0].text;
      for (const resp::Value& name : page[1].items) {
        if (!name.text.starts_with(parts::reserved_prefix) && matcher.find(name.text))
          sampler.sample(name.text);
      }
      do {
        co_await io::sleep(sender.clock(), pause_per_step);
      } while (sampler.has_backlog());
    } while (cursor != "0");
  }
  co_return {};
}

}  // namespace keyfan::upkeep
