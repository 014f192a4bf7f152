#include "engine/events/announce.hpp"

#include <list>
#include <map>

#include "engine/events/catalogue.hpp"
#include "engine/events/classes.hpp"
#include "parts/endings.hpp"
#include "resp/framer.hpp"

namespace keyfan::events {
namespace {

using cluster::Command;

const cluster::Script publish_script{
    "allow-oom",
#include "engine/events/publish.lua.inc"
};

constexpr std::string_view mark = "keyfan:event:";

const LiveRule* hiding_rule(const RuleSet& rules, std::string_view key) {
  const LiveRule* rule = rules.find(key);
  return traits_of(rule).hides_keys() ? rule : nullptr;
}

/// A key that a command may write.
struct Subject {
  const LiveRule* rule = nullptr;
  Teller teller = Teller::proxy;
  bool was_absent = false;
  std::vector<std::string_view> events;
};
using Subjects = std::map<std::string_view, Subject>;

/// This thread's commands that are being announced, by their words.
struct UnderWay {
  std::map<const std::string_view*, std::shared_ptr<Subjects>> commands;
};

io::Task<std::vector<resp::Frame>> ask(Engine& engine, std::vector<Probe> probes) {
  std::vector<Reply> questions;
  questions.reserve(probes.size());
  for (Probe& probe : probes) questions.push_back(engine.step(std::move(probe)));
  return io::all(std::move(questions));
}

class Announcement {
 public:
  Announcement(Engine& engine, const Call& call)
      : engine_(engine),
        call_(call),
        rules_(engine.rules()),
        classes_(*engine.event_classes),
        row_(row_for(call)),
        outcome_{.call = call, .is_valkey = engine.commands()->named("commandlog") != nullptr} {
    for (const cluster::KeyPosition& position : call.keys) {
      const std::string_view key = call.words[position.word];
      if (const LiveRule* rule = position.written ? hiding_rule(*rules_, key) : nullptr)
        (*subjects_)[key].rule = rule;
    }
  }

  Announcement(const Announcement&) = delete;
  Announcement& operator=(const Announcement&) = delete;

  io::Task<> prepare() {
    if (classes_.has_one_of("n")) co_await find_absent();
    if (row_ != nullptr && row_->probes != nullptr)
      outcome_.before = co_await ask(engine_, row_->probes(call_));
    if (row_ != nullptr && row_->ending != nullptr) ending_ = row_->ending(outcome_);
    co_return {};
  }

  /// For as long as the command runs.
  void enlist() {
    for (std::size_t i = 0; ending_ && i < call_.keys.size(); ++i) ends_.emplace_back(call_.key(i));
    engine_.local<UnderWay>().commands[call_.words.data()] = subjects_;
  }
  void dismiss() {
    engine_.local<UnderWay>().commands.erase(call_.words.data());
    ends_.clear();
  }

  io::Task<> follow(std::string_view reply) {
    if (!resp::is_error(reply)) {
      outcome_.reply = reply;
      if (classes_.has_one_of("n")) co_await find_new();
      if (!outcome_.before.empty()) outcome_.after = co_await ask(engine_, row_->probes(call_));
      if (row_ != nullptr) take(row_->events(outcome_));
    }
    co_return co_await publish();
  }

 private:
  io::Task<std::vector<resp::Frame>> ask_whether_they_exist() {
    std::vector<Probe> probes;
    for (const auto& [key, subject] : *subjects_) probes.push_back({"EXISTS", std::string{key}});
    return ask(engine_, std::move(probes));
  }
  io::Task<> find_absent() {
    const std::vector<resp::Frame> counts = co_await ask_whether_they_exist();
    auto count = counts.begin();
    for (auto& [key, subject] : *subjects_) subject.was_absent = *count++ == resp::integer(0);
    co_return {};
  }
  io::Task<> find_new() {
    if (std::ranges::none_of(*subjects_, [](const auto& each) { return each.second.was_absent; }))
      co_return {};
    const std::vector<resp::Frame> counts = co_await ask_whether_they_exist();
    auto count = counts.begin();
    for (auto& [key, subject] : *subjects_) {
      const bool exists = *count++ == resp::integer(1);
      if (subject.was_absent && exists && subject.teller != Teller::steps) subject.events.emplace_back("new");
    }
    co_return {};
  }

