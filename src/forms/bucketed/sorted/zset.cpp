#include "forms/bucketed/sorted/zset.hpp"

#include <algorithm>
#include <array>

#include "engine/scores.hpp"
#include "forms/bucketed/collections.hpp"
#include "forms/bucketed/commands.hpp"
#include "forms/bucketed/picks.hpp"
#include "forms/bucketed/sorted/front.hpp"
#include "forms/bucketed/sorted/ranks.hpp"
#include "forms/bucketed/sorted/removal.hpp"
#include "resp/framer.hpp"

namespace keyfan::bucketed::sorted {
namespace {

using parts::Seen;

constexpr std::array<std::string_view, 3> all_with_scores{"0", "-1", "WITHSCORES"};
constexpr Projection names{"ZRANGE", 0, 1, resp::Words{all_with_scores}.first(2)};
constexpr Projection pairs{"ZRANGE", 0, 2, all_with_scores};

constexpr std::array<std::string_view, 6> add_options{"nx", "xx", "gt", "lt", "ch", "incr"};

/// Where the scores and members of ZADD or ZINCRBY start. Redis looks for options in both.
std::size_t first_score(const Call& call) {
  std::size_t at = 2;
  const auto is_next = [&](std::string_view option) { return is_option(call.words[at], option); };
  while (at < call.words.size() && std::ranges::any_of(add_options, is_next)) ++at;
  return at;
}

bool one_pair(const Call& call, const parts::Descriptor& descriptor, Shortcut& shortcut) {
  if (call.words.size() != first_score(call) + 2) return false;
  aim(call, descriptor.layout, shortcut, call.words.size() - 1);
  return true;
}

resp::Writer& write_score(resp::Writer& reply, std::string_view frame) {
  return resp::is_null(frame) ? reply.null() : reply.real(resp::payload(frame));
}

/// Everything is checked first, since no bucket may be written if Redis would refuse the whole.
Reply zadd(Engine& engine, Call call, const LiveRule& /*rule*/, Seen seen) {
  const std::size_t first = first_score(call);
  std::vector<std::string_view> options;
  for (const std::string_view option : add_options) {
    const auto is_it = [option](std::string_view word) { return is_option(word, option); };
    if (std::ranges::any_of(call.words.subspan(2, first - 2), is_it)) options.push_back(option);
  }
  if (call.spec->name == "zincrby") options.emplace_back("incr");
  const auto has = [&options](std::string_view option) { return std::ranges::count(options, option); };

  const Elements elements{call.words.subspan(first), 2, zsets.name_at, options};
  if (elements.words.empty() || elements.words.size() % 2 != 0) co_return resp::error(resp::syntax_error);
  if (has("nx") + has("xx") > 1)
    co_return resp::error("ERR XX and NX options at the same time are not compatible");
  if (has("nx") + has("gt") + has("lt") > 1)
    co_return resp::error("ERR GT, LT, and/or NX options at the same time are not compatible");
  if (has("incr") > 0 && elements.size() > 1)
    co_return resp::error("ERR INCR option supports a single increment-element pair");
  for (std::size_t place = 0; place < elements.size(); ++place) {
    const std::string_view score = elements.at(place)[0];
    if (!to_score(score)) co_return resp::error("ERR value is not a valid float");
    if (is_portable(score)) continue;
    std::vector<std::string_view> question{"ZADD", absent_key, "XX", score, ""};
    co_await ask_server(engine.sender(), call.key(), std::move(question));
  }

  if (!options.empty()) front::forget(*seen);
  for (std::size_t place = 0; place < elements.size() && seen->locks != nullptr; ++place)
    front::note_score(*seen, elements.name(place), to_score(elements.at(place)[0]).value_or(0));
  const auto answers =
      co_await on_elements(engine, zsets, std::move(seen), zsets.add, elements, Effect::writes);
  if (has("incr") == 0) co_return resp::integer(sum_of(answers));
  resp::Writer reply{call.protocol};
  co_return write_score(reply, answers[0].reply).take();
}

Reply zmscore(Engine& engine, Call call, const LiveRule& /*rule*/, Seen seen) {
  const Elements elements{call.words.subspan(2), 1};
  const auto answers =
      co_await on_elements(engine, zsets, std::move(seen), zsets.look_up, elements, Effect::reads);
  resp::Writer reply{call.protocol};
  if (call.spec->name == "zmscore") reply.array(elements.size());
  for (const std::string_view score : in_order(answers, elements.size())) write_score(reply, score);
  co_return reply.take();
}

/// ZCOUNT and ZLEXCOUNT.
Reply zcount(Engine& engine, Call call, const LiveRule& /*rule*/, Seen seen) {
  Reader reader{engine.store(), zsets, std::move(seen)};
  const Window window{call.spec->name == "zlexcount", call.words[2], call.words[3]};
  if (!window.fault().empty()) co_return resp::error(window.fault());
  co_await window.check_dialect(engine.sender(), call.key());
  const std::uint64_t count = co_await count_in(reader, window);
  co_return resp::integer(static_cast<std::int64_t>(count));
}

Reply zrange(Engine& engine, Call call, const LiveRule& /*rule*/, Seen seen) {
  Range range;
  const std::string_view fault = range.parse(call.spec->name, call.words.subspan(2));
  if (!fault.empty()) co_return resp::error(fault);
  co_await range.window.check_dialect(engine.sender(), call.key());
  Reader reader{engine.store(), zsets, std::move(seen)};
  const Members members = co_await read(reader, range);
  MemberWriter writer{call.protocol, members.size(), range.with_scores};
  LongReply reply;
  for (std::size_t at = 0; at < members.size(); ++at) {
    writer.add(members.words[2 * at], members.words[2 * at + 1]);
    if ((at + 1) % members_per_turn != 0) continue;
    reply.add(writer.take());
    co_await give_way(reader.clock());
  }
  reply.add(writer.take());
  co_return co_await reply.join(reader.clock(), "");
}

Reply zrem(Engine& engine, Call call, const LiveRule& rule, Seen seen) {
  front::forget(*seen);
  return remove_named<zsets>(engine, call, rule, std::move(seen));
}

Reply zremrange(Engine& engine, Call call, const LiveRule& rule, Seen seen) {
  Range range;
  const std::string_view fault = range.parse(call.spec->name, call.words.subspan(2));
  if (!fault.empty()) co_return resp::error(fault);
  co_await range.window.check_dialect(engine.sender(), call.key());
  co_await insist_on_locks(engine, rule, *seen);
  io::Task<std::int64_t> removal = seen->locks != nullptr ? front::remove_range(engine, seen, range)
                                                          : remove_range(engine.store(), seen, range);
  const std::int64_t removed = co_await std::move(removal);
  co_return resp::integer(removed);
}

Reply zpop(Engine& engine, Call call, const LiveRule& rule, Seen seen) {
  if (call.words.size() > 3) co_return resp::error(resp::syntax_error);
  const bool counted = call.words.size() == 3;
  const std::int64_t count = counted ? resp::to_integer(call.words[2]).value_or(-1) : 1;
  if (count < 0) co_return resp::error("ERR value is out of range, must be positive");
  const bool highest = call.spec->name == "zpopmax";
  co_await insist_on_locks(engine, rule, *seen);
  const auto way = seen->locks != nullptr ? front::pop : pop;
  const auto popped = co_await way(engine, std::move(seen), highest, count);
  if (!counted && !popped.empty())
    co_return resp::Writer{call.protocol}.array(2).bulk(popped[0].name).real(popped[0].score).take();
  MemberWriter reply{call.protocol, popped.size(), true};
  for (const Popped& each : popped) reply.add(each.name, each.score);
  co_return reply.take();
}

Reply zrandmember(Engine& engine, Call call, const LiveRule& /*rule*/, Seen seen) {
  const Reader reader{engine.store(), zsets, std::move(seen)};
  if (call.words.size() == 2) co_return co_await pick_one(reader, names, call.protocol);
  const std::int64_t count = co_await read_pick_count(call.words, "withscores");
  const bool with_scores = call.words.size() > 3;
  const Projection projection = with_scores ? pairs : names;
  const auto picked = co_await pick(reader, count, projection);
  MemberWriter reply{call.protocol, picked.size(), with_scores};
  for (const std::string_view frames : picked) {
    const std::size_t size = resp::Framer{}.scan(frames).size;
    reply.add(resp::payload(frames.substr(0, size)), with_scores ? resp::payload(frames.substr(size)) : "");
  }
  co_return reply.take();
}

constexpr auto handlers = std::to_array<Handler>({
    {"zadd", zadd, one_pair, has_few_words},
    {"zincrby", zadd, one_pair, has_few_words},
    {"zscore", zmscore, one_element<1>, has_few_words},
    {"zmscore", zmscore, one_element<1>},
    {"zrem", zrem, nullptr, has_few_words},
    {"zcard", count_all<zsets>},
    {"zcount", zcount},
    {"zlexcount", zcount},
    {"zrank", zrank},
    {"zrevrank", zrank},
    {"zrange", zrange},
    {"zrevrange", zrange},
    {"zrangebyscore", zrange},
    {"zrevrangebyscore", zrange},
    {"zrangebylex", zrange},
    {"zrevrangebylex", zrange},
    {"zremrangebyrank", zremrange, nullptr, has_few_words},
    {"zremrangebyscore", zremrange, nullptr, has_few_words},
    {"zremrangebylex", zremrange, nullptr, has_few_words},
    {"zpopmin", zpop, nullptr, pops_few},
    {"zpopmax", zpop, nullptr, pops_few},
    {"zscan", scan_step<zsets>},
    {"zrandmember", zrandmember},
});

class SortedForm final : public CollectionForm {
 public:
  SortedForm() : CollectionForm(config::Strategy::bucketed_zset, zsets, handlers) {}

