#include "forms/bucketed/sorted/ranks.hpp"

#include <algorithm>

#include "forms/bucketed/collections.hpp"
#include "forms/bucketed/sorted/window.hpp"
#include "forms/splitting/reads.hpp"
#include "resp/framer.hpp"

namespace keyfan::bucketed::sorted {
namespace {

using Calls = std::span<const Call>;

const cluster::Script rank_script{
    "no-writes",
#include "forms/bucketed/sorted/rank.lua.inc"
};

const cluster::Script ranks_script{
    "no-writes",
#include "forms/bucketed/sorted/ranks.lua.inc"
};

constexpr std::size_t most_ties = 16;

struct Standing {
  std::uint64_t rank = 0;
  std::string score;
};

bool is_reverse(const Call& call) { return call.spec->name == "zrevrank"; }
bool is_rank(const Call& call) { return is_reverse(call) || call.spec->name == "zrank"; }
bool is_count(const Call& call) { return call.spec->name == "zcard"; }

/// Redis's error, if any. Only Redis 7.2 and later let an option come this far.
std::string fault_in(const Call& rank) {
  if (rank.words.size() > 4) return resp::wrong_arity(rank.spec->name);
  return rank.words.size() == 3 || is_option(rank.words[3], "withscore") ? ""
                                                                         : std::string{resp::syntax_error};
}

resp::Frame reply_to(const Call& call, const std::optional<Standing>& found) {
  const bool with_score = call.words.size() > 3;
  resp::Writer reply{call.protocol};
  if (!found) return (with_score ? reply.null_array() : reply.null()).take();
  if (!is_rank(call)) return reply.real(found->score).take();
  const auto rank = static_cast<std::int64_t>(found->rank);
  return (with_score ? reply.array(2).integer(rank).real(found->score) : reply.integer(rank)).take();
}

/// Nothing if the member is absent.
io::Task<std::optional<Standing>> standing_of(Reader& reader, std::string member, bool reverse) {
  const std::uint32_t own = parts::bucket_of(member, reader.buckets);
  std::vector<Query> query;
  query.push_back({own, {}, {reverse ? "ZREVRANK" : "ZRANK", member}, &rank_script});
  const auto replies = co_await reader.ask(std::move(query));
  const resp::Value found = resp::Value::parse(replies[0]);
  if (found.items.empty()) co_return std::nullopt;

  const std::string& score = found[0].text;
  auto rank = static_cast<std::uint64_t>(found[1].integer);

  // Native commands cost a tenth of the script, which only a long run of equal scores needs.
  std::vector<Query> queries;
  queries.reserve(2 * std::size_t{reader.buckets});
  const Query counting{0, "ZCOUNT", {reverse ? '(' + score : "-inf", reverse ? "+inf" : '(' + score}};
  const Query listing{0, "ZRANGEBYSCORE", {score, score, "LIMIT", "0", std::to_string(most_ties)}};
  for (std::uint32_t bucket = 0; bucket < reader.buckets; ++bucket) {
    if (bucket == own) continue;
    queries.emplace_back(counting).bucket = bucket;
    queries.emplace_back(listing).bucket = bucket;
  }
  const auto answers = co_await reader.ask(std::move(queries));
  const Window ahead = Window{}.past(member, score, !reverse);
  std::vector<Query> crowded;
  for (std::uint32_t i = 0; i < answers.size() / 2; ++i) {
    const std::vector<std::string_view> ties = resp::elements(answers[2 * std::size_t{i} + 1]);
    if (ties.size() == most_ties) {
      crowded.push_back(size_of(i < own ? i : i + 1, ahead));
      continue;
    }
    rank += number_in(answers[2 * std::size_t{i}]);
    rank += std::ranges::count_if(
        ties, [&](std::string_view tie) { return (resp::payload(tie) > member) == reverse; });
  }
  const auto counts = co_await reader.ask(std::move(crowded));
  for (const resp::Frame& count : counts) rank += number_in(count);
  co_return Standing{rank, score};
}

/// One command's member, if it names one.
struct Subject {
  std::string member;
  std::optional<std::uint32_t> bucket;
  std::string ranked_by;  ///< The score that other buckets are asked about; empty if they are not.
  std::string score;      ///< Empty if it is absent.
  std::uint64_t before = 0;