  /// Keeps those that subscribers hear from nobody else.
  void take(const std::vector<Event>& events) {
    for (const Event& event : events) {
      const auto found = subjects_->find(event.key);
      if (found == subjects_->end() || !classes_.has_one_of({&event.letter, 1})) continue;
      Subject& subject = found->second;
      // A split key's own name takes these as any key's does.
      const bool is_on_name = event.name == "del" || event.name == "persist";
      const bool is_told = subject.teller == Teller::redis || is_on_name;
      if (subject.teller != Teller::steps && (!is_told || form_of(*subject.rule).mutes(event.name)))
        subject.events.push_back(event.name);
    }
  }

  io::Task<> publish() {
    const std::string_view ending =
        ending_ && classes_.has_one_of({&ending_->letter, 1}) ? ending_->name : "";
    std::vector<Command> scripts;
    for (const auto& [key, subject] : *subjects_) {
      const bool may_have_ended = ending_ && form_of(*subject.rule).splits;
      if (subject.events.empty() && !may_have_ended) continue;
      const cluster::Slot slot = cluster::slot_of(form_of(*subject.rule).host(*subject.rule, key));
      const std::string start = std::string{mark} + std::to_string(cluster::number_of(slot)) + ":";
      scripts.push_back(Command::eval(publish_script, slot, 1, parts::endings_in(slot), start,
                                      classes_.has_one_of("K") ? "1" : "",
                                      classes_.has_one_of("E") ? "1" : "", key, ending, subject.events));
      scripts.back().impatient();
    }
    // Delivery is at most once, so a failure is not the command's.
    co_await cluster::frames(engine_.sender(), std::move(scripts));
    co_return {};
  }

  Engine& engine_;
  const Call& call_;
  std::shared_ptr<const RuleSet> rules_;
  const Classes& classes_;
  const Row* row_;
  Outcome outcome_;
  std::list<parts::AwaitedEnd> ends_;
  std::shared_ptr<Subjects> subjects_ = std::make_shared<Subjects>();
  std::optional<Event> ending_;
};

}  // namespace

bool concern(const Engine& engine, const Call& call, bool natively) {
  const Classes* classes = engine.event_classes;
  if (classes == nullptr || !classes->any() || call.spec->read_only) return false;
  const auto is_subject = [&](const cluster::KeyPosition& key) {
    return key.written && hiding_rule(*engine.rules(), call.words[key.word]) != nullptr;
  };
  if (std::ranges::none_of(call.keys, is_subject)) return false;
  const Row* row = row_for(call);
  // Of the commands on one key, only those on streams have muted events.
  return classes->has_one_of("n") ||
         (row != nullptr && classes->has_one_of(row->letters) && (!natively || row->letters == "t"));
}

Reply announce(Engine& engine, Call call, Reply command) {
  Announcement announcement{engine, call};
  co_await announcement.prepare();
  announcement.enlist();
  resp::Frame reply = co_await std::move(command);
  announcement.dismiss();
  co_await announcement.follow(reply);
  co_return std::move(reply);
}

Reply announce_all(Engine& engine, std::span<const Call> calls, Reply transaction) {
  std::map<std::size_t, Announcement> announcements;
  for (std::size_t i = 0; i < calls.size(); ++i) {
    if (concern(engine, calls[i]))
      co_await announcements.try_emplace(i, engine, calls[i]).first->second.prepare();
  }
  for (auto& [place, announcement] : announcements) announcement.enlist();
  resp::Frame reply = co_await std::move(transaction);
  for (auto& [place, announcement] : announcements) announcement.dismiss();
  if (announcements.empty() || resp::is_error(reply) || resp::is_null(reply)) co_return std::move(reply);
  const std::vector<std::string_view> replies = resp::elements(reply);
  for (auto& [place, announcement] : announcements) co_await announcement.follow(replies[place]);
  co_return std::move(reply);
}

void note(Engine& engine, const Call& call, Teller teller, std::optional<std::string_view> key) {
  if (engine.event_classes == nullptr || !engine.event_classes->any()) return;
  const auto& commands = engine.local<UnderWay>().commands;
  const auto found = commands.find(call.words.data());
  if (found == commands.end()) return;
  for (auto& [name, subject] : *found->second) {
    if (key.value_or(name) == name) subject.teller = teller;
  }
}

std::optional<Published> Published::in(std::string_view message) {
  if (!message.starts_with(mark)) return std::nullopt;
  message.remove_prefix(mark.size());
  const auto slot = resp::to_number<std::uint16_t>(resp::next_word(message, ':'));
  if (!slot) return std::nullopt;
  return Published{cluster::slot_numbered(*slot), message};
}

}  // namespace keyfan::events
