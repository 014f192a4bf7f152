#include <algorithm>
#include <set>

#include "engine/dialect.hpp"
#include "forms/segmented/commands.hpp"
#include "forms/segmented/list.hpp"
#include "resp/framer.hpp"

namespace keyfan::segmented {
namespace {

const cluster::Script edit_script{
    "",
#include "forms/segmented/edit.lua.inc"
};

struct Change {
  Segment old;
  Elements elements;
};

io::Task<std::vector<Change>> copy(const List& list, std::vector<Segment> segments) {
  const auto contents = co_await list.read(segments);
  std::vector<Change> changes;
  changes.reserve(segments.size());
  for (std::size_t i = 0; i < segments.size(); ++i)
    changes.push_back({segments[i], elements_in(resp::Value::parse(contents[i]))});
  co_return std::move(changes);
}

/// Puts new segments in the place of the old ones, all or none, and gives the list's length. Fails with
/// io::outdated if one of the old has changed or gone.
io::Task<std::int64_t> commit(const List& list, std::vector<Change> changes) {
  std::vector<Elements> contents;
  std::vector<Segment> old;
  std::vector<std::size_t> shares(changes.size());
  for (std::size_t i = 0; i < changes.size(); ++i) {
    old.push_back(changes[i].old);
    Elements& rest = changes[i].elements;
    while (!rest.empty()) {
      const std::size_t size = rest.size() < 2 * list.segment_size() ? rest.size() : list.segment_size();
      const auto end = rest.begin() + static_cast<std::ptrdiff_t>(size);
      contents.emplace_back(std::make_move_iterator(rest.begin()), std::make_move_iterator(end));
      rest.erase(rest.begin(), end);
      ++shares[i];
    }
  }
  auto written = co_await io::attempt(list.write(contents));
  if (!written && !written.failure.is_outage()) co_await io::fail(written.failure);
  if (!written) written.value = co_await list.write(contents, List::Placement::home);
  co_return co_await list.supersede(std::move(old), std::move(shares), std::move(*written));
}

/// A search for an element through a directory that may change meanwhile. No segment that lacks the element
/// is searched twice, so it catches up with a list that grows.
class Hunt {
 public:
  Hunt(const List& list, std::string_view element) : list_(list), element_(element) {}

  /// Starts on the segments that edit.lua gave.
  void follow(std::vector<Segment> segments) {
    farthest = text_of(segments.back().id);
    std::erase_if(segments, [&](const Segment& segment) { return lacking_.contains(segment.id); });
    segments_ = std::move(segments);
    next_ = 0;
  }

  /// Copies of the next few segments that hold the element: at the end none, and no more than it takes to
  /// have `wanted` matches.
  io::Task<std::vector<Change>> next(std::int64_t wanted) {
    std::vector<Segment> holding;
    while (holding.empty() && next_ < segments_.size()) {
      const auto batch = std::span{segments_}.subspan(next_, std::min(batch_size, segments_.size() - next_));
      const auto matches = co_await list_.search(batch, element_);
      for (std::size_t i = 0; i < batch.size() && wanted > 0; ++i, ++next_) {
        wanted -= std::ssize(matches[i]);
        if (matches[i].empty()) {
          lacking_.insert(batch[i].id);
        } else {
          holding.push_back(batch[i]);
        }
      }
    }
    co_return co_await copy(list_, std::move(holding));
  }

  /// The id for edit.lua, once `next` has come to the end.
  std::string farthest;

