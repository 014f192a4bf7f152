#include <algorithm>

#include "forms/bucketed/elements.hpp"
#include "forms/bucketed/reader.hpp"
#include "forms/bucketed/whole.hpp"
#include "forms/splitting/splitting.hpp"

namespace keyfan::bucketed {
namespace {

using cluster::Command;

/// Above the default `split_at`, so that a key that is not big is one page.
constexpr std::uint64_t plain_page = 8192;
constexpr std::uint64_t split_page = 4096;
constexpr std::uint64_t bucket_page = 1024;

bool is_packed(const Engine& engine, std::string_view key) {
  const LiveRule* rule = engine.rules()->find(key);
  return rule != nullptr && form_of(*rule).packs;
}

/// A command on a key that was plain.
Reply on_plain_key(Engine& engine, Command command) {
  resp::Frame reply = co_await cluster::frame(engine.sender(), std::move(command));
  if (resp::is_wrong_type(reply)) co_await io::start_over();
  if (resp::is_error(reply)) co_await io::fail(std::string{resp::payload(reply)});
  co_return std::move(reply);
}

}  // namespace

io::Task<std::optional<resp::Frame>> try_natively(Engine& engine, Call call) {
  if (!call.is_in_one_slot()) co_return std::nullopt;
  std::vector<std::string_view> may_grow;
  bool splits = false;
  for (const cluster::KeyPosition& position : call.keys) {
    const std::string_view key = call.words[position.word];
    const LiveRule* rule = engine.rules()->find(key);
    if (rule == nullptr) continue;
    const Form& form = form_of(*rule);
    if (form.packs) co_return std::nullopt;
    splits |= form.splits;
    if (position.written && form.splits_kind(call.spec->kind)) may_grow.push_back(key);
  }
  if (!splits) co_return co_await cluster::frame(engine.sender(), as_sent(call));

  auto reply = co_await io::attempt(splitting::on_plain(engine, call));
  if (!reply && reply.failure.is_outdated()) co_return std::nullopt;
  if (!reply) co_await io::fail(reply.failure);
  for (const std::string_view key : may_grow) engine.sample(key);
  co_return std::move(*reply);
}

io::Task<std::vector<Operand>> Operand::open_all(Engine& engine, resp::Words keys, bool or_sorted,
                                                 const stores::Hold* hold) {
  std::vector<io::Task<Operand>> looks;
  looks.reserve(keys.size());
  for (const std::string_view key : keys) looks.push_back(open(engine, std::string{key}, or_sorted, hold));
  return io::all(std::move(looks));
}

io::Task<Operand> Operand::open(Engine& engine, std::string key, bool or_sorted, const stores::Hold* hold) {
  if (hold != nullptr && hold->seen()->key != key) hold = nullptr;
  parts::Seen seen = hold != nullptr ? hold->seen() : nullptr;
  if (!seen) seen = co_await engine.store().open(key);
  const Collection& type = or_sorted && seen->type == parts::name_of(zsets.kind) ? zsets : sets;
  Operand operand{engine, type, seen};
  operand.hold_ = hold;
  if (!seen->exists() && is_packed(engine, key)) {
    std::vector<std::string> words{"TYPE", key};
    const resp::Frame hidden = co_await engine.step(std::move(words));
    if (resp::is_error(hidden)) co_await io::fail(std::string{resp::payload(hidden)});
    // Any other type is of a key that was made after the first look.
    if (resp::payload(hidden) == "string") co_await io::fail(std::string{resp::wrong_type});
  }
  if (!seen->exists()) co_return std::move(operand);
  if (seen->type != parts::name_of(type.kind)) co_await io::fail(std::string{resp::wrong_type});

  std::vector<std::uint64_t> sizes;
  if (seen->descriptor) {
    Reader reader{engine.store(), type, seen};
    sizes = co_await reader.sizes(0, reader.buckets);
  } else {
    const resp::Frame size = co_await on_plain_key(engine, Command::on_key(type.length, key));
    sizes.push_back(resp::to_number<std::uint64_t>(resp::payload(size)).value_or(0));
  }
  for (std::uint32_t bucket = 0; bucket < sizes.size(); ++bucket) {
    operand.size_ += sizes[bucket];
    if (sizes[bucket] > 0) operand.unread_.push_back({bucket, sizes[bucket]});
  }
  co_return std::move(operand);
}

/// A long command outlasts the time for which one look at a descriptor is trusted.
io::Task<> Operand::renew() {
  if (hold_ != nullptr) seen_ = hold_->seen();
  if (hold_ != nullptr || engine_->store().now() - seen_->asked < parts::lease_time) co_return {};
  parts::Seen now = co_await engine_->store().lease(seen_->key);
  if (!now->descriptor || now->descriptor->layout.id != seen_->descriptor->layout.id)
    co_await io::start_over();
  seen_ = std::move(now);
  co_return {};
}

io::Task<std::vector<resp::Frame>> Operand::scan(std::span<const Unread> buckets) {
  if (!seen_->descriptor) {
    Command command =
        Command::on_key(type_->scan, seen_->key, buckets[0].cursor, "COUNT", plain_page * type_->width);
    if (size_ > bucket_page) command.via(cluster::Line::bulk);
    std::vector<resp::Frame> replies(1);
    replies[0] = co_await on_plain_key(*engine_, std::move(command));
    co_return std::move(replies);
  }
  std::vector<Query> queries;
  queries.reserve(buckets.size());
  for (const Unread& from : buckets) {
    queries.push_back({from.bucket,
                       type_->scan,
                       {std::to_string(from.cursor), "COUNT", std::to_string(bucket_page * type_->width)}});
  }
  co_await renew();
  Reader reader{engine_->store(), *type_, seen_};
  co_return co_await reader.ask(std::move(queries), cluster::Line::bulk);
}

io::Task<std::vector<Member>> Operand::page() {
  std::vector<Member> members;
  std::vector<Unread> buckets;
  for (std::uint64_t taken = 0; taken < split_page && !unread_.empty(); unread_.pop_back()) {
    taken += std::min(unread_.back().size, bucket_page);
    buckets.push_back(std::move(unread_.back()));
  }
  if (buckets.empty()) co_return std::move(members);

  const auto replies = co_await scan(buckets);
  for (std::size_t i = 0; i < buckets.size(); ++i) {
    const Page found{replies[i]};
    const bool is_whole = buckets[i].cursor == 0 && found.cursor == 0;
    const std::vector<std::string_view> frames = resp::elements(found.array);
    for (std::size_t at = 0; at < frames.size(); at += type_->width) {
      Member member{std::string{resp::payload(frames[at])}, {}};
      if (is_sorted()) member.score = resp::payload(frames[at + 1]);
      if (is_whole || buckets[i].given.insert(member.name).second) members.push_back(std::move(member));
    }
    buckets[i].cursor = found.cursor;
    if (found.cursor != 0) unread_.push_back(std::move(buckets[i]));
  }
  co_return std::move(members);
}

io::Task<std::vector<Answer>> Operand::look_up_aside(Elements elements) {
  Reader reader{engine_->store(), *type_, hold_->seen()};
  std::vector<Answer> answers;
  const std::vector<Wave> waves = waves_of(elements, elements.places(), reader.buckets);
  for (const Wave& wave : waves) {
    std::vector<Query> queries;
    for (const Batch& batch : wave) {
      const auto names = batch.words(elements);
      queries.push_back({batch.bucket, type_->look_up, {names.begin(), names.end()}});
    }
    auto replies = co_await reader.ask(std::move(queries), cluster::Line::bulk);
    for (std::size_t i = 0; i < wave.size(); ++i) answers.push_back({wave[i].places, std::move(replies[i])});
  }
  co_return std::move(answers);
}

io::Task<std::vector<std::optional<std::string>>> Operand::look_up(std::span<const Member> members) {
  std::vector<std::optional<std::string>> scores(members.size());
  if (members.empty() || size_ == 0) co_return std::move(scores);
  std::vector<std::string_view> names;
  names.reserve(members.size());
  for (const Member& member : members) names.emplace_back(member.name);

  const Elements elements{names, 1};
  std::vector<Answer> answers;
  if (!seen_->descriptor && names.size() <= plain_page) {
    // As one command, it sees the key at one moment.
    Command command = Command::on_key(type_->look_up, seen_->key, names);
    if (names.size() > bucket_page) command.via(cluster::Line::bulk);
    resp::Frame reply = co_await on_plain_key(*engine_, std::move(command));
    answers.push_back({elements.places(), std::move(reply)});
  } else if (hold_ != nullptr) {
    answers = co_await look_up_aside(elements);
  } else {
    if (seen_->descriptor) co_await renew();
    answers = co_await on_elements(*engine_, *type_, seen_, type_->look_up, elements, Effect::glances);
  }
  const std::vector<std::string_view> frames = in_order(answers, names.size());
  for (std::size_t i = 0; i < frames.size(); ++i) {
    if (!says_absent(frames[i])) scores[i].emplace(is_sorted() ? resp::payload(frames[i]) : "");
  }
  co_return std::move(scores);
}

}  // namespace keyfan::bucketed
