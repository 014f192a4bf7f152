#include "forms/bucketed/elements.hpp"

#include <algorithm>
#include <array>
#include <optional>

#include "forms/bucketed/emptiness.hpp"
#include "parts/failures.hpp"
#include "parts/locks/locks.hpp"
#include "parts/through.hpp"
#include "resp/framer.hpp"

namespace keyfan::bucketed {
namespace {

// Not MULTI, which a full Redis refuses.
const cluster::Script remove_script{
    "allow-oom",
#include "forms/bucketed/remove.lua.inc"
};

/// The replies to a command's batches, in their order, from under the locks of a transaction.
io::Task<std::vector<Answer>> under_locks(parts::Seen seen, std::string name, Elements elements,
                                          Effect effect) {
  std::vector<Wave> waves = waves_of(elements, elements.places(), bucket_count(*seen));
  std::vector<parts::PartWork> work;
  std::vector<Answer> answers;
  for (const Wave& wave : waves) {
    for (const Batch& batch : wave) {
      std::vector<std::string_view> words = batch.words(elements);
      words.insert(words.begin(), name);
      work.push_back({.part = batch.bucket,
                      .words = std::move(words),
                      .first = 1 + elements.options.size() + (elements.counted ? 1 : 0) + elements.name_at,
                      .stride = elements.stride,
                      .changed = effect == Effect::reads ? 0 : batch.places.size(),
                      .grows = effect == Effect::writes});
      answers.push_back({batch.places});
    }
  }
  std::vector<resp::Frame> replies = co_await seen->locks->run(*seen, std::move(work));
  for (std::size_t i = 0; i < replies.size(); ++i) {
    if (resp::is_error(replies[i])) co_await io::fail(std::string{resp::payload(replies[i])});
    answers[i].reply = std::move(replies[i]);
  }
  co_return std::move(answers);
}

/// One command of many elements on its way through the buckets.
class FanOut {
 public:
  FanOut(Engine& engine, const Collection& type, parts::Seen seen, std::string_view name, Elements elements,
         Effect effect)
      : engine_(engine),
        type_(type),
        seen_(std::move(seen)),
        name_(name),
        elements_(elements),
        effect_(effect == Effect::glances ? Effect::reads : effect),
        is_strict_(!engine.is_relaxed(engine.rules()->find(seen_->key)) && effect != Effect::glances),
        began_(engine.store().now()) {}

  io::Task<> run() {
    parts::Store& store = engine_.store();
    std::optional<parts::Patience> patience;
    std::vector<std::size_t> pending = elements_.places();
    while (true) {
      const std::size_t answered = answers.size();
      pending = co_await send(std::move(pending));
      if (pending.empty()) break;
      if (is_strict_) co_await io::start_over();
      if (!patience || answers.size() > answered) patience.emplace(store.sender());
      if (seen_->descriptor) {
        seen_ = co_await parts::reopen(store, seen_, *patience);
      } else {
        co_await patience->wait();
        seen_ = co_await store.open(seen_->key);
      }
      if (seen_->exists() && seen_->type != parts::name_of(type_.kind)) {
        co_await io::fail(std::string{resp::wrong_type});
      }
    }
    if (!seen_->descriptor) {
      if (effect_ == Effect::writes) engine_.sample(seen_->key);
    } else if (emptied_) {
      co_await end_when_empty(store, type_, seen_, *emptied_);
    }
    co_return {};
  }

  std::vector<Answer> answers;
  bool may_have_run = false;

