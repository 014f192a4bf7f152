#include "session/tracking/broadcasts.hpp"

#include <algorithm>

#include "cache/tracker.hpp"
#include "engine/form.hpp"
#include "parts/index.hpp"
#include "rules/database.hpp"
#include "session/session.hpp"
#include "session/worker.hpp"

namespace keyfan::server::tracking {
namespace {

using namespace std::chrono_literals;

constexpr io::Duration longest_wait = 1s;
constexpr io::Duration poll_gap = 2ms;
/// A node compares each write with every prefix, and each new prefix too.
constexpr std::size_t most_prefixes = 64;
constexpr std::size_t most_owners = 100'000;

std::string prefix_of(std::uint32_t rule) {
  return std::string{parts::reserved_prefix} + std::to_string(rule) + ":";
}

bool has_one(std::string_view name, const std::vector<std::string>& prefixes) {
  return std::ranges::any_of(prefixes,
                             [name](const std::string& prefix) { return name.starts_with(prefix); });
}

}  // namespace

Broadcasts::Broadcasts(Worker& worker, const Clients& clients, std::function<void(parts::Id)> part_changed)
    : worker_(worker), clients_(clients), part_changed_(std::move(part_changed)) {}

Broadcasts::~Broadcasts() = default;

bool Broadcasts::is_heard() const { return tracker_ && tracker_->hears_all(worker_.loop().recent()); }

std::vector<std::string> Broadcasts::wanted_prefixes() const {
  std::vector<std::string> own;
  for (const auto& [id, client] : clients_)
    own.insert(own.end(), client->options.prefixes.begin(), client->options.prefixes.end());
  own = cache::shortest(std::move(own));
  std::vector<std::string> all = cache::prefixes_holding(*rules_, own);
  all.insert(all.end(), of_parts_.begin(), of_parts_.end());
  // As in Redis, a prefix holds in every database.
  if (own.size() * worker_.databases() > most_prefixes) all.emplace_back(Database::start);
  for (unsigned database = 1; database < worker_.databases(); ++database) {
    for (const std::string& prefix : own) all.push_back(stored_name(database, prefix));
  }
  all = cache::shortest(std::move(all));
  return all.size() > most_prefixes ? std::vector<std::string>(1) : all;
}

void Broadcasts::choose_prefixes() {
  rules_ = worker_.engine().rules();
  std::vector<std::string> wanted = wanted_prefixes();
  const auto is_covered = [this](const std::string& prefix) { return has_one(prefix, prefixes_); };
  if (clients_.empty() ? prefixes_.empty() : std::ranges::all_of(wanted, is_covered)) return;
  prefixes_ = std::move(wanted);
  cache::KeyWatch::Listener* self = this;
  if (!tracker_)
    tracker_ = std::make_unique<cache::Tracker>(worker_.loop(), worker_.shared().settings.cluster, self);
  tracker_->track(prefixes_);
}

io::Task<bool> Broadcasts::hear_parts_of(std::uint32_t rule) {
  if (of_parts_.insert(prefix_of(rule)).second) return hear_clients();
  return io::ready(true);
}

io::Task<bool> Broadcasts::hear_clients() {
  choose_prefixes();
  for (const io::Instant end = worker_.loop().now() + longest_wait;
       !is_heard() && worker_.loop().now() < end;)
    co_await io::sleep(worker_.loop(), poll_gap);
  was_heard_ |= is_heard();
  co_return is_heard();
}

void Broadcasts::tick() {
  if (clients_.empty()) {
    of_parts_.clear();
    owners_.clear();
  }
  if (clients_.empty() || rules_ != worker_.engine().rules()) choose_prefixes();
  if (std::exchange(was_heard_, is_heard()) && !was_heard_) on_all_changed();
}

void Broadcasts::on_all_changed() {
  for (const auto& [id, client] : clients_) {
    if (client->needs_broadcasts) client->flush();
  }
}

void Broadcasts::on_changed(std::string_view name) {
  const bool is_own = !name.starts_with(parts::reserved_prefix);
  if (is_own || Database::shown(name).size() < name.size()) announce(name);
  if (const auto id = parts::id_in(name)) {
    part_changed_(*id);
    const bool is_wanted =
        std::ranges::any_of(clients_, [](const auto& item) { return item.second->options.broadcasts; });
    if (!is_wanted) return;
    const auto [owner, is_new] = owners_.try_emplace(*id);
    const std::optional<std::string>& key = owner->second;
    if (key) announce(*key);
    if (is_new) worker_.spawn(announce_owner(*id));
    return;
  }
  const bool is_bucket = !is_own && std::ranges::any_of(rules_->all(), [name](const LiveRule& rule) {
    return form_of(rule).packs && name.starts_with(prefix_of(rule.number));
  });
  if (is_bucket || (is_own && rules_->may_be_object(name))) announce_hidden(name);
}

void Broadcasts::announce(std::string_view name) {
  const Database* database = Database::of(name);
  const std::string_view key = Database::shown(name);
  for (const auto& [id, client] : clients_) {
    const users::User& user = *client->session.client.user;
    if (has_one(key, client->options.prefixes) &&
        user.may_read(key, database != nullptr ? database->number : 0))
      client->invalidate(key);
  }
}

void Broadcasts::announce_hidden(std::string_view name) {
  for (const auto& [id, client] : clients_) {
    const Options& options = client->options;
    if (options.broadcasts && has_one(name, cache::prefixes_holding(*rules_, options.prefixes)))
      client->flush();
  }
}

io::Task<> Broadcasts::announce_owner(parts::Id id) {
  auto found = co_await io::attempt(parts::index::find(worker_.router(), id));
  if (owners_.size() > most_owners) owners_.clear();
  owners_.erase(id);
  // With no entry, the parts are being removed, and no key has named them for a while.
  const std::optional<parts::index::Entry> entry = found.value.value_or(std::nullopt);
  if (!found) on_all_changed();
  if (!entry) co_return {};
  owners_[id] = entry->key;
  announce(entry->key);
  if (rules_->may_be_object(entry->key)) announce_hidden(entry->key);
  co_return {};
}

}  // namespace keyfan::server::tracking
