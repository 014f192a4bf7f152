#include "config/users.hpp"

#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <spdlog/fmt/fmt.h>
#include <spdlog/fmt/ranges.h>

#include <algorithm>
#include <array>
#include <sstream>
#include <utility>

#include "config/values.hpp"
#include "config/words.hpp"

namespace keyfan::config {
namespace {

constexpr std::size_t most_users = 1000;
constexpr std::size_t hash_size = std::size_t{2} * SHA256_DIGEST_LENGTH;

const std::vector<std::string_view> categories{
    "all",  "admin",       "bitmap",   "blocking", "connection",  "dangerous",  "fast",      "geo",
    "hash", "hyperloglog", "keyspace", "list",     "pubsub",      "read",       "scripting", "set",
    "slow", "sortedset",   "stream",   "string",   "transaction", "write",      "array",     "bloom",
    "cms",  "cuckoo",      "json",     "search",   "tdigest",     "timeseries", "topk"};

std::string hash_of(std::string_view password) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(password.data()), password.size(), digest.data());
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

bool is_hash(std::string_view word) {
  return word.size() == hash_size + 1 && word[0] == '#' &&
         word.find_first_not_of("0123456789abcdefABCDEF", 1) == std::string_view::npos;
}

bool read_commands(const Field& acl, std::string word, Selector& selector) {
  if (word == "allcommands" || word == "nocommands") word = word[0] == 'a' ? "+@all" : "-@all";
  if (word.size() < 2 || (word[0] != '+' && word[0] != '-')) return false;
  if (word[1] == '@' && std::ranges::count(categories, word.substr(2)) == 0)
    acl.fail("acl names an unknown category, " + quote(word.substr(2)) + "; " +
             suggest(word.substr(2), categories));
  if (word.ends_with("@all")) selector.commands.clear();
  if (word != "-@all") selector.commands.push_back(std::move(word));
  return true;
}

bool read_keys(const std::string& word, Selector& selector) {
  const std::size_t tilde = word.find('~');
  if (tilde == std::string::npos) return false;
  const std::string rights = lower_case(word.substr(0, tilde));
  if (!rights.empty() && rights != "%r" && rights != "%w" && rights != "%rw" && rights != "%wr") return false;
  selector.keys.push_back({word.substr(tilde + 1), rights != "%w", rights != "%r"});
  return true;
}

/// False if it is no rule on commands, keys or channels.
bool read_permission(const Field& acl, const std::string& word, Selector& selector) {
  const std::string lower = lower_case(word);
  if (lower == "allkeys") return read_keys("~*", selector);
  if (lower == "resetkeys") {
    selector.keys.clear();
  } else if (lower == "resetchannels") {
    selector.channels.clear();
  } else if (lower == "allchannels" || word.starts_with('&')) {
    selector.channels.push_back(word[0] == '&' ? word.substr(1) : "*");
  } else {
    return read_commands(acl, lower, selector) || read_keys(word, selector);
  }
  return true;
}

/// False if it is no rule on the user itself.
bool read_standing(const std::string& word, User& user) {
  const std::string lower = lower_case(word);
  if (lower == "on" || lower == "off") {
    user.is_on = lower == "on";
  } else if (lower == "nopass" || lower == "resetpass") {
    user.hashes.clear();
    user.needs_password = lower != "nopass";
  } else if (word.starts_with('>') || is_hash(word)) {
    user.hashes.push_back(word[0] == '>' ? hash_of(word.substr(1)) : lower.substr(1));
    user.needs_password = true;
  } else {
    return lower == "sanitize-payload" || lower == "skip-sanitize-payload";
  }
  return true;
}

void read_acl(const Field& acl, User& user) {
  std::string text;
  for (const Field& item : acl.items()) text += item.text() + ' ';
  std::istringstream words{text};
  bool is_within = false;
  std::size_t number = 0;
  for (std::string word; words >> word;) {
    ++number;
    if (!is_within && word.starts_with('(')) {
      user.selectors.emplace_back();
      word.erase(0, 1);
      is_within = true;
    }
    const bool closes = is_within && word.ends_with(')');
    if (closes) word.pop_back();
    Selector& selector = is_within ? user.selectors.back() : user.selectors.front();
    if (!word.empty() && (is_within || !read_standing(word, user)) && !read_permission(acl, word, selector)) {
      // It could be a piece of a password.
      const bool is_secret = text.find('>') != std::string::npos || word[0] == '<' || word[0] == '#';
      acl.fail(
          "word " + std::to_string(number) + " of acl" + (is_secret ? "" : ", " + quote(word) + ",") +
          " is no ACL rule that keyfan takes; write rules such as ~cart:* %R~log:* &news +@all -@dangerous");
    }
    is_within &= !closes;
  }
  if (is_within) acl.fail("acl opens a selector with ( and does not close it");
}

User default_user() { return {.name = "default", .selectors = {{{"+@all"}, {{"*"}}, {"*"}}}}; }

User read_user(const Field& item, const Settings& settings) {
  const std::vector<Field> entries = item.entries({"name", "password", "acl", "databases"});
  const Field* name = find_entry(entries, "name");
  if (name == nullptr) item.fail("this user has no name");
  User user{.name = name->text(), .selectors = std::vector<Selector>(1)};
  if (std::ranges::any_of(user.name, [](unsigned char c) { return c <= ' '; }))
    name->reject("has a space; a user's name is one word");
  const bool is_default = user.name == "default";

  if (const Field* password = find_entry(entries, "password")) {
    if (is_default) password->fail("the user default takes its password from the top-level `password`");
    const std::string text = read_password(*password);
    user.hashes.push_back(is_hash(text) ? lower_case(text.substr(1)) : hash_of(text));
  }
  if (const Field* acl = find_entry(entries, "acl")) {
    read_acl(*acl, user);
  } else if (is_default) {
    user.selectors = default_user().selectors;
  } else {
    item.fail("user " + quote(user.name) +
              " has no acl, and could do nothing; `acl: \"~* &* +@all\"` allows all");
  }
  if (const Field* databases = find_entry(entries, "databases")) {
    for (const Field& number : databases->items())
      user.databases.push_back(read_count(number, 0, settings.databases - 1));
    if (user.databases.empty()) databases->fail("databases lists none; for all of them, remove this line");
  }
  if (!is_default && user.is_on && user.needs_password && user.hashes.empty())
    item.fail("user " + quote(user.name) + " has no password; give it one, or put `nopass` in its acl");
  return user;
}

}  // namespace

