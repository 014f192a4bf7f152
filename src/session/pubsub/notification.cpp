#include "session/pubsub/notification.hpp"

#include "config/glob.hpp"
#include "engine/form.hpp"

namespace keyfan::server {
namespace {

constexpr std::string_view by_key = "__keyspace@0__:";
constexpr std::string_view by_event = "__keyevent@0__:";

bool is_notifying(std::string_view channel) {
  return channel.starts_with(by_key) || channel.starts_with(by_event);
}

}  // namespace

std::optional<Notification> Notification::in(std::string_view channel, std::string_view payload) {
  if (channel.starts_with(by_key)) return Notification{channel.substr(by_key.size()), payload};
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
