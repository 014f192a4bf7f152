#include "session/users/user.hpp"

#include <spdlog/fmt/fmt.h>
#include <spdlog/fmt/ranges.h>

#include "config/glob.hpp"
#include "config/words.hpp"
#include "engine/dialect.hpp"
#include "io/lua_json.hpp"
#include "session/databases/translation.hpp"

namespace keyfan::server::users {
namespace {

using config::Selector;
using Reason = Denial::Reason;

constexpr std::string_view on_all_databases = "debug flushall swapdb";

bool allows(const Selector& selector, const cluster::CommandInfo& command) {
  const std::string_view container = std::string_view{command.name}.substr(0, command.name.find('|'));
  bool is_allowed = false;
  for (const std::string_view rule : selector.commands) {
    const std::string_view name = rule.substr(1);
    if (name == "@all" || name == command.name || name == container || (name[0] == '@' && command.has(name)))
      is_allowed = rule[0] == '+';
  }
  return is_allowed;
}

cluster::CommandInfo administering(std::string_view name) {
  cluster::CommandInfo info{.name = std::string{name}, .traits = {"@slow"}};
  if (name != "keyfan|help") info.traits.insert(info.traits.end(), {"@admin", "@dangerous"});
  return info;
}

bool matches(std::string_view glob, std::string_view text) {
  return glob == "*" || config::glob_match(glob, text);
}

bool may_touch(const Selector& selector, std::string_view key, cluster::Rights needs) {
  return std::ranges::any_of(selector.keys, [&](const Selector::Keys& keys) {
    return (keys.may_read || !needs.read) && (keys.may_write || !needs.write) && matches(keys.glob, key);
  });
}

bool has_all_keys(const Selector& selector, bool writes) {
  return std::ranges::any_of(selector.keys, [writes](const Selector::Keys& keys) {
    return keys.glob == "*" && keys.may_read && (keys.may_write || !writes);
  });
}

/// As in Redis, a pattern must be listed word for word.
bool has_channel(const Selector& selector, std::string_view name, bool is_pattern) {
  return std::ranges::any_of(selector.channels, [&](std::string_view glob) {
    return is_pattern ? glob == "*" || glob == name : matches(glob, name);
  });
}

/// COMMAND gives the most that these two may need.
cluster::Rights needs_of(const Call& call, const cluster::KeyPosition& key) {
  const auto has = [&call](std::size_t first, std::string_view option) {
    return std::ranges::any_of(call.words.subspan(first),
                               [option](std::string_view word) { return is_option(word, option); });
  };
  if (call.spec->name == "set")
    return {.read = has(3, "get") || has(3, "ifeq") || has(3, "ifne") || has(3, "ifdeq") || has(3, "ifdne")};
  if (call.spec->name == "bitfield") return {.write = has(2, "set") || has(2, "incrby")};
  return key.needs;
}

std::optional<Denial> channel_denial(const Selector& selector, const Call& call) {
  const std::string& name = call.spec->name;
  if (!is_among(name, "psubscribe publish spublish ssubscribe subscribe")) return std::nullopt;
  for (const std::string_view channel :
       call.words.subspan(1, name.ends_with("publish") ? 1 : std::dynamic_extent)) {
    if (!has_channel(selector, channel, name == "psubscribe"))
      return Denial{Reason::channel, std::string{channel}};
  }
  return std::nullopt;
}

std::optional<Denial> key_denial(const Selector& selector, const Call& call) {
  if (call.spec->is(Trait::pubsub)) return channel_denial(selector, call);
  for (const cluster::KeyPosition& key : call.keys) {
    if (!may_touch(selector, call.words[key.word], needs_of(call, key)))
      return Denial{Reason::key, std::string{call.words[key.word]}};
  }
  if (!call.spec->is(Trait::names_patterns) || has_all_keys(selector, false)) return std::nullopt;
  for (std::size_t at = 3; at < call.words.size(); ++at) {
    const bool is_pattern = is_option(call.words[at - 1], "by") || is_option(call.words[at - 1], "get");
    if (is_pattern && call.words[at].find('*') != std::string_view::npos)
      return Denial{Reason::key, std::string{call.words[at]}};
  }
  return std::nullopt;
}

/// It lists the commands that are allowed, or those that are not, whichever is shorter.
std::string permits_of(const Selector& selector, const Commands& commands, bool has_all_databases) {
  std::array<std::string, 2> names{" ", " "};
  for (const CommandSpec& spec : commands.all()) {
    // A node would tell the names in any database.
    const bool is_allowed = allows(selector, spec) && !spec.name.starts_with("cluster|") &&
                            (has_all_databases || !is_among(spec.name, on_all_databases));
    if (!spec.has_subcommands) names[is_allowed ? 1 : 0] += spec.name + ' ';
  }
  const bool lists_allowed = names[1].size() < names[0].size();
  std::vector<std::string> keys;
  keys.reserve(selector.keys.size());
  for (const Selector::Keys& own : selector.keys)
    keys.push_back(fmt::format("[{},{},{}]", io::lua_json(own.glob), own.may_read, own.may_write));
  std::vector<std::string> channels;
  std::ranges::transform(selector.channels, std::back_inserter(channels), io::lua_json);
  return fmt::format(
      R"({{"allows":{},"names":{},"has_all_keys":{},"reads_all_keys":{},"keys":[{}],"channels":[{}]}})",
      lists_allowed, io::lua_json(names[lists_allowed ? 1 : 0]), has_all_keys(selector, true),
      has_all_keys(selector, false), fmt::join(keys, ","), fmt::join(channels, ","));
}

bool allows_all(const Selector& selector) {
  return selector.commands == std::vector<std::string>{"+@all"} && has_all_keys(selector, true) &&
         has_channel(selector, "*", true);
}

}  // namespace

User::User(config::User its_settings, const Commands* commands)
    : settings(std::move(its_settings)),
      is_limited_(!settings.databases.empty() || std::ranges::none_of(settings.selectors, allows_all)) {
  if (!is_limited_ || commands == nullptr) return;
  std::vector<std::string> permits;
  for (const Selector& selector : settings.selectors) {
    std::vector<bool>& allowed = allowed_.emplace_back();
    for (const CommandSpec& spec : commands->all())
      allowed.push_back(spec.has("no_auth") || allows(selector, spec));
    permits.push_back(permits_of(selector, *commands, settings.databases.empty()));
  }
  permits_ =
      fmt::format(R"({{"name":{},"selectors":[{}]}})", io::lua_json(settings.name), fmt::join(permits, ","));
}

std::optional<Denial> User::denial(const Call& call, unsigned database, unsigned databases) const {
  if (call.spec->name == "keyfan") {
    const std::string name = "keyfan|" + config::lower_case(call.words[1].substr(0, 128));
    return may_administer(name) ? std::nullopt : std::optional{Denial{Reason::command, name}};
  }
  std::optional<Denial> furthest;
  for (std::size_t i = 0; i < allowed_.size(); ++i) {
    if (!allowed_[i][call.spec->index]) continue;
    furthest = key_denial(settings.selectors[i], call);
    if (!furthest) return database_denial(call, database, databases);
  }
  return furthest.value_or(Denial{Reason::command, call.spec->name});
}

std::optional<Denial> User::database_denial(const Call& call, unsigned database, unsigned databases) const {
  if (settings.databases.empty()) return std::nullopt;
  const CommandSpec& spec = *call.spec;
  if (is_among(spec.name, on_all_databases)) return Denial{Reason::command, spec.name};
  const bool uses_own =
      !spec.is(Trait::pubsub) && (!call.keys.empty() || spec.is(Trait::script) || spec.has("@keyspace"));
  std::optional<unsigned> other;
  if (spec.name == "select") other = resp::to_number<unsigned>(call.words[1]);
  if (spec.is(Trait::names_database)) other = databases::destination_of(call, databases);
  if (uses_own && spec.name != "select" && !may_use(database)) other = database;
  return other && !may_use(*other) ? std::optional{Denial{Reason::database, std::to_string(*other)}}
                                   : std::nullopt;
}

bool User::may_use(unsigned database) const {
  return settings.databases.empty() || std::ranges::count(settings.databases, database) > 0;
}

bool User::may_read(std::string_view key, unsigned database) const {
  return may_use(database) && std::ranges::any_of(settings.selectors, [key](const Selector& selector) {
           return may_touch(selector, key, {.read = true, .write = false});
         });
}

bool User::may_hear(std::string_view name, bool is_pattern) const {
  return std::ranges::any_of(
      settings.selectors, [&](const Selector& selector) { return has_channel(selector, name, is_pattern); });
}

bool User::may_administer(std::string_view name) const {
  return std::ranges::any_of(settings.selectors, [info = administering(name)](const Selector& selector) {
    return allows(selector, info);
  });
}

std::vector<std::string> unknown_commands(const std::vector<config::User>& users, const Commands& commands) {
  std::vector<std::string> unknown;
  for (const config::User& user : users) {
    for (const Selector& selector : user.selectors) {
      for (const std::string& rule : selector.commands) {
        const std::string name = rule.substr(1);
        if (name[0] != '@' && !name.starts_with("keyfan|") && commands.named(name) == nullptr)
          unknown.push_back(name);
      }
    }
  }
  return unknown;
}

}  // namespace keyfan::server::users
