#include <algorithm>
#include <array>

#include "engine/events/announce.hpp"
#include "forms/segmented/commands.hpp"
#include "forms/segmented/list.hpp"
#include "forms/segmented/segmented.hpp"
#include "forms/splitting/splitting.hpp"
#include "io/single_flight.hpp"
#include "parts/segments.hpp"
#include "resp/framer.hpp"

namespace keyfan::segmented {
namespace {

using parts::Seen;

const cluster::Script push_script{
    "",
#include "forms/segmented/push.lua.inc"
};
const cluster::Script pop_script{
    "",
#include "forms/segmented/pop.lua.inc"
};
const cluster::Script trim_script{
    "allow-oom",
#include "forms/segmented/trim.lua.inc"
};

const cluster::Script round_script{
    "",
#include "forms/segmented/round.lua.inc"
};

constexpr std::size_t most_round_words = 1000;
constexpr std::int64_t most_popped_in_round = 100;

std::string_view side_of(const Call& call) { return call.spec->name.starts_with('l') ? left : right; }

/// Empty if the word names none.
std::string_view side_named(std::string_view word) {
  if (resp::is(word, "left")) return left;
  return resp::is(word, "right") ? right : "";
}

struct Pop {
  std::string_view side;
  std::int64_t count = 1;
  std::string_view to;  ///< The side of the second list that gets the element, if one does.
};

/// Nothing if the arguments are amiss.
std::optional<Pop> read_pop_among(const Call& call) {
  if (call.spec->name == "rpoplpush") return Pop{right, 1, left};
  if (call.spec->name == "lmove") {
    const Pop move{side_named(call.words[3]), 1, side_named(call.words[4])};
    return move.side.empty() || move.to.empty() ? std::nullopt : std::optional{move};
  }
  const resp::Words rest = call.words.subspan(2 + call.keys.size());
  const bool counted = rest.size() == 3 && resp::is(rest[1], "count");
  if (resp::to_integer(call.words[1]) != std::ssize(call.keys) || (rest.size() != 1 && !counted))
    return std::nullopt;
  const Pop pop{side_named(rest[0]), counted ? resp::to_integer(rest[2]).value_or(0) : 1};
  return pop.side.empty() || pop.count < 1 ? std::nullopt : std::optional{pop};
}

struct Refills : io::SingleFlight<bool> {};

/// As List::refill. Of a thread's pops that find an end empty, one fetches the segment for all.
io::Task<bool> refill_once(Engine& engine, Seen seen, std::string_view side, std::vector<Segment> segments) {
  const List list{engine, seen};
  if (seen->locks != nullptr) co_return co_await list.refill(side, std::move(segments));
  std::string name = std::string{side} + seen->key;
  co_return co_await engine.local<Refills>().run(engine.sender().clock(), std::move(name),
                                                 list.refill(side, std::move(segments)));
}

/// The reply of pop.lua, once it has needed no segment.
io::Task<resp::Value> take(Engine& engine, std::vector<Seen> lists, Pop pop) {
  for (parts::Patience patience{engine.sender()};;) {
    cluster::Command script = on_lists(pop_script, lists);
    script.add(pop.side, std::min(pop.count, unlimited), pop.to);
    resp::Value reply = co_await run_script(engine, lists, std::move(script));
    if (reply[2].is_null()) co_return std::move(reply);
    const bool advanced =
        co_await refill_once(engine, lists[reply[0].integer - 1], pop.side, segments_in(reply[2], pop.side));
    if (!advanced) co_await patience.wait();
  }
}

resp::Frame array_of(const resp::Value& elements) {
  resp::Writer writer;
  writer.array(elements.items.size());
  for (const resp::Value& element : elements.items) writer.bulk(element.text);
  return writer.take();
}

Reply take_among(Engine& engine, Call call, std::vector<Seen> lists, Pop pop) {
  const resp::Value taken = co_await take(engine, lists, pop);
  for (const Seen& list : lists) {
    if (!list->descriptor) events::note(engine, call, events::Teller::redis, list->key);
  }
  if (!pop.to.empty()) co_return taken.is_null() ? resp::null(call.protocol) : resp::bulk(taken[1][0].text);
  if (taken.is_null()) co_return resp::Writer{call.protocol}.null_array().take();
  co_return resp::Writer{}.array(2).bulk(call.key(taken[0].integer - 1)).raw(array_of(taken[1])).take();
}

/// The keys as this thread last saw them; one that it has not seen split counts as plain.
std::vector<Seen> last_seen(Engine& engine, const Call& call) {
  std::vector<Seen> lists;
  for (const cluster::KeyPosition& key : call.keys) {
    const parts::Lease* hint = engine.store().leases().find(call.words[key.word]);
    lists.push_back(hint != nullptr ? hint->sighting
                                    : std::make_shared<const parts::Sighting>(
                                          parts::Sighting{.key = std::string{call.words[key.word]}}));
  }
  return lists;
}

}  // namespace

Reply push(Engine& engine, Call call, const LiveRule& /*rule*/, Seen seen) {
  const List list{engine, std::move(seen)};
  const resp::Value length = co_await list.run(push_script, side_of(call), call.words.subspan(2));
  co_return resp::integer(length.integer);
}

bool suits_round(const Call& call) {
  const resp::Words rest = call.words.subspan(2);
  if (call.spec->name.ends_with("pop"))
    return rest.empty() || (rest.size() == 1 && resp::to_integer(rest[0]) > 0 &&
                            resp::to_integer(rest[0]) <= most_popped_in_round);
  if (call.spec->name == "ltrim") return resp::to_integer(rest[0]) && resp::to_integer(rest[1]);
  return rest.size() <= most_round_words;
}

io::Task<splitting::Frames> at_ends_together(Engine& engine, std::span<const Call> calls) {
  const parts::Lease* hint = engine.store().leases().find(calls[0].key());
  if (hint == nullptr || !is_split(*hint->sighting)) co_return splitting::Frames{};
  const List list{engine, hint->sighting};
  cluster::Command script = list.script(round_script);
  std::size_t count = 0;
  for (std::size_t words = 0, bytes = 0;
       count < calls.size() && words < most_round_words && bytes < segment_bytes; ++count) {
    const Call& call = calls[count];
    // The list exists, so LPUSHX is LPUSH.
    script.add(resp::upper_case(call.spec->name.substr(0, 5)), call.words.size() - 2, call.words.subspan(2));
    words += call.words.size();
    for (const std::string_view word : call.words) bytes += word.size();
  }
  const resp::Frame reply = co_await cluster::frame(engine.sender(), std::move(script));
  if (resp::is_error(reply)) co_return splitting::error_for_all(reply, count);
  const std::vector<std::string_view> outcome = resp::elements(reply);
  const std::vector<std::string_view> replies = resp::elements(outcome[2]);
  if (outcome[0] != ":0\r\n" || outcome[1] != "*0\r\n") co_await list.follow_trim(resp::Value::parse(reply));
  co_return splitting::Frames(replies.begin(), replies.end());
}

Reply pop(Engine& engine, Call call, const LiveRule& /*rule*/, Seen seen) {
  const bool counted = call.words.size() > 2;
  const Pop request{side_of(call), counted ? resp::to_integer(call.words[2]).value_or(-1) : 1};
  if (request.count < 0 || call.words.size() > 3) co_return co_await fault_in(engine, call);
  if (request.count == 0) {
    const List list{engine, seen};
    co_await list.run(push_script, left);
    co_return resp::Writer{}.array(0).take();
  }
  std::vector<Seen> lists{seen};
  const resp::Value taken = co_await take(engine, std::move(lists), request);
  if (taken.is_null()) co_await io::start_over();
  co_return counted ? array_of(taken[1]) : resp::bulk(taken[1][0].text);
}

Reply pop_among(Engine& engine, Call call) {
  const std::optional<Pop> request = read_pop_among(call);
  if (!request) co_return co_await fault_in(engine, call);
  std::vector<Seen> lists = last_seen(engine, call);
  bool is_plain = std::ranges::none_of(lists, [](const Seen& seen) { return seen->descriptor.has_value(); });
  for (parts::Patience patience{engine.sender()};; is_plain = false) {
    Reply step = is_plain ? splitting::on_plain(engine, call) : take_among(engine, call, lists, *request);
    auto reply = co_await io::attempt(std::move(step));
    if (reply) {
      const LiveRule* rule = request->to.empty() ? nullptr : engine.rules()->find(call.key(1));
      if (traits_of(rule).splits_kind(parts::Kind::list) &&
          engine.should_sample(call, *rule, lists[1]->descriptor ? 1 : 0)) {
        engine.sample(call.key(1));
      }
      co_return std::move(*reply);
    }
    if (!reply.failure.is_outdated()) co_await io::fail(reply.failure);
    co_await patience.wait();
    for (Seen& seen : lists) seen = co_await engine.store().open(seen->key);
  }
}

Reply trim(Engine& engine, Call call, const LiveRule& /*rule*/, Seen seen) {
  if (!resp::to_integer(call.words[2]) || !resp::to_integer(call.words[3]))
    co_return resp::error(resp::not_an_integer);
  const List list{engine, seen};
  resp::Value trimmed = co_await list.run(trim_script, call.words[2], call.words[3]);
  co_await list.follow_trim(std::move(trimmed));
  co_return resp::ok();
}

}  // namespace keyfan::segmented
