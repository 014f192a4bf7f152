#include "session/scripts/libraries.hpp"

#include <array>

#include "cluster/primaries.hpp"
#include "resp/framer.hpp"

namespace keyfan::server::scripts {

io::Task<std::optional<std::string>> library_with(cluster::Sender& sender, std::string_view function) {
  static constexpr std::array<std::string_view, 3> list{"FUNCTION", "LIST", "WITHCODE"};
  const auto replies = co_await cluster::on_primaries(sender, list);
  const std::string wanted = resp::upper_case(function);
  for (const resp::Frame& reply : replies) {
    const resp::Value libraries = resp::Value::parse(reply);
    for (const resp::Value& library : libraries.items) {
      for (const resp::Value& defined : library.field("functions").items) {
        if (resp::upper_case(defined.field("name").text) == wanted)
          co_return library.field("library_code").text;
      }
    }
  }
  co_return std::nullopt;
}

io::Task<std::vector<config::Address>> best_stocked_first(cluster::Sender& sender) {
  static constexpr std::array<std::string_view, 2> list{"FUNCTION", "LIST"};
  const cluster::Topology map = co_await cluster::current_map(sender);
  auto nodes = cluster::addresses_in(map);
  const auto replies = co_await cluster::on_nodes(sender, nodes, list);
  if (const auto failed = std::ranges::find_if(replies, resp::is_error); failed != replies.end())
    co_await io::fail(std::string{resp::payload(*failed)});
  const auto count = [](const resp::Frame& reply) { return resp::open_collection(reply).count; };
  std::swap(nodes.front(), nodes[std::ranges::max_element(replies, {}, count) - replies.begin()]);
  co_return std::move(nodes);
}

}  // namespace keyfan::server::scripts
