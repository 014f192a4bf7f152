#include "session/tracking/hub.hpp"

#include "forms/fields/field_form.hpp"
#include "rules/database.hpp"
#include "session/session.hpp"
#include "session/worker.hpp"

namespace keyfan::server::tracking {
namespace {

constexpr io::Duration tick_gap = std::chrono::milliseconds{100};
/// For all threads; Redis's `tracking-table-max-keys`.
constexpr std::size_t most_keys = 1'000'000;

/// No client's key has such a name.
std::string name_of(parts::Id id) { return std::string{parts::reserved_prefix} + parts::text_of(id); }

}  // namespace

Hub& Hub::of(Worker& worker) {
  if (!worker.tracking_hub) worker.tracking_hub = std::make_shared<Hub>(worker);
  return *worker.tracking_hub;
}

Hub::Hub(Worker& worker)
    : worker_(worker),
      watch_(worker.loop(), worker.router(), worker.shared().settings.cluster, this),
      broadcasts_(worker, clients_, [this](parts::Id id) { on_changed(name_of(id)); }),
      timers_(worker.loop()) {}

void Hub::add(Tracking& client) {
  clients_[client.session.id()] = &client;
  if (!is_ticking_) tick();
}

void Hub::remove(Tracking& client) {
  clients_.erase(client.session.id());
  // A sweep costs no more than the reads that have called for it.
  departed_reads_ += client.keys_read;
  if (departed_reads_ <= readers_.size()) return;
  departed_reads_ = 0;
  for (auto& [key, ids] : readers_)
    std::erase_if(ids, [this](std::int64_t id) { return !clients_.contains(id); });
}

void Hub::tick() {
  // Under other rules a key may lie elsewhere.
  const auto earlier = std::exchange(rules_, worker_.engine().rules());
  if ((is_ticking_ && earlier != rules_) || clients_.empty()) on_all_changed();
  broadcasts_.tick();
  for (const auto& [id, client] : clients_) client->catch_up();
  is_ticking_ = !clients_.empty();
  if (!is_ticking_) return watch_.close();
  timers_.after(tick_gap, [this] { tick(); });
}

std::vector<std::string> Hub::names_holding(const std::string& key) const {
  std::vector<std::string> names{key};
  const RuleSet& rules = *worker_.engine().rules();
  if (const LiveRule* rule = rules.find(key); traits_of(rule).is_hosted) {
    names.emplace_back(form_of(*rule).host(*rule, key));
  } else if (auto place = bucket_place(rules, key)) {
    names.push_back(std::move(place->hash));
  }
  return names;
}

bool Hub::prepare(const std::string& key, bool may_ask, const Tracking* waiter) {
  bool must_wait = false;
  for (const std::string& name : names_holding(key)) {
    if (may_ask && witnesses_.try_emplace(name).second) worker_.spawn(watch(name));
    const auto found = witnesses_.find(name);
    if (found == witnesses_.end() || found->second.stage == Witness::Stage::watched) continue;
    must_wait = true;
    if (waiter != nullptr) found->second.waiters.insert(waiter->session.id());
  }
  return must_wait;
}

io::Task<> Hub::watch(std::string name) {
  // Until it is watched, only this task removes it.
  Witness& witness = witnesses_.at(name);
  const auto proof = co_await watch_.watch(name);
  witness.stage = Witness::Stage::opening;
  bool is_watched = proof.has_value();
  if (is_watched) is_watched = co_await watch_parts(name);

  const std::set<std::int64_t> waiters = std::exchange(witness.waiters, {});
  if (is_watched && witness.stage != Witness::Stage::spoilt) {
    witness.stage = Witness::Stage::watched;
  } else {
    witnesses_.erase(name);
  }
  for (const std::int64_t id : waiters) {
    if (const auto found = clients_.find(id); found != clients_.end()) found->second->session.advance();
  }
  const std::size_t most = most_keys / worker_.shared().settings.threads;
  if (std::max(witnesses_.size(), readers_.size()) > most) on_all_changed();
  co_return {};
}

io::Task<bool> Hub::watch_parts(std::string name) {
  Engine& engine = worker_.engine();
  if (!traits_of(engine.rules()->find(name)).splits) co_return true;
  auto seen = co_await io::attempt(engine.store().open(name));
  if (!seen) co_return false;
  const parts::Seen sighting = *seen;
  if (!sighting->descriptor) co_return true;
  witnesses_.at(name).parts = sighting->descriptor->layout.id;
  co_return co_await broadcasts_.hear_parts_of(sighting->descriptor->layout.rule);
}

bool Hub::add_reader(const std::string& key, Tracking& client) {
  for (const std::string& name : names_holding(key)) {
    const auto found = witnesses_.find(name);
    if (found == witnesses_.end() || found->second.stage != Witness::Stage::watched) return false;
    found->second.keys.insert(key);
    const std::optional<parts::Id> id = found->second.parts;
    if (!id) continue;
    if (!broadcasts_.is_heard()) return false;
    client.needs_broadcasts = true;
    Witness& of_parts = witnesses_[name_of(*id)];
    of_parts.stage = Witness::Stage::watched;
    of_parts.keys.insert(key);
  }
  readers_[key].insert(client.session.id());
  return true;
}

bool Hub::remove_reader(const std::string& key, const Tracking& client) {
  const auto found = readers_.find(key);
  return found != readers_.end() && found->second.erase(client.session.id()) > 0;
}

void Hub::on_changed(std::string_view name) {
  const auto found = witnesses_.find(std::string{name});
  if (found == witnesses_.end()) return;
  Witness::Stage& stage = found->second.stage;
  if (stage == Witness::Stage::opening) stage = Witness::Stage::spoilt;
  if (stage != Witness::Stage::watched) return;
  const std::set<std::string> keys = std::move(found->second.keys);
  witnesses_.erase(found);
  for (const std::string& key : keys) {
    const auto readers = readers_.extract(key);
    if (readers.empty()) continue;
    for (const std::int64_t id : readers.mapped()) {
      if (const auto client = clients_.find(id); client != clients_.end())
        client->second->invalidate(Database::shown(key));
    }
  }
}

void Hub::on_all_changed() {
  readers_.clear();
  std::erase_if(witnesses_, [](const auto& item) { return item.second.stage == Witness::Stage::watched; });
  for (auto& [name, witness] : witnesses_) {
    if (witness.stage == Witness::Stage::opening) witness.stage = Witness::Stage::spoilt;
  }
  for (const auto& [id, client] : clients_) {
    if (client->has_keys) client->flush();
  }
}

}  // namespace keyfan::server::tracking
