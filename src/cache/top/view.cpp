#include "cache/top/view.hpp"

#include <algorithm>
#include <utility>

#include "engine/scores.hpp"
#include "resp/framer.hpp"

namespace keyfan::cache::top {
namespace {

/// For a view, and again for the writes that end during its rebuild.
constexpr std::size_t most_bytes = std::size_t{1} << 20;
/// Beyond this, a rebuild is the cheaper way to settle them.
constexpr std::size_t most_doubts = 256;
/// What a member costs beside its name.
constexpr std::size_t overhead = 128;
/// How long a key that could not be viewed is left alone.
constexpr std::chrono::milliseconds longest_pause{1000};

std::size_t cost(std::string_view member) { return member.size() + overhead; }

Change found(std::string_view member, std::string_view score_frame) {
  if (resp::is_null(score_frame)) return {.member = std::string{member}};
  const std::string_view text = resp::payload(score_frame);
  return {std::string{member}, scores::to_score(text), std::string{text}};
}

}  // namespace

/// The spare members step in when leaders drop out.
std::size_t View::capacity() const { return settings_.size + std::max<std::size_t>(settings_.size, 32); }

std::size_t View::bytes() const { return member_bytes_ + (edge_ ? edge_->member.size() : 0); }

bool View::is_nearer(const Place& a, const Place& b) const {
  if (a.distance != b.distance) return a.distance < b.distance;
  return end_ == End::low ? a.member < b.member : a.member > b.member;
}

std::vector<View::Entry>::iterator View::find(std::string_view member) {
  const std::size_t hash = std::hash<std::string_view>{}(member);
  return std::ranges::find_if(
      entries_, [&](const Entry& entry) { return entry.hash == hash && entry.member == member; });
}

View::Verdict View::read(const Query& query, io::Instant arrived, resp::Protocol protocol,
                         resp::Frame& reply) const {
  if (arrived > until_) return Verdict::needs_rebuild;
  if (!usable_) return Verdict::too_deep;
  if (std::ranges::any_of(doubts_, [&](const auto& doubt) { return doubt.second.first < arrived; }))
    return Verdict::needs_repair;

  const std::span top = std::span{entries_}.first(std::min<std::size_t>(entries_.size(), settings_.size));
  const auto count_before = [&top](double distance, bool or_at) {
    const auto is_before = [&](const Entry& e) {
      return or_at ? e.distance <= distance : e.distance < distance;
    };
    return static_cast<std::size_t>(std::ranges::partition_point(top, is_before) - top.begin());
  };
  const std::size_t first = count_before(query.nearest.distance, query.nearest.open) + query.offset;
  const std::size_t within = count_before(query.farthest.distance, !query.farthest.open);
  const bool may_go_on = within == top.size() && (edge_ || entries_.size() > top.size());
  if (first + query.count > within && may_go_on)
    return top.size() < settings_.size ? Verdict::needs_rebuild : Verdict::too_deep;

  const std::size_t count = first < within ? std::min(query.count, within - first) : 0;
  scores::MemberWriter writer{protocol, count, query.with_scores};
  for (std::size_t i = 0; i < count; ++i) {
    const Entry& entry = top[first + (query.towards_end ? count - 1 - i : i)];
    writer.add(entry.member, entry.text);
  }
  reply = writer.take();
  return Verdict::answered;
}

void View::change(const Change& change, bool is_latest, io::Instant sent, io::Instant now) {
  if (look_ && look_->members.empty() && now <= look_->until) {
    look_->missed_bytes += cost(change.member);
    if (look_->missed_bytes > most_bytes) {
      look_->until = now;
    } else {
      look_->missed.emplace_back(change, now);
    }
  }
  if (now > until_ || !usable_) return;

  const auto entry = find(change.member);
  const bool is_held = entry != entries_.end();
  const io::Instant seen = is_held ? entry->seen : looked_;
  const auto doubted = doubts_.find(change.member);
  if (change.certain && is_latest && sent > seen) {
    if (doubted != doubts_.end()) {
      member_bytes_ -= cost(change.member);
      doubts_.erase(doubted);
    }
    put(change, seen);
  } else {
    // Which of two states is the later does not matter if the view looks the same in both.
    const bool looks_same = is_held
                                ? change.certain && change.text == entry->text
                                : !change.score || !is_inside({distance(end_, *change.score), change.member});
    if (!looks_same || doubted != doubts_.end()) doubt(change.member, now);
  }
  if (doubts_.size() > most_doubts || bytes() > most_bytes) clear();
}

void View::doubt(const std::string& member, io::Instant now) {
  const auto [doubt, is_new] = doubts_.try_emplace(member, Doubt{now, now});
  doubt->second.last = now;
  if (is_new) member_bytes_ += cost(member);
}

void View::put(const Change& change, io::Instant seen) {
  if (const auto old = find(change.member); old != entries_.end()) {
    member_bytes_ -= cost(change.member);
    entries_.erase(old);
  }
  if (!change.score) return;
  Place place{distance(end_, *change.score), change.member};
  if (!is_inside(place)) return;
  const auto at = std::ranges::partition_point(entries_, [&](const Entry& e) { return is_nearer(e, place); });
  entries_.insert(at, {std::move(place), change.text, std::hash<std::string_view>{}(change.member), seen});
  member_bytes_ += cost(change.member);
  if (entries_.size() <= capacity()) return;
  member_bytes_ -= cost(entries_.back().member);
  entries_.pop_back();
  edge_ = Place{entries_.back().distance, entries_.back().member};
}

void View::expire(io::Instant at) {
  until_ = std::min(until_, at);
  if (look_) look_->until = std::min(look_->until, at);
}

void View::clear() {
  entries_ = std::vector<Entry>{};
  edge_.reset();
  doubts_.clear();
  member_bytes_ = 0;
  until_ = io::Instant::min();
  usable_ = true;
}

void View::give_up(io::Instant until) {
  clear();
  usable_ = false;
  until_ = until;
}

View::Look View::begin_look(Verdict need, io::Instant now) {
  look_ = Underway{.began = now};
  // The one member more shows whether the set goes on.
  if (need == Verdict::needs_rebuild) return {.count = capacity() + 1};
  for (const auto& [member, doubt] : doubts_) look_->members.push_back(member);
  return {.members = look_->members};
}

void View::end_look(std::string_view reply, std::string_view ttl, io::Instant now) {
  const Underway look = std::exchange(look_, std::nullopt).value_or(Underway{});
  looked_ = now;
  if (resp::is_error(reply) || resp::is_error(ttl) || reply.size() > most_bytes / 2)
    return give_up(std::min(look.until, now + std::min(settings_.refresh, longest_pause)));
  look.members.empty() ? rebuild(look, reply, ttl, now) : repair(look, reply, now);
}

void View::rebuild(const Underway& look, std::string_view reply, std::string_view ttl, io::Instant now) {
  clear();
  const std::vector<std::string_view> frames = resp::elements(reply);
  for (std::size_t at = 0; at + 1 < frames.size(); at += 2)
    put(found(resp::payload(frames[at]), frames[at + 1]), now);

  std::chrono::milliseconds life = settings_.refresh;
  const std::chrono::milliseconds left{resp::to_integer(resp::payload(ttl)).value_or(0)};
  if (left.count() >= 0) life = std::min(life, left);
  // The key came or went between the two commands, so its TTL is unknown.
  if (left.count() == -2 && !entries_.empty()) life = {};
  until_ = std::min(look.until, look.began + life);
  for (const auto& [missed, at] : look.missed) change(missed, false, at, at);
}

void View::repair(const Underway& look, std::string_view reply, io::Instant now) {
  const std::vector<std::string_view> scores = resp::elements(reply);
  for (std::size_t i = 0; i < std::min(scores.size(), look.members.size()); ++i) {
    const auto doubt = doubts_.find(look.members[i]);
    // A write has settled it meanwhile, and may be later than this look.
    if (doubt == doubts_.end() || doubt->second.first > look.began) continue;
    put(found(look.members[i], scores[i]), now);
    if (doubt->second.last >= look.began) {
      doubt->second.first = look.began;
    } else {
      member_bytes_ -= cost(look.members[i]);
      doubts_.erase(doubt);
    }
  }
}

}  // namespace keyfan::cache::top