 private:
  /// Gives the elements that did not run because the key is, or may be, no longer as it was seen.
  io::Task<std::vector<std::size_t>> send(std::vector<std::size_t> places) {
    std::vector<std::size_t> turned_back;
    std::vector<Wave> waves = waves_of(elements_, places, seen_->descriptor ? bucket_count(*seen_) : 1);
    const bool is_spread = is_strict_ && (waves.size() > 1 || waves[0].size() > 1);
    if (is_spread && effect_ != Effect::reads) co_await io::fail(parts::needs_locks());
    for (Wave& wave : waves) {
      const bool lease_ended =
          &wave != &waves.front() && engine_.store().now() - seen_->asked >= parts::lease_time;
      if (!turned_back.empty() || lease_ended) {
        for (const Batch& batch : wave)
          turned_back.insert(turned_back.end(), batch.places.begin(), batch.places.end());
        continue;
      }
      std::vector<cluster::Command> commands;
      commands.reserve(wave.size());
      for (const Batch& batch : wave) {
        commands.push_back(command_for(batch));
        if (batch.bytes > cluster::bulky_bytes) commands.back().via(cluster::Line::bulk);
      }
      for (std::size_t i = 0; is_spread && i < wave.size(); ++i)
        commands.push_back(cluster::Command::on_key(
            "PTTL", parts::sign_of_change(seen_->descriptor->layout.name(wave[i].bucket))));
      auto replies = co_await cluster::frames(engine_.sender(), std::move(commands));

      std::string error;
      std::int64_t accepted = 0;
      for (std::size_t i = 0; i < wave.size(); ++i) {
        if (resp::is_wrong_type(replies[i])) {
          turned_back.insert(turned_back.end(), wave[i].places.begin(), wave[i].places.end());
        } else if (!resp::is_error(replies[i])) {
          accepted += std::ssize(wave[i].places);
          accept(std::move(wave[i]), std::move(replies[i]));
        } else if (error.empty() || io::Fault::of(error).did_not_run()) {
          error = resp::payload(replies[i]);
        }
      }
      if (!error.empty()) co_await io::fail(std::move(error));
      if (seen_->descriptor) co_await engine_.store().check_fresh(seen_);
      if (is_spread && may_be_torn(std::span{replies}.subspan(wave.size())))
        co_await io::fail(parts::needs_locks());
      if (effect_ != Effect::reads)
        co_await parts::wait_for_mover(engine_.store(), seen_, wave.front().bucket, accepted);
    }
    co_return std::move(turned_back);
  }

  /// Whether a transaction may have changed a bucket since the read began. Its PTTL, read last, tells.
  [[nodiscard]] bool may_be_torn(std::span<const resp::Frame> signs) const {
    constexpr parts::Millis rounding{2};
    const auto window = std::chrono::ceil<parts::Millis>(engine_.store().now() - began_) + rounding;
    return window >= parts::sign_time || std::ranges::any_of(signs, [window](const resp::Frame& sign) {
             const auto left = resp::to_integer(resp::payload(sign));
             return !left || parts::sign_time - parts::Millis{*left} <= window;
           });
  }

  [[nodiscard]] cluster::Command command_for(const Batch& batch) const {
    const std::vector<std::string_view> words = batch.words(elements_);
    if (!seen_->descriptor) return cluster::Command::on_key(name_, seen_->key, words);
    if (effect_ == Effect::reads) return parts::on_part(*seen_, batch.bucket, name_, words);
    if (effect_ != Effect::removes || is_moving(*seen_)) {
      return parts::on_part(*seen_, batch.bucket, name_, words, batch.names(elements_));
    }
    const parts::Layout& layout = seen_->descriptor->layout;
    return cluster::Command::eval(remove_script, layout.slot(batch.bucket), 1, layout.name(batch.bucket),
                                  type_.length, name_, words);
  }

  void accept(Batch batch, resp::Frame reply) {
    may_have_run = effect_ != Effect::reads;
    if (effect_ == Effect::removes && seen_->descriptor) {
      bool some_left = false;
      if (!is_moving(*seen_)) {
        const resp::Value counts = resp::Value::parse(reply);
        reply = resp::integer(counts[0].integer);
        some_left = counts[1].integer > 0;
      }
      if (!some_left && resp::payload(reply) != "0") emptied_ = batch.bucket;
    }
    if (effect_ == Effect::may_remove) emptied_ = batch.bucket;
    answers.push_back({std::move(batch.places), std::move(reply)});
  }

