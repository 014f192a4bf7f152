#include <algorithm>

#include "forms/bucketed/batches.hpp"
#include "forms/bucketed/judge.hpp"
#include "forms/bucketed/size.hpp"
#include "forms/bucketed/whole.hpp"
#include "parts/failures.hpp"

namespace keyfan::bucketed {
namespace {

using cluster::Command;

const cluster::Script fill_script{
    "",
#include "forms/bucketed/fill.lua.inc"
};

constexpr std::size_t most_held = 5000;
constexpr std::size_t most_held_bytes = std::size_t{512} << 10;
/// A plain value is staged under a TTL and not as a draft, since a cluster with no rule has no janitor.
constexpr parts::Millis staged_time{60'000};
constexpr std::string_view lost = "Redis lost some of the new value";

}  // namespace

io::Task<parts::Seen> NewValue::look() {
  return hold_ != nullptr ? io::ready(hold_->seen()) : engine_.store().open(key_);
}

io::Task<> NewValue::delete_key() {
  if (hold_ != nullptr) {
    const bool removed = co_await parts::remove(engine_.store(), hold_->seen());
    if (!removed) co_await io::start_over();
    co_return {};
  }
  std::vector<std::string> words{"UNLINK", key_};
  const resp::Frame reply = co_await engine_.step(std::move(words));
  if (resp::is_error(reply)) co_await io::fail(std::string{resp::payload(reply)});
  co_return {};
}

io::Task<> NewValue::add(std::vector<Member> members) {
  for (Member& member : members) {
    held_bytes_ += member.name.size() + member.score.size();
    held_.push_back(std::move(member));
    if (held_.size() <= most_held && held_bytes_ <= most_held_bytes) continue;
    if (!is_begun()) co_await begin(std::max<std::uint64_t>(expected_, held_.size()));
    co_await flush();
  }
  if (draft_) co_await draft_->keep_alive();
  if (hold_ != nullptr) co_await hold_->keep_alive();
  if (!staged_.empty() && engine_.store().now() - staged_at_ > staged_time / 3) co_await flush();
  co_return {};
}

io::Task<std::vector<std::optional<std::string>>> NewValue::scores_of(std::span<const Member> members) {
  std::vector<std::optional<std::string>> scores(members.size());
  if (!held_.empty()) {
    if (!is_begun()) co_await begin(std::max<std::uint64_t>(expected_, held_.size()));
    co_await flush();
  }
  if (!is_begun()) co_return std::move(scores);

  std::vector<std::string_view> names;
  names.reserve(members.size());
  for (const Member& member : members) names.emplace_back(member.name);
  const Elements elements{names, 1};
  const std::vector<Wave> waves =
      waves_of(elements, elements.places(), draft_ ? draft_->layout.parts.size() : 1);
  for (const Wave& wave : waves) {
    std::vector<Command> commands;
    commands.reserve(wave.size());
    for (const Batch& batch : wave) {
      const std::string name = draft_ ? draft_->layout.name(batch.bucket) : staged_;
      commands.push_back(Command::on_key(type_.look_up, name, batch.words(elements)));
      commands.back().via(cluster::Line::bulk);
    }
    const auto replies = co_await cluster::try_all(engine_.sender(), std::move(commands));
    for (std::size_t i = 0; i < wave.size(); ++i) {
      if (replies[i].is_wrong_type()) co_await io::fail(io::not_run(lost));
      if (replies[i].is_error()) co_await io::fail(replies[i].text);
      for (std::size_t k = 0; k < wave[i].places.size(); ++k) {
        if (!replies[i][k].is_null()) scores[wave[i].places[k]] = replies[i][k].text;
      }
    }
  }
  co_return std::move(scores);
}

io::Task<std::int64_t> NewValue::install() {
  if (hold_ != nullptr) co_await hold_->confirm();
  if (!is_begun() && held_.empty()) {
    co_await delete_key();
    co_return 0;
  }
  if (!is_begun()) co_await begin(held_.size());
  const bool plain = !draft_;
  bool installed = false;
  if (plain) {
    if (hold_ == nullptr) installed = co_await stage(key_);
    if (!installed) {
      // Only a draft can succeed a split key.
      co_await begin_draft(1);
      co_await stage(draft_->layout.name(0));
    }
  } else {
    co_await flush();
  }
  const parts::Expiry never = parts::Expiry::set(std::nullopt);
  for (parts::Patience patience{engine_.sender()}; !installed;) {
    const parts::Seen seen = co_await look();
    installed = co_await parts::install(engine_.store(), seen, *draft_, never, plain);
    if (!installed && hold_ != nullptr) co_await io::start_over();
    if (!installed) co_await patience.wait();
  }
  // Its size was a guess.
  if (engine_.rules()->find(key_) != nullptr) engine_.sample(key_);
  co_return written_;
}

io::Task<> NewValue::begin(std::uint64_t members) {
  const auto rules = engine_.rules();
  const auto count = static_cast<double>(members);
  const double bytes = count * static_cast<double>(held_bytes_) / static_cast<double>(held_.size());
  const std::uint32_t buckets = co_await buckets_for_new(engine_, type_, rules->find(key_), count, bytes);
  if (buckets > 0 && engine_.store().can_spread(key_, buckets)) co_return co_await begin_draft(buckets);
  staged_ = std::string{parts::reserved_prefix} + "staged:{" +
            std::string{cluster::tag_for(cluster::slot_of(key_))} + "}" +
            std::to_string(engine_.store().random());
  co_return {};
}

io::Task<> NewValue::begin_draft(std::uint32_t buckets) {
  parts::Store& store = engine_.store();
  const LiveRule* rule = engine_.rules()->find(key_);
  parts::Layout layout = layout_for(store, type_, key_, rule != nullptr ? *rule : LiveRule{}, buckets);
  const parts::Seen seen = co_await look();
  parts::Draft draft = co_await parts::Draft::begin(store, seen, std::move(layout));
  draft_.emplace(std::move(draft));
  co_return {};
}

std::vector<std::string_view> NewValue::held_words() const {
  std::vector<std::string_view> words;
  words.reserve(held_.size() * type_.width);
  for (const Member& member : held_) append_element(type_, member.name, member.score, words);
  return words;
}

io::Task<bool> NewValue::stage(std::optional<std::string> final_name) {
  Command fill = Command::eval(fill_script, cluster::slot_of(key_), final_name ? 2 : 1, staged_);
  if (final_name) fill.add(*final_name);
  fill.add(type_.length, type_.add, written_, staged_time.count(), held_words()).via(cluster::Line::bulk);
  held_.clear();
  held_bytes_ = 0;
  staged_at_ = engine_.store().now();
  const resp::Value reply = co_await cluster::call(engine_.sender(), std::move(fill));
  if (reply.is_null()) co_await io::fail(io::not_run(lost));
  written_ = reply[0].integer;
  co_return reply[1].integer == 1;
}

io::Task<> NewValue::flush() {
  if (!draft_) {
    co_await stage(std::nullopt);
    co_return {};
  }
  const parts::Layout& layout = draft_->layout;
  const std::vector<std::string_view> words = held_words();
  const Elements elements{words, type_.width, type_.name_at};
  const std::vector<Wave> waves = waves_of(elements, elements.places(), layout.parts.size());
  for (const Wave& wave : waves) {
    std::vector<Command> commands;
    commands.reserve(wave.size());
    for (const Batch& batch : wave) {
      commands
          .emplace_back(layout.slot(batch.bucket), type_.add, layout.name(batch.bucket),
                        batch.words(elements))
          .via(cluster::Line::bulk);
    }
    const auto replies = co_await draft_->write(std::move(commands));
    for (const resp::Value& added : replies) written_ += added.integer;
    co_await draft_->keep_alive();
  }
  held_.clear();
  held_bytes_ = 0;
  co_return {};
}

}  // namespace keyfan::bucketed
