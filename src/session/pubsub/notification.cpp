#include "session/pubsub/notification.hpp"

#include "config/glob.hpp"
#include "engine/form.hpp"
#include "resp/words.hpp"

namespace keyfan::server {
namespace {

constexpr std::string_view by_key = "__keyspace@0__:";
constexpr std::string_view by_event = "__keyevent@0__:";

bool is_notifying(std::string_view channel) {
  return channel.starts_with(by_key) || channel.starts_with(by_event);
}

/// One of the two kinds of channel, up to the database's number.
void add_carrier(const Topic& topic, std::string_view start, std::vector<Topic>& carriers) {
  const bool is_pattern = topic.kind == Topic::Kind::pattern;
  const std::string fixed = is_pattern ? config::split_glob(topic.name).prefix : topic.name;
  if (!fixed.starts_with(start) && (!is_pattern || fixed == topic.name || !start.starts_with(fixed))) return;

  std::string_view number = "*";
  std::string_view rest = "*";
  const std::size_t end = topic.name.find("__:", start.size());
  const bool has_usual_shape = topic.name.starts_with(start) && end != std::string::npos &&
                               topic.name.find_first_of("[\\", start.size()) > end;
  if (has_usual_shape) {
    number = std::string_view{topic.name}.substr(start.size(), end - start.size());
    rest = std::string_view{topic.name}.substr(end + 3);
  } else if (!is_pattern) {
    return;
  }
  std::string prefix = std::string{Database::start} + '*';
  if (!is_pattern || number.find_first_of("*?") == std::string_view::npos) {
    const std::int64_t database = resp::to_integer(number).value_or(0);
    if (database < 1 || database >= config::most_databases) return;
    prefix = Database::numbered(static_cast<unsigned>(database))->prefix;
  }
  carriers.push_back(
      {topic.kind,
       (by_key.starts_with(start) ? std::string{by_key} + prefix : std::string{by_event}).append(rest)});
}

}  // namespace

std::pair<std::string, std::string_view> Notification::shown(const Database& database) const {
  const std::string_view name = Database::shown(key);
  const std::string channel =
      (is_by_key ? "__keyspace@" : "__keyevent@") + std::to_string(database.number) + "__:";
  return {channel + std::string{is_by_key ? name : event}, is_by_key ? event : name};
}

std::vector<Topic> carriers_of(const Topic& topic) {
  std::vector<Topic> carriers;
  if (topic.kind == Topic::Kind::shard) return carriers;
  for (const std::string_view start : {"__keyspace@", "__keyevent@"}) add_carrier(topic, start, carriers);
  const auto is_covered = [&topic](const Topic& carrier) {
    return config::glob_covers(topic.name, carrier.name);
  };
  if (topic.kind == Topic::Kind::pattern && !carriers.empty() && std::ranges::all_of(carriers, is_covered))
    return {topic};
  return carriers;
}

std::optional<Notification> Notification::in(std::string_view channel, std::string_view payload) {
  if (channel.starts_with(by_key)) return Notification{channel.substr(by_key.size()), payload, true};
  if (channel.starts_with(by_event)) return Notification{payload, channel.substr(by_event.size())};
  return std::nullopt;
}

bool Notification::is_internal(const RuleSet& rules) const {
  if (key.starts_with(parts::reserved_prefix)) return true;
  const LiveRule* rule = rules.find(key);
  return rule != nullptr && form_of(*rule).mutes(event);
}

bool may_match_notifications(const Topic& topic) {
  if (topic.kind != Topic::Kind::pattern)
    return topic.kind == Topic::Kind::channel && is_notifying(topic.name);
  const std::string prefix = config::split_glob(topic.name).prefix;
  return is_notifying(prefix) || by_key.starts_with(prefix) || by_event.starts_with(prefix);
}

}  // namespace keyfan::server