  Engine& engine_;
  const Collection& type_;
  parts::Seen seen_;
  std::string_view name_;
  Elements elements_;
  Effect effect_;
  /// Then a write is one command, and a read is never pieced together from several tries.
  bool is_strict_;
  io::Instant began_;
  std::optional<std::uint32_t> emptied_;  ///< A bucket that may have lost its last element.
};

}  // namespace

void aim(const Call& call, const parts::Layout& layout, Shortcut& shortcut, std::size_t name_at) {
  thread_local std::string name;
  const std::uint32_t bucket = parts::bucket_of(call.words[name_at], layout.parts.size());
  layout.name(bucket, name);
  const std::array<std::string_view, 2> head{call.words[0], name};
  shortcut.wire = resp::request(head, call.words.subspan(2));
  shortcut.slot = layout.slot(bucket);
  shortcut.element = static_cast<std::uint32_t>(std::hash<std::string_view>{}(call.words[name_at])) | 1;
}

Reply on_element(Engine& engine, Call call, parts::Seen seen, Effect effect) {
  if (seen->locks != nullptr) {
    const Elements one{call.words.subspan(2), call.words.size() - 2};
    auto answers = co_await under_locks(seen, resp::upper_case(call.spec->name), one, effect);
    co_return std::move(answers[0].reply);
  }
  const std::uint32_t bucket = parts::bucket_of(call.words[2], bucket_count(*seen));
  const resp::Words touched = call.words.subspan(2, effect == Effect::reads ? 0 : 1);
  cluster::Command command =
      parts::on_part(*seen, bucket, resp::upper_case(call.spec->name), call.words.subspan(2), touched);
  resp::Frame reply = co_await cluster::frame(engine.sender(), std::move(command));
  if (resp::is_wrong_type(reply)) co_await io::start_over();
  co_await engine.store().check_fresh(seen);
  co_return std::move(reply);
}

io::Task<std::vector<Answer>> on_elements(Engine& engine, const Collection& type, parts::Seen seen,
                                          std::string_view name, Elements elements, Effect effect) {
  const Effect if_locked = effect == Effect::glances ? Effect::reads : effect;
  if (seen->locks != nullptr) co_return co_await under_locks(seen, std::string{name}, elements, if_locked);
  FanOut fan_out{engine, type, std::move(seen), name, elements, effect};
  const auto result = co_await io::attempt(fan_out.run());
  co_await io::took_effect(fan_out.may_have_run);
  if (!result) co_await io::fail(result.failure);
  co_return std::move(fan_out.answers);
}

io::Task<> insist_on_locks(const Engine& engine, const LiveRule& rule, const parts::Sighting& seen) {
  if (seen.locks == nullptr && !engine.is_relaxed(&rule)) co_await io::fail(parts::needs_locks());
  co_return {};
}

std::int64_t sum_of(const std::vector<Answer>& answers) {
  std::int64_t sum = 0;
  for (const Answer& answer : answers) sum += resp::to_integer(resp::payload(answer.reply)).value_or(0);
  return sum;
}

std::vector<std::string_view> in_order(const std::vector<Answer>& answers, std::size_t count) {
  std::vector<std::string_view> ordered(count);
  for (const Answer& answer : answers) {
    const std::vector<std::string_view> frames = resp::elements(answer.reply);
    for (std::size_t i = 0; i < frames.size(); ++i) ordered[answer.places[i]] = frames[i];
  }
  return ordered;
}

resp::Frame array_of(const std::vector<Answer>& answers, std::size_t count, resp::Protocol protocol) {
  resp::Writer reply{protocol};
  reply.array(count);
  for (const std::string_view frame : in_order(answers, count)) {
    resp::is_null(frame) ? reply.null() : reply.raw(frame);
  }
  return reply.take();
}

}  // namespace keyfan::bucketed