void read_users(const Field* list, Settings& settings) {
  std::vector<User>& users = settings.users;
  users.assign(1, default_user());
  bool lists_default = false;
  for (const Field& item : list != nullptr ? list->items() : std::vector<Field>{}) {
    User user = read_user(item, settings);
    const bool is_first_default = user.name == "default" && !std::exchange(lists_default, true);
    if (!is_first_default && std::ranges::count(users, user.name, &User::name) > 0)
      item.fail("there is a user " + quote(user.name) + " already; rename one of them");
    if (users.size() > most_users) item.fail("there are over 1000 users");
    (is_first_default ? users[0] : users.emplace_back()) = std::move(user);
  }

  User& first = users[0];
  if (!settings.password.empty()) {
    first.hashes.push_back(hash_of(settings.password));
    first.needs_password = true;
  }
  if (!first.hashes.empty() || !first.needs_password) return;
  // Other users' limits would mean nothing beside an open door.
  const bool is_open = users.size() == 1 || settings.allow_anonymous;
  first.needs_password = !is_open;
  first.is_on &= is_open;
}

bool has_password(const User& user, std::string_view given) {
  const std::string hash = hash_of(given);
  bool is_known = !user.needs_password;
  for (const std::string& own : user.hashes)
    is_known |= CRYPTO_memcmp(own.data(), hash.data(), hash_size) == 0;
  return user.is_on && is_known;
}

std::string describe_commands(const Selector& selector) {
  std::vector<std::string> rules = selector.commands;
  if (rules.empty() || rules[0] != "+@all") rules.insert(rules.begin(), "-@all");
  return fmt::to_string(fmt::join(rules, " "));
}

std::string describe_keys(const Selector& selector) {
  std::vector<std::string> rules;
  rules.reserve(selector.keys.size());
  for (const Selector::Keys& keys : selector.keys)
    rules.push_back((!keys.may_write ? "%R~" : !keys.may_read ? "%W~" : "~") + keys.glob);
  return fmt::to_string(fmt::join(rules, " "));
}

std::string describe_channels(const Selector& selector) {
  return selector.channels.empty() ? "" : fmt::format("&{}", fmt::join(selector.channels, " &"));
}

std::string describe(const User& user) {
  std::string text =
      "user " + user.name + (user.is_on ? " on" : " off") + (user.needs_password ? "" : " nopass");
  for (const std::string& hash : user.hashes) text += " #" + hash;
  for (const Selector& selector : user.selectors) {
    const std::string own = describe_keys(selector) + (selector.keys.empty() ? "" : " ") +
                            (selector.channels.empty() ? "resetchannels" : describe_channels(selector)) +
                            " " + describe_commands(selector);
    text += &selector == user.selectors.data() ? " " + own : " (" + own + ")";
  }
  return user.databases.empty() ? text : fmt::format("{} db={}", text, fmt::join(user.databases, ","));
}

}  // namespace keyfan::config
