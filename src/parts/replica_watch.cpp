#include "parts/replica_watch.hpp"

#include <algorithm>
#include <atomic>
#include <map>

#include "cluster/info.hpp"
#include "cluster/members.hpp"
#include "io/log.hpp"
#include "parts/offsets.hpp"
#include "parts/replicas.hpp"

namespace keyfan::parts {
namespace {

using cluster::Command;

/// For how long a list of replicas, and a failed wait, are remembered.
constexpr Millis memory{1000};

struct Watches {
  std::map<std::string, ReplicaWatch> by_address;
};

std::vector<config::Address> replicas_in(const cluster::Topology& map, const config::Address& node) {
  const auto primary = std::ranges::find(map.primaries(), node, &cluster::Primary::address);
  return primary == map.primaries().end() ? std::vector<config::Address>{} : primary->replicas;
}

template <class T>
io::Task<> keep(io::Task<T> task, io::Result<T>& result) {
  result = co_await io::attempt(std::move(task));
  co_return {};
}

}  // namespace

/// Woken with the outcome of a wait, or without one to run the next.
struct ReplicaWatch::Waiter : std::suspend_always {
  void await_suspend(std::coroutine_handle<> self) { wake = io::Sleeper{self}; }

  io::Sleeper wake;
  std::optional<Standing> outcome;
};

ReplicaWatch& ReplicaWatch::of(cluster::Sender& sender, const config::Address& node) {
  return sender.notes.get<Watches>().by_address.try_emplace(node.text(), sender, node).first->second;
}

io::Task<Standing> ReplicaWatch::wait(std::optional<cluster::Slot> taking) {
  if (taking) taking_ = taking;
  if (std::exchange(is_running_, true)) {
    Waiter self;
    waiting_.push_back(&self);
    co_await self;
    if (self.outcome) co_return *self.outcome;
  }
  const std::list<Waiter*> riders = std::exchange(waiting_, {});
  auto found = co_await io::attempt(look());
  const Standing standing = found.value.value_or(Standing{});
  troubled_until_ = standing.is_safe(replica_written_off) ? io::Instant::min() : now() + memory;

  if (found) {
    is_blind_ = standing.is_unknown;
    sight_known_until_ = now() + std::chrono::minutes{1};
  }
  is_running_ = !waiting_.empty();
  if (is_running_) {
    const Waiter* next = waiting_.front();
    waiting_.pop_front();
    next->wake();
  }
  for (Waiter* rider : riders) {
    rider->outcome = standing;
    rider->wake();
  }
  co_return standing;
}

io::Task<bool> ReplicaWatch::is_blind() {
  if (now() >= sight_known_until_) co_await wait();
  co_return is_blind_;
}

io::Task<Standing> ReplicaWatch::look() {
  const auto limit = std::chrono::ceil<Millis>(sender_.timeout() / 4);
  // A wait for as many as last time shares the question's round trip, and counts if the answer is the same.
  const std::int64_t expected = now() < kept_up_until_ ? kept_up_ : 0;
  kept_up_ = 0;
  io::Result<marker::Links> answer;
  io::Result<std::optional<std::int64_t>> early;
  std::vector<io::Task<>> steps;
  steps.push_back(keep(marker::read_links(sender_, node_, false), answer));
  if (expected > 0) steps.push_back(keep(try_wait(expected, limit), early));
  co_await io::all(std::move(steps));
  if (!answer) co_await io::fail(answer.failure);
  const marker::Links& links = *answer;
  if (links.history.empty()) co_return co_await look_blindly(links, limit);
  const bool may_have_replicas = links.has_had_replicas || !replicas_in(sender_.topology(), node_).empty();
  if (may_have_replicas && now() >= listed_until_) co_await read_members();

  Standing standing;
  std::vector<Listed> missing;
  if (may_have_replicas) missing = co_await find_missing(links);
  if (!missing.empty()) {
    if (!short_since_) short_since_ = now();
    const auto last_heard = [](const Listed& replica) {
      return replica.down_since.value_or(io::Instant::max());
    };
    const std::optional<io::Instant> down_since =
        std::ranges::max_element(missing, {}, last_heard)->down_since;
    const io::Instant since = down_since ? std::min(*down_since, *short_since_) : *short_since_;
    standing.away = std::chrono::duration_cast<Millis>(now() - since);
    // One that the cluster hears from is about to be back, however long that takes.
    if (!down_since) standing.away = std::min(*standing.away, replica_written_off - memory);
  } else {
    short_since_.reset();
  }

  const auto is_behind = [&](const marker::Links::Link& link) {
    return link.offset < owed_ && owed_ <= links.offset;
  };
  if (std::ranges::any_of(links.online, is_behind)) co_return standing;
  const std::int64_t wanted = std::ssize(links.online);
  std::optional<std::int64_t> acknowledged = 0;
  if (early && wanted == expected) {
    acknowledged = *early;
  } else if (wanted > 0) {
    acknowledged = co_await try_wait(wanted, limit);
  }
  standing.caught_up = acknowledged >= wanted;
  if (!acknowledged) {
    std::vector<config::Address> replicas = replicas_in(sender_.topology(), node_);
    standing.caught_up = co_await offsets::are_reached(sender_, node_, links, std::move(replicas), limit);
  }
  kept_up_ = standing.caught_up ? wanted : 0;
  kept_up_until_ = now() + memory;
  owed_ = standing.caught_up ? 0 : links.offset;
  co_return standing;
}

/// For a service whose INFO gives no true offsets, and whose replicas have no addresses of their own.
io::Task<Standing> ReplicaWatch::look_blindly(marker::Links links, Millis limit) {
  Standing standing{.caught_up = true};
  const std::int64_t wanted =
      links.online.empty() ? std::ssize(replicas_in(sender_.topology(), node_)) : std::ssize(links.online);
  if (wanted == 0) co_return standing;
  const std::optional<std::int64_t> acknowledged = co_await try_wait(wanted, limit);
  standing.caught_up = acknowledged >= wanted;
  standing.is_unknown = !acknowledged;
  static std::atomic_flag has_warned;
  if (!acknowledged && !has_warned.test_and_set()) {
    io::log_warning(
        "node " + node_.text() +
        " has neither WAIT nor offsets in INFO, so nothing shows that its replicas keep up, and keys "
        "stay whole and get no copies; see docs/guides/managed.md");
  }
  co_return standing;
}

/// Nothing if the node forbids WAIT.
io::Task<std::optional<std::int64_t>> ReplicaWatch::try_wait(std::int64_t wanted, Millis limit) {
  if (now() < lacks_wait_until_) co_return std::nullopt;
  const auto count = co_await io::attempt(marker::wait(sender_, node_, wanted, limit, taking_));
  if (!count && !count.failure.is_forbidden()) co_await io::fail(count.failure);
  if (!count) lacks_wait_until_ = now() + std::chrono::minutes{1};
  co_return count.value;
}

io::Task<std::vector<ReplicaWatch::Listed>> ReplicaWatch::find_missing(marker::Links links) {
  std::vector<Listed> missing = listed_;
  std::erase_if(missing, [&](const Listed& replica) {
    return std::erase_if(links.online, [&](const auto& link) { return link.address == replica.address; }) > 0;
  });
  // Any other link may be one of those under another address. Only the replica can tell.
  for (std::size_t i = missing.size(); i-- > 0 && !links.online.empty();) {
    if (missing[i].down_since) continue;
    Command question = Command::on_node(missing[i].address, "INFO", "replication");
    const resp::Value info = co_await cluster::try_call(sender_, std::move(question.impatient()));
    if (cluster::info_field(info.text, "master_link_status") != "up") continue;
    missing.erase(missing.begin() + static_cast<std::ptrdiff_t>(i));
    links.online.pop_back();
  }
  co_return missing;
}

io::Task<> ReplicaWatch::read_members() {
  std::vector<Command> questions;
  questions.push_back(Command::on_node(node_, "CLUSTER", "NODES").impatient());
  questions.push_back(Command::on_node(node_, "TIME").impatient());
  const auto replies = co_await cluster::try_all(sender_, std::move(questions));
  for (const resp::Value& reply : replies) {
    if (reply.fault().is_outage()) co_await io::fail(reply.text);
  }
  listed_until_ = now() + memory;
  listed_.clear();
  if (replies[0].is_error()) {
    // The map lacks only those that are agreed to be down.
    for (const config::Address& address : replicas_in(sender_.topology(), node_))
      listed_.push_back({address});
    co_return {};
  }
  const Millis time = std::chrono::seconds{resp::to_integer(replies[1][0].text).value_or(0)};
  const std::vector<cluster::Member> members = cluster::members_in(replies[0].text, node_);
  const auto myself = std::ranges::find(members, true, &cluster::Member::is_myself);
  for (const cluster::Member& member : members) {
    if (myself == members.end() || member.primary != myself->id) continue;
    listed_.push_back({member.address});
    if (member.is_down) listed_.back().down_since = now() - std::max(Millis{0}, time - member.heard);
  }
  co_return {};
}

}  // namespace keyfan::parts