 private:
  const List& list_;
  std::string_view element_;
  std::set<parts::Id> lacking_;
  std::vector<Segment> segments_;
  std::size_t next_ = 0;
};

/// The progress of one LREM.
struct Removal {
  std::string_view element;
  std::string_view side;
  std::int64_t wanted = 0;
  std::int64_t removed = 0;
};

/// One round: the near end, then the segments or else the far end. True if that was all.
io::Task<bool> remove_some(const List& list, Hunt& hunt, Removal& removal) {
  const std::string done = std::exchange(hunt.farthest, {});
  const resp::Value ends = co_await list.run(edit_script, "remove", done, removal.side,
                                             removal.wanted - removal.removed, removal.element);
  removal.removed += ends[0].integer;
  if (ends[1].is_null()) co_return true;
  hunt.follow(segments_in(ends[1], removal.side));
  while (removal.removed < removal.wanted) {
    std::vector<Change> changes = co_await hunt.next(removal.wanted - removal.removed);
    if (changes.empty()) co_return false;
    std::int64_t removed = removal.removed;
    for (Change& change : changes) {
      Elements kept;
      if (removal.side == right) std::ranges::reverse(change.elements);
      for (std::string& element : change.elements) {
        if (removed < removal.wanted && element == removal.element) {
          ++removed;
        } else {
          kept.push_back(std::move(element));
        }
      }
      if (removal.side == right) std::ranges::reverse(kept);
      change.elements = std::move(kept);
    }
    const std::int64_t length = co_await commit(list, std::move(changes));
    removal.removed = removed;
    if (length == 0) break;
  }
  co_return true;
}

/// For a list that has ended, or was made plain, in the middle of the command.
io::Task<> remove_rest(Engine& engine, std::string key, Removal& removal) {
  const std::int64_t rest = removal.wanted - removal.removed;
  std::vector<std::string> words{"LREM", std::move(key), std::to_string(removal.side == left ? rest : -rest),
                                 std::string{removal.element}};
  const resp::Frame reply = co_await engine.step(std::move(words));
  if (resp::is_wrong_type(reply)) co_return {};
  if (resp::is_error(reply)) co_await io::fail(std::string{resp::payload(reply)});
  removal.removed += resp::to_integer(resp::payload(reply)).value_or(0);
  co_return {};
}

io::Task<> remove_all(Engine& engine, parts::Seen seen, Removal& removal) {
  const List list{engine, seen};
  Hunt hunt{list, removal.element};
  std::optional<parts::Patience> patience;
  for (std::int64_t removed = 0;;) {
    auto finished = co_await io::attempt(remove_some(list, hunt, removal));
    if (finished && *finished) co_return {};
    if (finished) continue;
    if (!finished.failure.is_outdated()) co_await io::fail(finished.failure);
    hunt.farthest.clear();
    if (seen->locks != nullptr) co_await io::start_over();
    const parts::Seen now = co_await engine.store().open(seen->key);
    if (!now->descriptor || now->descriptor->layout.id != seen->descriptor->layout.id) {
      if (removal.removed > 0) co_return co_await remove_rest(engine, seen->key, removal);
      co_await io::start_over();
    }
    if (std::exchange(removed, removal.removed) < removal.removed || !patience)
      patience.emplace(engine.sender());
    co_await patience->wait();
  }
}

}  // namespace

Reply set(Engine& engine, Call call, const LiveRule& /*rule*/, parts::Seen seen) {
  const List list{engine, seen};
  const auto index = resp::to_integer(call.words[2]);
  // Redis looks for the key before it reads the index.
  const resp::Value ends = co_await list.run(edit_script, "set", index.value_or(unlimited), call.words[3]);
  if (ends[0].integer < 0) co_return resp::error(index ? "ERR index out of range" : resp::not_an_integer);
  if (ends[1].is_null()) co_return resp::ok();
  std::vector<Change> changes = co_await copy(list, segments_in(ends[1]));
  changes[0].elements[ends[0].integer - changes[0].old.place] = call.words[3];
  co_await commit(list, std::move(changes));
  co_return resp::ok();
}

Reply insert(Engine& engine, Call call, const LiveRule& /*rule*/, parts::Seen seen) {
  const bool after = resp::is(call.words[2], "after");
  if (!after && !resp::is(call.words[2], "before")) co_return co_await fault_in(engine, call);
  const List list{engine, seen};
  Hunt hunt{list, call.words[3]};
  for (;;) {
    const resp::Value ends = co_await list.run(edit_script, "insert", hunt.farthest, call.words.subspan(2));
    if (ends[1].is_null()) co_return resp::integer(ends[0].integer);
    hunt.follow(segments_in(ends[1]));
    std::vector<Change> changes = co_await hunt.next(1);
    if (!changes.empty()) {
      Elements& elements = changes[0].elements;
      elements.emplace(std::ranges::find(elements, call.words[3]) + (after ? 1 : 0), call.words[4]);
      const std::int64_t length = co_await commit(list, std::move(changes));
      co_return resp::integer(length);
    }
  }
}

Reply remove(Engine& engine, Call call, const LiveRule& /*rule*/, parts::Seen seen) {
  const auto count = resp::to_integer(call.words[2]);
  if (!count) co_return resp::error(resp::not_an_integer);
  if (*count == INT64_MIN) {
    std::vector<std::string_view> question{"LREM", absent_key, call.words[2], ""};
    co_await ask_server(engine.sender(), call.key(), std::move(question));
  }
  Removal removal{call.words[3], *count < 0 ? right : left,
                  *count == 0 ? unlimited : std::abs(std::clamp(*count, -unlimited, unlimited))};
  const auto outcome = co_await io::attempt(remove_all(engine, seen, removal));
  co_await io::took_effect(removal.removed > 0);
  if (!outcome) co_await io::fail(outcome.failure);
  co_return resp::integer(removal.removed);
}

}  // namespace keyfan::segmented