  void bind(CommandSpec& spec) const override {
    SplitForm::bind(spec);
    if (is_among(spec.name, "zdiff zdiffstore zinter zintercard zinterstore zunion zunionstore"))
      spec.across = algebra;
    if (spec.name == "zmpop") spec.across = zmpop;
    if (spec.name == "zrangestore") spec.across = zrangestore;
  }

  io::Task<Served> read_together(Engine& engine, std::span<const Call> calls, const LiveRule& rule,
                                 Seen seen) const override {
    return read_with_ranks(engine, calls, rule, std::move(seen));
  }

  [[nodiscard]] std::vector<std::string> touches(const Call& call, const LiveRule& /*rule*/,
                                                 const parts::Sighting& seen) const override {
    const std::string& name = call.spec->name;
    if (!is_split(zsets, seen) || !call.spec->has("@sortedset")) return {seen.key};
    const parts::Layout& layout = seen.descriptor->layout;
    const bool adds = name == "zadd" || name == "zincrby";
    const bool names_members = adds || name == "zscore" || name == "zmscore" || name == "zrem";
    parts::PartSet buckets = names_members ? parts::PartSet{} : layout.parts;
    for (std::size_t at = adds ? first_score(call) + 1 : 2; names_members && at < call.words.size();
         at += adds ? 2 : 1) {
      buckets.add(parts::bucket_of(call.words[at], bucket_count(seen)));
    }
    std::vector<std::string> touched;
    touched.reserve(buckets.size());
    for (const std::uint32_t bucket : buckets.list()) touched.push_back(layout.name(bucket));
    return touched;
  }
};

}  // namespace

}  // namespace keyfan::bucketed::sorted

const keyfan::SplitForm& keyfan::bucketed::zset_form() {
  static const sorted::SortedForm one;
  return one;
}
