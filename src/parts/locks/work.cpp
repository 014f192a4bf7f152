// How Locks takes its locks and runs its work.

#include <algorithm>

#include "parts/locks/locks.hpp"
#include "resp/framer.hpp"

namespace keyfan::parts {
namespace {

using cluster::Command;

const cluster::Script lock_part_script{
    "",
#include "parts/locks/lock_part.lua.inc"
};
const cluster::Script lock_keys_script{
    "allow-oom",
#include "parts/locks/lock_keys.lua.inc"
};
const cluster::Script spare_copies_script{
    "allow-oom",
#include "parts/locks/spare_copies.lua.inc"
};
const cluster::Script keep_open_script{
    "allow-oom",
#include "parts/locks/keep_open.lua.inc"
};

/// A request is sent once it has this much, so that none stalls its node.
constexpr std::size_t words_at_once = 2000;
constexpr std::size_t bytes_at_once = std::size_t{512} << 10;
/// Between two chances to renew the ticket.
constexpr std::size_t lanes_at_once = 512;

struct Load {
  void add(resp::Words more) {
    words += more.size();
    for (const std::string_view word : more) bytes += word.size();
  }
  [[nodiscard]] bool is_full() const { return words >= words_at_once || bytes >= bytes_at_once; }

  std::size_t words = 0;
  std::size_t bytes = 0;
};

io::Failure outdated() { return {io::Fault::Kind::outdated, std::string{io::outdated}}; }

/// Before the commit, a step of unknown outcome has changed nothing that a client can see.
io::Failure failure_in(std::string_view reply) {
  const io::Failure failure{std::string{resp::payload(reply)}};
  if (failure.is_wrong_type()) return outdated();
  // The script is not the client's.
  if (failure.is_full()) return io::Failure{failure.message.substr(0, failure.message.find(" script: "))};
  return failure.may_have_run() ? io::Failure{io::not_run("a node did not answer")} : failure;
}

void replace_all(std::string& text, const std::string& from, const std::string& to) {
  for (std::size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
}

}  // namespace

Locks::Locks(Store& store, cluster::Slot slot, unsigned rank, resp::Protocol protocol)
    : store_(store),
      ticket_(Ticket::make(slot, rank, store.random())),
      protocol_(protocol),
      barrier_(store.sender()),
      began_(store.now()) {}

io::Task<std::vector<resp::Frame>> Locks::run(const Sighting& seen, std::vector<PartWork> work) {
  if (failure_) co_await io::fail(*failure_);
  const Layout& layout = seen.descriptor->layout;
  Order order{.replies = std::vector<resp::Frame>(work.size())};
  for (std::size_t place = 0; place < work.size(); ++place) {
    const std::string name = layout.name(work[place].part);
    const auto known = locks_.find(name);
    if (work[place].words.empty() && known != locks_.end() && known->second.is_taken) continue;
    Lane& lane = lanes_.try_emplace(name, Lane{name, layout.kind}).first->second;
    lane.pieces.push_back({&order, place, std::move(work[place])});
  }
  co_await see_through(order);
  co_return std::move(order.replies);
}

io::Task<resp::Frame> Locks::run(KeyWork work) {
  if (failure_) co_await io::fail(*failure_);
  Order order{.replies = std::vector<resp::Frame>(1)};
  const std::string tag{cluster::tag_for(cluster::slot_of(work.words[work.keys[0].word]))};
  lanes_[tag].pieces.push_back({&order, 0, {}, std::move(work)});
  co_await see_through(order);
  co_return std::move(order.replies[0]);
}

io::Task<> Locks::take(const Sighting& seen, std::vector<std::uint32_t> parts) {
  std::vector<PartWork> work;
  work.reserve(parts.size());
  for (const std::uint32_t part : parts) work.push_back({.part = part});
  io::Signal* const outer = std::exchange(deferring, nullptr);
  const auto taken = co_await io::attempt(run(seen, std::move(work)));
  deferring = outer;
  if (!taken) co_await io::fail(taken.failure);
  co_return {};
}

io::Task<bool> Locks::take_by(std::vector<std::string> keys,
                              std::function<io::Task<resp::Frame>(Command)> send) {
  co_await flush();
  std::map<std::string_view, bool> read;
  for (const std::string& key : keys) read[key] = false;
  last_sent_ = store_.now();
  const resp::Frame reply = co_await send(key_script(lock_keys_script, read));
  if (resp::is_error(reply) && !resp::fault_of(reply).is_outage())
    co_await io::fail(std::string{resp::payload(reply)});
  if (!reply.starts_with(':')) co_return false;
  note_ttl(reply);
  for (const std::string& key : keys) locks_[key].is_taken = true;
  co_return true;
}

io::Task<> Locks::describe(std::string key, Descriptor next) {
  const std::string text = next.text();
  descriptors[key] = std::move(next);
  KeyWork work{.words = {"XADD", key, "MAXLEN", "1", "*", descriptor_field, text}, .keys = {{1, true}}};
  io::Signal* const outer = std::exchange(deferring, nullptr);
  co_await run(std::move(work));
  deferring = outer;
  co_return {};
}

io::Task<> Locks::see_through(Order& order) {
  if (deferring == nullptr) co_return co_await flush();
  deferred_.push_back(&order);
  std::exchange(deferring, nullptr)->give_later(store_.sender().clock());
  co_await order.done.emplace().wait();
  if (failure_) co_await io::fail(*failure_);
  co_return {};
}

io::Task<> Locks::flush() {
  if (!failure_) {
    const auto sent = co_await io::attempt(send_all());
    if (!sent) failure_ = sent.failure;
  }
  lanes_.clear();
  for (Order* order : std::exchange(deferred_, {})) order->done->give();
  if (failure_) co_await io::fail(*failure_);
  co_return {};
}

std::optional<Command> Locks::renewal() {
  const Millis time = ticket_time(store_.sender());
  const io::Instant now = store_.now();
  if (renewed_ && now - *renewed_ < time / 4) return std::nullopt;
  const bool is_new = !std::exchange(renewed_, now);
  return Command::eval(keep_open_script, slot(), 1, ticket_.name(), time.count(), is_new ? 1 : 0).impatient();
}

io::Task<> Locks::send_all() {
  std::optional<Patience> patience;
  for (;;) {
    std::vector<Command> commands;
    const bool opens = !renewed_;
    if (auto renew = renewal()) commands.push_back(std::move(*renew));
    const std::size_t first = commands.size();
    std::vector<Lane*> sent;
    for (auto& [name, lane] : lanes_) {
      if (sent.size() == lanes_at_once) break;
      commands.push_back(lane.part.empty() ? next_on_keys(lane) : next_on_part(lane));
      commands.back().impatient();
      sent.push_back(&lane);
    }
    if (commands.empty()) co_return {};
    last_sent_ = store_.now();
    const auto replies = co_await cluster::frames(store_.sender(), std::move(commands));

    blockers.clear();
    std::optional<io::Failure> failure;
    for (std::size_t i = 0; i < sent.size(); ++i) {
      Lane& lane = *sent[i];
      auto own = lane.part.empty() ? accept_on_keys(lane, replies[first + i])
                                   : accept_on_part(lane, replies[first + i]);
      if (own && (!failure || failure->is_outdated())) failure = std::move(own);
    }
    if (failure) co_await io::fail(std::move(*failure));
    if (first > 0 && resp::is_error(replies[0])) co_await io::fail(failure_in(replies[0]));
    // Whoever has voided the ticket before it was opened left a note of that, but not for ever.
    if (first > 0 && (replies[0] != resp::integer(1) || (opens && store_.now() - began_ > reply_limit)))
      co_await io::start_over();
    std::erase_if(lanes_, [](const auto& entry) { return entry.second.pieces.empty(); });
    if (lanes_.empty()) co_return {};

    for (const auto& [text, locks] : blockers) {
      if (!ticket_.outranks(Ticket{text})) co_await io::start_over();
    }
    if (blockers.empty()) {
      patience.reset();
      continue;
    }
    if (!patience) patience.emplace(store_.sender());
    co_await patience->wait();
    for (const auto& [text, locks] : blockers) {
      Ticket other{text};
      if (patience->is_wearing()) co_await settle(store_.sender(), std::move(other), locks, false);
    }
  }
}

Command Locks::next_on_part(Lane& lane) {
  Load load;
  bool grows = false;
  Standing& standing = locks_[lane.part];
  for (lane.in_flight = 0; lane.in_flight < lane.pieces.size() && !load.is_full(); ++lane.in_flight) {
    const PartWork& work = lane.pieces[lane.in_flight].on_part;
    load.add(work.words);
    grows |= work.grows;
  }
  Command script =
      Command::eval(lock_part_script, cluster::slot_of(lane.part), 6, Lock{lane.part}.keys(ticket_),
                    ticket_.text, name_of(lane.kind), standing.is_taken ? 1 : 0, grows ? 1 : 0);
  for (std::size_t i = 0; i < lane.in_flight; ++i) {
    const PartWork& work = lane.pieces[i].on_part;
    if (!work.words.empty()) script.add(work.words.size(), work.first, work.stride, work.changed, work.words);
  }
  if (load.bytes > cluster::bulky_bytes) script.via(cluster::Line::bulk);
  return script;
}

std::optional<io::Failure> Locks::accept_on_part(Lane& lane, std::string_view reply) {
  Standing& standing = locks_[lane.part];
  if (reply.starts_with('+')) blockers[std::string{resp::payload(reply)}].push_back({lane.part});
  if (!standing.is_taken && (reply.starts_with('+') || resp::is_wrong_type(reply))) locks_.erase(lane.part);
  if (reply.starts_with('+')) return std::nullopt;
  if (resp::is_error(reply)) return failure_in(reply);

  const std::vector<std::string_view> replies = resp::elements(reply);
  standing.is_taken = true;
  standing.id = id_in(lane.part).value_or(Id{});
  standing.was_empty |= replies[0] == resp::integer(0);
  standing.was_emptied |= replies[1] == resp::integer(1);
  for (std::size_t next = 2; lane.in_flight > 0; --lane.in_flight, lane.pieces.pop_front()) {
    const Piece& piece = lane.pieces.front();
    standing.part = piece.on_part.part;
    standing.is_written |= piece.on_part.changed > 0;
    standing.elements_written += static_cast<std::int64_t>(piece.on_part.changed);
    if (!piece.on_part.words.empty()) piece.order->replies[piece.place] = replies[next++];
  }
  return std::nullopt;
}

std::map<std::string_view, bool> Locks::keys_in_flight(const Lane& lane) const {
  std::map<std::string_view, bool> written;
  for (std::size_t i = 0; i < lane.in_flight; ++i) {
    const KeyWork& work = lane.pieces[i].on_keys;
    for (const KeyWork::Key& key : work.keys) {
      const auto known = locks_.find(work.words[key.word]);
      written[work.words[key.word]] |= key.written || (known != locks_.end() && known->second.is_written);
    }
  }
  return written;
}

Command Locks::key_script(const cluster::Script& script, const std::map<std::string_view, bool>& keys) {
  const cluster::Slot slot = cluster::slot_of(keys.begin()->first);
  Command command = Command::eval(script, slot, 1 + 3 * keys.size(), never_key(slot));
  for (const auto& [key, written] : keys) command.add(Lock{std::string{key}}.keys(ticket_));
  command.add(ticket_.descriptor());
  for (const auto& [key, written] : keys) {
    const Standing& standing = locks_[std::string{key}];
    if (standing.is_taken) {
      command.add(written ? "W" : "R");
    } else {
      command.add(standing.is_described ? "d" : written ? "w" : "r");
    }
  }
  return command;
}

Command Locks::next_on_keys(Lane& lane) {
  Load load;
  for (lane.in_flight = 0; lane.in_flight < lane.pieces.size() && !load.is_full(); ++lane.in_flight) {
    const KeyWork& work = lane.pieces[lane.in_flight].on_keys;
    load.add(work.words);
    if (work.takes_descriptor) locks_[std::string{work.words[work.keys[0].word]}].is_described = true;
  }
  const std::map<std::string_view, bool> keys = keys_in_flight(lane);
  const cluster::Slot slot = cluster::slot_of(keys.begin()->first);
  Command exec{slot, "EXEC"};
  exec.speaking(protocol_).after(Command{slot, "MULTI"}).after(key_script(lock_keys_script, keys));
  // The commands run even if a lock is refused, and could not be taken back from a copy that is in use.
  const auto standing = [this](const auto& key) { return locks_.find(key.first)->second; };
  lane.only_locks = std::ranges::any_of(keys, &Standing::is_written, standing) &&
                    !std::ranges::all_of(keys, &Standing::is_taken, standing);
  for (std::size_t i = 0; i < lane.in_flight && !lane.only_locks; ++i) {
    const KeyWork& work = lane.pieces[i].on_keys;
    std::vector<std::string_view> words = work.words;
    std::deque<std::string> names;
    for (const KeyWork::Key& key : work.keys) {
      const std::string_view name = work.words[key.word];
      words[key.word] = names.emplace_back(Lock{std::string{name}}.aside(ticket_, keys.at(name)));
    }
    exec.after(Command{slot, words});
  }
  exec.after(key_script(spare_copies_script, keys));
  return exec;
}

std::optional<io::Failure> Locks::accept_on_keys(Lane& lane, std::string_view reply) {
  if (resp::is_error(reply)) return failure_in(reply);
  const std::vector<std::string_view> replies = resp::elements(reply);
  const std::map<std::string_view, bool> keys = keys_in_flight(lane);
  if (resp::is_error(replies[0])) return failure_in(replies[0]);
  if (!replies[0].starts_with(':')) {
    const std::optional<Ticket> other = Ticket::in_descriptor(resp::payload(replies[0]));
    for (const auto& [key, written] : keys) {
      const auto own = locks_.find(key);
      if (own->second.is_taken) continue;
      locks_.erase(own);
      if (other) blockers[other->text].push_back({std::string{key}});
    }
    return other ? std::nullopt : std::optional{outdated()};
  }
  for (const auto& [key, written] : keys)
    locks_.find(key)->second = {.is_taken = true, .is_written = written};
  note_ttl(replies[0]);
  if (lane.only_locks) return std::nullopt;
  for (std::size_t next = 1; lane.in_flight > 0; --lane.in_flight, lane.pieces.pop_front()) {
    const Piece& piece = lane.pieces.front();
    resp::Frame& own = piece.order->replies[0] = replies[next++];
    for (const KeyWork::Key& key : piece.on_keys.keys) {
      const std::string name{piece.on_keys.words[key.word]};
      const std::string aside = Lock{name}.aside(ticket_, keys.at(name));
      if (resp::is_error(own)) {
        std::string error{resp::payload(own)};
        replace_all(error, aside, name);
        own = resp::error(error);
      } else {
        replace_all(own, resp::bulk(aside), resp::bulk(name));
      }
    }
  }
  return std::nullopt;
}

void Locks::note_ttl(std::string_view reply) {
  const std::int64_t ttl = resp::to_integer(resp::payload(reply)).value_or(-1);
  if (ttl >= 0) first_expiry_ = std::min(first_expiry_, last_sent_ + Millis{ttl});
}

io::Task<bool> Locks::was_emptied(const Sighting& seen) {
  const Layout& layout = seen.descriptor->layout;
  const auto any = [&](auto test) {
    return std::ranges::any_of(
        locks_, [&](const auto& lock) { return lock.second.id == layout.id && test(lock.second); });
  };
  if (!any([](const Standing& part) { return part.was_emptied; })) co_return false;
  const std::uint32_t count = layout.parts.size();
  const auto first = static_cast<std::uint32_t>(store_.random() % count);
  for (std::uint32_t done = 0, span = 4; !any([](const Standing&part) { return !part.was_empty; });
       span *= 4) {
    if (done == count) co_return true;
    std::vector<std::uint32_t> parts;
    for (; parts.size() < span && done < count; ++done) parts.push_back((first + done) % count);
    co_await take(seen, std::move(parts));
  }
  co_return false;
}

std::pair<std::uint32_t, std::int64_t> Locks::writes_to(const Sighting& seen) const {
  std::pair<std::uint32_t, std::int64_t> found;
  for (const auto& [name, standing] : locks_) {
    if (standing.id == seen.descriptor->layout.id && standing.is_written)
      found = {standing.part, found.second + standing.elements_written};
  }
  return found;
}

}  // namespace keyfan::parts
