#include "engine/events/classes.hpp"

#include "cluster/command.hpp"
#include "cluster/topology.hpp"

namespace keyfan::events {
namespace {

std::uint32_t bits_of(std::string_view letters) {
  constexpr std::string_view known = "KEg$lshzxtn";
  std::uint32_t bits = 0;
  for (const char letter : letters) {
    const std::size_t place = known.find(letter);
    if (place != std::string_view::npos) bits |= 1U << place;
  }
  return bits;
}

std::uint32_t bits_of_setting(std::string_view setting) {
  const std::uint32_t all = setting.find('A') == std::string_view::npos ? 0 : bits_of("g$lshzxt");
  return (bits_of(setting) & bits_of("KE")) == 0 ? 0 : bits_of(setting) | all;
}

}  // namespace

bool Classes::has_one_of(std::string_view letters) const {
  return (letters_.load(std::memory_order_relaxed) & bits_of(letters)) != 0;
}

io::Task<bool> Classes::refresh(cluster::Sender& sender) {
  std::vector<io::Task<resp::Value>> questions;
  for (const cluster::Primary& primary : sender.topology().primaries()) {
    auto question = cluster::Command::on_node(primary.address, "CONFIG", "GET", "notify-keyspace-events");
    questions.push_back(cluster::try_call(sender, std::move(question.impatient())));
  }
  const std::vector<resp::Value> replies = co_await io::all(std::move(questions));
  std::uint32_t letters = 0;
  for (const resp::Value& reply : replies)
    letters |= reply.is_error() ? letters_.load() : bits_of_setting(reply[1].text);
  letters_ = letters;
  co_return replies.empty() || !std::ranges::all_of(replies, &resp::Value::is_forbidden);
}

}  // namespace keyfan::events
