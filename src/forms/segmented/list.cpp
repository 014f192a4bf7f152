#include "forms/segmented/list.hpp"

#include <algorithm>

#include "forms/splitting/loss.hpp"
#include "io/log.hpp"
#include "parts/endings.hpp"
#include "parts/failures.hpp"
#include "parts/index.hpp"
#include "parts/lifecycle.hpp"
#include "parts/locks/locks.hpp"
#include "parts/segments.hpp"
#include "parts/window.hpp"
#include "resp/framer.hpp"

namespace keyfan::segmented {
namespace {

using cluster::Command;
using parts::Id;
namespace stored = parts::segments;

/// How long a released segment stays for those who are reading the list.
constexpr parts::Millis grace{2000};

const cluster::Script matches_script{
    "no-writes",
#include "forms/segmented/matches.lua.inc"
};
const cluster::Script between_script{
    "no-writes",
#include "forms/segmented/between.lua.inc"
};
const cluster::Script replace_script{
    "allow-oom",
#include "forms/segmented/replace.lua.inc"
};
const cluster::Script refill_script{
    "allow-oom",
#include "forms/segmented/refill.lua.inc"
};
const cluster::Script finish_script{
    "allow-oom",
#include "forms/segmented/finish.lua.inc"
};

Id id_in(const resp::Value& text) { return Id{resp::to_number<std::uint64_t>(text.text, 16).value_or(0)}; }

std::vector<Id> ids_in(const resp::Value& texts) {
  std::vector<Id> ids;
  ids.reserve(texts.items.size());
  for (const resp::Value& text : texts.items) ids.push_back(id_in(text));
  return ids;
}

/// What this leaves undone, the janitor does.
io::Task<> expire(cluster::Sender& sender, parts::Layout list, std::vector<Id> ids,
                  parts::ReplicaBarrier barrier) {
  // A failover must not bring back a directory whose segments are gone.
  const bool replicated = co_await barrier.pass(list.start);
  if (!replicated) co_return {};
  std::vector<Command> commands;
  commands.reserve(ids.size());
  for (const Id id : ids) commands.push_back(stored::on(list, id, "PEXPIRE", grace.count()));
  co_await cluster::frames(sender, std::move(commands));
  co_return {};
}

}  // namespace

std::vector<Segment> segments_in(const resp::Value& reply, std::string_view side) {
  std::vector<Segment> segments;
  segments.reserve(reply.items.size());
  for (const resp::Value& item : reply.items)
    segments.push_back({id_in(item[0]), item[1].integer, item[2].integer, item[3].integer});
  if (side == right) std::ranges::reverse(segments);
  return segments;
}

Elements elements_in(resp::Value reply) {
  Elements elements;
  elements.reserve(reply.items.size());
  for (resp::Value& item : reply.items) elements.push_back(std::move(item.text));
  return elements;
}

Command on_lists(const cluster::Script& script, std::span<const parts::Seen> lists) {
  const cluster::Slot slot = cluster::slot_of(lists[0]->key);
  const bool is_awaited = parts::is_end_awaited(lists[0]->key);
  Command command = Command::eval(script, slot, 5 * lists.size() + (is_awaited ? 2 : 1));
  for (const parts::Seen& seen : lists) {
    command.add(seen->locks != nullptr ? seen->locks->copy_of(seen->key) : seen->key);
    const char* const suffix = seen->locks != nullptr ? ":new" : "";
    for (const std::uint32_t part : {stored::head, stored::tail, stored::directory, stored::notes})
      command.add(is_split(*seen) ? seen->descriptor->layout.name(part) + suffix : seen->key);
  }
  command.add(parts::never_key(slot));
  if (is_awaited) command.add(parts::endings_in(slot));
  for (const parts::Seen& seen : lists) command.add(seen->descriptor ? seen->descriptor->layout.text() : "");
  return command;
}

io::Task<resp::Value> run_script(Engine& engine, std::span<const parts::Seen> lists, Command script) {
  resp::Value reply = co_await cluster::try_call(engine.sender(), std::move(script));
  if (!reply.is_error()) co_return std::move(reply);
  if (reply.text != turned_back) co_await io::fail(reply.text);
  for (const parts::Seen& seen : lists) {
    if (!is_split(*seen)) continue;
    const List list{engine, seen};
    co_await io::attempt(list.finish_job());
  }
  co_await io::start_over();
  co_return {};
}

Reply fault_in(Engine& engine, Call call) {
  const resp::Frame reply = co_await cluster::frame(engine.sender(), as_sent(call));
  co_return resp::is_wrong_type(reply) ? resp::error(resp::syntax_error) : reply;
}

List::List(Engine& engine, parts::Seen seen)
    : engine_(engine), seen_(std::move(seen)), barrier_(engine.sender()) {}

std::size_t List::segment_size() const {
  const LiveRule* rule = engine_.rules()->find(seen_->key);
  if (rule != nullptr && rule->layout.segment != 0) return rule->layout.segment;
  return config::default_rule(config::Strategy::segmented_list).layout.segment;
}

io::Task<> List::miss(Id id) const {
  if (seen_->locks != nullptr) co_await io::fail(parts::needs_whole());
  const std::string outdated{io::outdated};
  const bool named = co_await stored::names(engine_.sender(), layout(), id);
  if (!named) co_await io::fail(outdated);
  const parts::Seen now = co_await engine_.store().open(seen_->key);
  if (!now->descriptor || now->descriptor->layout.id != layout().id) co_await io::fail(outdated);
  const LiveRule* rule = engine_.rules()->find(seen_->key);
  if (rule != nullptr && rule->evictable) {
    co_await parts::remove(engine_.store(), now);
    co_await io::fail(outdated);
  }
  // Left in the directory, it would stop every pop that comes to it.
  std::vector<std::string> removal{text_of(id), "", "", ""};
  const auto length = co_await replace(now->now + parts::owner_time, std::move(removal));
  if (!length) co_await io::fail(outdated);
  const std::string loss = "a segment of the list " + io::quoted(seen_->key) +
                           " was evicted or deleted behind keyfan, and the list goes on without its elements";
  co_await report_loss(engine_, now, loss);
  co_await io::fail("ERR " + loss + ": send the command again");
  co_return {};
}

io::Task<std::vector<Segment>> List::complete(const resp::Value& outline) const {
  std::vector<Segment> segments = segments_in(outline);
  const auto end_of = [](const Segment& segment) { return segment.place + segment.count; };
  if (segments.size() < 2 || end_of(segments[segments.size() - 2]) == segments.back().place)
    co_return std::move(segments);
  const Segment last = segments.back();
  segments.pop_back();
  while (segments.back().id != last.id) {
    const resp::Value page = co_await run(between_script, text_of(segments.back().id), text_of(last.id));
    if (page.items.empty()) co_await io::start_over();
    for (Segment& segment : segments_in(page)) {
      segment.place = end_of(segments.back());
      segments.push_back(segment);
    }
  }
  // Elements were inserted or removed on the way.
  if (segments.back().place != last.place) co_await io::start_over();
  segments.back() = last;
  co_return std::move(segments);
}

io::Task<std::vector<resp::Frame>> List::read(std::span<const Segment> segments) const {
  std::vector<Command> commands;
  commands.reserve(segments.size());
  std::int64_t largest = 1;
  for (const Segment& segment : segments) {
    largest = std::max(largest, segment.count);
    commands.push_back(
        stored::on(layout(), segment.id, "LRANGE", segment.skip, segment.skip + segment.count - 1));
    commands.back().via(cluster::Line::bulk);
  }
  // Segments of few elements may be full all the same.
  const std::size_t window =
      std::min(parts::window_for(engine_.sender(), largest, parts::elements_at_once), cluster::bulk_window);
  auto replies = co_await cluster::frames(engine_.sender(), std::move(commands), window);
  for (std::size_t i = 0; i < segments.size(); ++i) {
    const bool failed = resp::is_error(replies[i]);
    if (failed && !resp::is_wrong_type(replies[i])) co_await io::fail(std::string{resp::payload(replies[i])});
    if (failed || std::cmp_not_equal(resp::open_collection(replies[i]).count, segments[i].count))
      co_await miss(segments[i].id);
  }
  co_return std::move(replies);
}

io::Task<std::vector<std::vector<std::int64_t>>> List::search(std::span<const Segment> segments,
                                                              std::string_view element) const {
  std::vector<Command> commands;
  commands.reserve(segments.size());
  for (const Segment& segment : segments) {
    const parts::Layout place = stored::layout_of(layout(), segment.id);
    commands.push_back(Command::eval(matches_script, place.start, 1, place.name(0), element));
  }
  const auto replies = co_await cluster::call_all(engine_.sender(), std::move(commands));
  std::vector<std::vector<std::int64_t>> matches(segments.size());
  for (std::size_t i = 0; i < segments.size(); ++i) {
    if (replies[i].is_null()) co_await miss(segments[i].id);
    for (const resp::Value& match : replies[i].items) {
      const std::int64_t index = match.integer - segments[i].skip;
      if (index >= 0 && index < segments[i].count) matches[i].push_back(index);
    }
  }
  co_return std::move(matches);
}

io::Task<Written> List::write(const std::vector<Elements>& contents, Placement placement) const {
  cluster::Sender& sender = engine_.sender();
  const parts::ReplicaBarrier barrier{sender};
  Written written{.deadline = engine_.store().node_now(*seen_) + parts::owner_time};
  if (contents.empty()) co_return std::move(written);
  std::vector<io::Task<>> entries;
  std::vector<Command> pushes;
  std::vector<cluster::Slot> slots;
  for (const Elements& elements : contents) {
    std::uint64_t number = engine_.store().random();
    if (placement == Placement::home)
      number += cluster::number_of(layout().start) - number % cluster::slot_count;
    const Id id = written.ids.emplace_back(Id{number});
    written.sizes.push_back(elements.size());
    entries.push_back(
        parts::index::enter(sender, stored::layout_of(layout(), id), seen_->key, written.deadline));
    pushes.push_back(stored::on(layout(), id, "RPUSH", elements));
    pushes.back().via(cluster::Line::bulk);
    if (placement == Placement::home) continue;
    pushes.back().impatient();
    slots.insert(slots.end(), {pushes.back().slot(), parts::index::slot_of(id)});
  }
  // A segment at home is safe without its entry, which the janitor's scan makes up for.
  const auto entered = co_await io::attempt(io::all(std::move(entries)));
  if (!entered && placement != Placement::home) co_await io::fail(entered.failure);
  const auto replies = co_await cluster::try_all(sender, std::move(pushes), cluster::bulk_window);
  std::string failure;
  for (const resp::Value& reply : replies) {
    if (reply.is_error()) failure = reply.is_wrong_type() ? std::string{io::outdated} : reply.text;
  }
  if (failure.empty()) {
    bool replicated = slots.empty();
    if (!replicated) replicated = co_await barrier.pass_slots(std::move(slots));
    if (replicated) co_return std::move(written);
    failure = parts::unreplicated();
  }
  release(std::move(written.ids));
  co_await io::fail(failure);
  co_return {};
}

io::Task<std::optional<std::int64_t>> List::replace(parts::NodeTime deadline,
                                                    std::vector<std::string> changes) const {
  const resp::Value reply = co_await run(replace_script, parts::millis_of(deadline), changes);
  if (reply.is_null()) co_return std::nullopt;
  if (reply[0].integer == 1) co_await io::attempt(finish_job());
  co_return reply[1].integer;
}

io::Task<std::int64_t> List::supersede(std::vector<Segment> old, std::vector<std::size_t> shares,
                                       Written written) const {
  std::vector<std::string> words;
  std::vector<Id> replaced;
  for (std::size_t i = 0, next = 0; i < old.size(); ++i) {
    std::string successors;
    for (const std::size_t end = next + shares[i]; next < end; ++next)
      successors += text_of(written.ids[next]) + '=' + std::to_string(written.sizes[next]) + ' ';
    words.insert(words.end(),
                 {text_of(old[i].id), std::to_string(old[i].skip), std::to_string(old[i].count), successors});
    replaced.push_back(old[i].id);
  }
  const auto length = co_await replace(written.deadline, std::move(words));
  release(length ? replaced : written.ids);
  if (!length) co_await io::start_over();
  co_return length.value_or(0);
}

io::Task<bool> List::refill(std::string_view side, std::vector<Segment> segments) const {
  segments.resize(std::min(segments.size(), batch_size));
  const auto contents = co_await read(segments);
  std::vector<parts::Id> moved;
  for (std::size_t i = 0; i < segments.size() && moved.size() == i; ++i) {
    const Segment& segment = segments[i];
    Elements elements = elements_in(resp::Value::parse(contents[i]));
    if (side == right) std::ranges::reverse(elements);
    const resp::Value done =
        co_await run(refill_script, side, text_of(segment.id), segment.skip, segment.count, elements);
    if (done.integer == 1) moved.push_back(segment.id);
  }
  release(moved);
  co_return !moved.empty();
}

io::Task<> List::follow_trim(resp::Value reply) const {
  release(ids_in(reply[1]));
  if (reply[0].integer == 1) co_await io::attempt(finish_job());
  co_return {};
}

io::Task<> List::finish_job() const {
  for (;;) {
    const resp::Value reply = co_await cluster::call(engine_.sender(), script(finish_script));
    release(ids_in(reply[1]));
    if (reply[0].integer == 0) co_return {};
  }
}

void List::release(std::vector<Id> ids) const {
  if (ids.empty()) return;
  auto free = [&engine = engine_, list = layout(), gone = std::move(ids), barrier = barrier_] {
    engine.spawn(expire(engine.sender(), list, gone, barrier));
  };
  if (seen_->locks == nullptr) return free();
  seen_->locks->after_commit.emplace_back(std::move(free));
}

}  // namespace keyfan::segmented
