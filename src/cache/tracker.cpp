#include "cache/tracker.hpp"

#include <algorithm>

#include "cluster/command.hpp"
#include "cluster/members.hpp"
#include "config/glob.hpp"
#include "engine/form.hpp"
#include "parts/layout.hpp"

namespace keyfan::cache {
namespace {

using namespace std::chrono_literals;

constexpr io::Duration tick_gap = 200ms;
constexpr unsigned most_quiet_ticks = 3;
constexpr io::Duration starting_tick_gap = 5ms;
constexpr io::Duration longest_start = 1s;
constexpr io::Duration look_gap = 2s;

/// Whether the rule may match a name that has one of the prefixes.
bool overlaps(const config::Rule& rule, const std::vector<std::string>& prefixes) {
  return std::ranges::any_of(rule.match, [&](const std::string& glob) {
    const std::string own = config::split_glob(glob).prefix;
    return std::ranges::any_of(prefixes, [&](const std::string& prefix) {
      return own.starts_with(prefix) || prefix.starts_with(own);
    });
  });
}

}  // namespace

std::vector<std::string> prefixes_to_track(const RuleSet& rules) {
  std::vector<std::string> names;
  for (const config::Rule& rule : rules.file()) {
    if (!rule.cache || rule.cache->only_hot) continue;
    for (const std::string& glob : rule.match) names.push_back(config::split_glob(glob).prefix);
  }
  return prefixes_holding(rules, std::move(names));
}

std::vector<std::string> prefixes_holding(const RuleSet& rules, std::vector<std::string> names) {
  std::vector<std::string> all = names;
  for (const LiveRule& rule : rules.all()) {
    if (overlaps(rule, names)) std::ranges::move(RuleSet::object_prefixes(rule), std::back_inserter(all));
  }
  names = all;
  for (const LiveRule& rule : rules.all()) {
    // The cache reads no copy of a replicated key.
    if (!form_of(rule).copies && overlaps(rule, names))
      all.push_back(std::string{parts::reserved_prefix} + std::to_string(rule.number) + ":");
  }
  return shortest(std::move(all));
}

std::vector<std::string> shortest(std::vector<std::string> prefixes) {
  std::ranges::sort(prefixes);
  std::vector<std::string> kept;
  for (std::string& prefix : prefixes) {
    if (kept.empty() || !prefix.starts_with(kept.back())) kept.push_back(std::move(prefix));
  }
  return kept;
}

void Tracker::follow(std::shared_ptr<const RuleSet> rules) {
  if (!rules || rules == rules_) return;
  followed_ = nullptr;
  rules_ = std::move(rules);
  track(prefixes_to_track(*rules_));
  changes_.note_all();
  followed_ = rules_.get();
}

void Tracker::track(std::vector<std::string> prefixes) {
  if (prefixes == prefixes_) return;
  prefixes_ = std::move(prefixes);
  lines_.clear();
  distrust_all();
  keep_lines();
  if (router_) return;
  router_.emplace(loop_, settings_);
  started_ = loop_.now();
  tick();
}

bool Tracker::is_starting() const {
  return router_ && loop_.now() < started_ + longest_start &&
         (lines_.empty() || std::ranges::any_of(lines_, &TrackingLine::is_starting));
}

void Tracker::tick() {
  timers_.after(is_starting() ? starting_tick_gap : tick_gap, [this] { tick(); });
  if (!router_ || prefixes_.empty()) return;
  if (router_->topology() != map_) take_map();
  // While no read asks, a late answer costs nothing.
  const bool is_needed = is_in_use_.exchange(false) || listener_ != nullptr || !hears_all(loop_.now());
  if (is_needed || ++quiet_ticks_ == most_quiet_ticks) {
    quiet_ticks_ = 0;
    for (TrackingLine& line : lines_) line.tick();
  }
  const io::Instant now = loop_.now();
  if (!hears_all(now) && !is_starting()) router_->refresh_map();
  if (now >= next_look_ && errands_.size() == 0 && !map_.primaries().empty()) {
    next_look_ = now + look_gap;
    errands_.spawn(find_newcomers());
  }
}

void Tracker::distrust_all() {
  all_heard_until_ = io::Instant{};
  for (std::size_t place = 1; place <= map_.primaries().size(); ++place) heard_until_[place] = io::Instant{};
}

void Tracker::take_map() {
  distrust_all();
  map_ = router_->topology();  // NOLINT(bugprone-unchecked-optional-access)
  for (std::size_t slot = 0; slot < cluster::slot_count; ++slot) {
    const auto owner = map_.owner(cluster::slot_numbered(slot));
    owners_[slot] = static_cast<std::uint16_t>(owner ? *owner + 1 : 0);
  }
  on_all_changed();
  keep_lines();
  for (const TrackingLine& line : lines_) on_heard(line);
}

void Tracker::keep_lines() {
  if (prefixes_.empty()) return;
  std::vector<config::Address> nodes;
  for (const cluster::Primary& primary : map_.primaries()) nodes.push_back(primary.address);
  for (const auto& seen : newcomers_) nodes.insert(nodes.end(), seen.begin(), seen.end());
  lines_.remove_if([&](const TrackingLine& line) { return std::ranges::count(nodes, line.address()) == 0; });
  TrackingLine::Listener& self = *this;
  for (const config::Address& node : nodes) {
    if (std::ranges::find(lines_, node, &TrackingLine::address) == lines_.end())
      lines_.emplace_back(loop_, self, settings_, map_, node, prefixes_);
  }
}

io::Task<> Tracker::find_newcomers() {
  cluster::Router& router = *router_;  // NOLINT(bugprone-unchecked-optional-access)
  const config::Address source = map_.primaries()[looks_++ % map_.primaries().size()].address;
  cluster::Command question = cluster::Command::on_node(source, "CLUSTER", "NODES");
  question.impatient();
  const resp::Value nodes = co_await cluster::call(router, std::move(question));
  const std::vector<cluster::Member> members = cluster::members_in(nodes.text, source);
  std::vector<config::Address> found;
  for (const cluster::Member& member : members) {
    if (member.is_working_primary) found.push_back(cluster::address_of(member, members, source, map_));
  }
  for (const cluster::Primary& known : map_.primaries()) std::erase(found, known.address);
  newcomers_[1] = std::exchange(newcomers_[0], std::move(found));
  if (newcomers_[0] != newcomers_[1]) router.refresh_map();
  keep_lines();
  co_return {};
}

void Tracker::on_changed(std::string_view name) {
  if (listener_ != nullptr) return listener_->on_changed(name);
  if (const auto id = parts::id_in(name)) return changes_.note(parts::text_of(*id));
  if (name.starts_with(parts::reserved_prefix) || rules_->cache_rule(name) != nullptr ||
      rules_->may_be_object(name))
    changes_.note(name);
}

void Tracker::on_heard(const TrackingLine& line) {
  io::Instant earliest = io::Instant::max();
  for (std::size_t place = 1; const cluster::Primary& primary : map_.primaries()) {
    if (primary.address == line.address()) heard_until_[place] = line.heard_until();
    earliest = std::min(earliest, heard_until_[place++].load());
  }
  if (!map_.primaries().empty()) all_heard_until_ = earliest;
}

}  // namespace keyfan::cache
