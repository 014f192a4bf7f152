#include <algorithm>
#include <array>

#include "engine/events/announce.hpp"
#include "forms/segmented/commands.hpp"
#include "forms/segmented/list.hpp"
#include "forms/segmented/segmented.hpp"
#include "forms/splitting/splitting.hpp"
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

/// The reply of pop.lua, once it has needed no segment.
io::Task<resp::Value> take(Engine& engine, std::vector<Seen> lists, Pop pop) {
  for (parts::Patience patience{engine.sender()};;) {
    cluster::Command script = on_lists(pop_script, lists);
    script.add(pop.side, std::min(pop.count, unlimited), pop.to);
    resp::Value reply = co_await run_script(engine, lists, std::move(script));
    if (reply[2].is_null()) co_return std::move(reply);
    const List list{engine, lists[reply[0].integer - 1]};
    const bool advanced = co_await list.refill(pop.side, segments_in(reply[2], pop.side));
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

bool push_shortcut(const Call& call, const parts::Descriptor& descriptor, Shortcut& shortcut) {
  namespace stored = parts::segments;
  const parts::Layout& layout = descriptor.layout;
  const std::array own{layout.name(stored::head), layout.name(stored::tail), layout.name(stored::directory),
                       layout.name(stored::notes), layout.text()};
  // The script goes in full: a NOSCRIPT would let the commands behind this one overtake it.
  const std::array<std::string_view, 10> head{
      "EVAL", push_script.text(), "5", call.key(), own[0], own[1], own[2], own[3], own[4], side_of(call)};
  shortcut.wire = resp::request(head, call.words.subspan(2));
  shortcut.patient = false;
  shortcut.trusted_until = io::Instant::max();
  shortcut.settle = [](io::Bytes& reply, resp::Protocol) {
    return !resp::is_error(reply.view()) || resp::payload(reply.view()) != turned_back;
  };
  return true;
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