  [[nodiscard]] bool concerns(std::uint32_t some) const { return some == bucket || !ranked_by.empty(); }
};

io::Task<std::vector<Subject>> subjects_of(Reader& reader, Calls calls) {
  std::vector<Subject> subjects;
  subjects.reserve(calls.size());
  std::vector<Query> queries;
  for (const Call& call : calls) {
    Subject& subject = subjects.emplace_back();
    if (is_count(call)) continue;
    const std::uint32_t bucket = parts::bucket_of(call.words[2], reader.buckets);
    subject = {std::string{call.words[2]}, bucket};
    if (is_rank(call)) queries.push_back({bucket, "ZSCORE", {subject.member}});
  }
  const auto scores = co_await reader.ask(std::move(queries));
  auto score = scores.begin();
  for (std::size_t i = 0; i < calls.size(); ++i) {
    if (is_rank(calls[i])) subjects[i].ranked_by = resp::Value::parse(*score++).text;
  }
  co_return std::move(subjects);
}

Query placing(const std::vector<Subject>& subjects, std::uint32_t bucket) {
  Query query{.bucket = bucket, .script = &ranks_script};
  query.arguments.reserve(2 * subjects.size());
  for (const Subject& subject : subjects) {
    if (!subject.concerns(bucket)) continue;
    query.arguments.push_back(subject.bucket == bucket ? "" : subject.ranked_by);
    query.arguments.push_back(subject.member);
  }
  return query;
}

io::Task<Served> place_all(Engine& engine, Calls calls, parts::Seen seen) {
  Reader reader{engine.store(), zsets, std::move(seen)};
  std::vector<Subject> subjects = co_await subjects_of(reader, calls);
  std::vector<Query> queries;
  queries.reserve(reader.buckets);
  for (std::uint32_t bucket = 0; bucket < reader.buckets; ++bucket)
    queries.push_back(placing(subjects, bucket));
  const auto replies = co_await reader.ask(std::move(queries));

  std::uint64_t size = 0;
  for (std::uint32_t bucket = 0; bucket < reader.buckets; ++bucket) {
    const resp::Value places = resp::Value::parse(replies[bucket]);
    auto before = places[0].items.begin();
    auto score = places[1].items.begin();
    for (Subject& subject : subjects) {
      if (subject.concerns(bucket)) subject.before += (before++)->integer;
      if (subject.bucket == bucket) subject.score = (score++)->text;
    }
    size += places[2].integer;
  }
  Served served;
  for (std::size_t i = 0; i < calls.size(); ++i) {
    const Subject& subject = subjects[i];
    if (is_rank(calls[i]) && !subject.score.empty() && subject.score != subject.ranked_by) break;
    std::optional<Standing> found;
    if (!subject.score.empty())
      found = {is_reverse(calls[i]) ? size - 1 - subject.before : subject.before, subject.score};
    served.emplace_back(is_count(calls[i]) ? resp::integer(static_cast<std::int64_t>(size))
                                           : reply_to(calls[i], found));
  }
  co_return std::move(served);
}

}  // namespace

Reply zrank(Engine& engine, Call call, const LiveRule& /*rule*/, parts::Seen seen) {
  if (const std::string fault = fault_in(call); !fault.empty()) co_return resp::error(fault);
  Reader reader{engine.store(), zsets, std::move(seen)};
  const auto found = co_await standing_of(reader, std::string{call.words[2]}, is_reverse(call));
  co_return reply_to(call, found);
}

io::Task<Served> read_with_ranks(Engine& engine, Calls calls, const LiveRule& rule, parts::Seen seen) {
  const auto fits = [](const Call& call) {
    return is_rank(call) ? fault_in(call).empty() : is_count(call) || call.spec->name == "zscore";
  };
  const Calls some{calls.begin(), std::ranges::find_if_not(calls, fits)};
  if (std::ranges::count_if(some, is_rank) < 2) {
    // A rank takes two steps, so nothing can run beside it.
    const Calls before{calls.begin(), std::find_if(calls.begin() + 1, calls.end(), is_rank)};
    co_return co_await splitting::read_in_order(engine, before, rule, std::move(seen));
  }
  auto served = co_await io::attempt(place_all(engine, some, std::move(seen)));
  co_return std::move(served.value).value_or(Served(some.size()));
}

}  // namespace keyfan::bucketed::sorted
