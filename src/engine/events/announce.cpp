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
  bool has_ended = false;  ///< Known only under locks.
  std::vector<std::string_view> events;
};
using Subjects = std::map<std::string_view, Subject>;

/// This thread's commands that are being announced, by their words.
struct UnderWay {
  std::map<const std::string_view*, std::shared_ptr<Subjects>> commands;
};

class Announcement {
 public:
  /// `locked` is given for a command that runs under locks.
  Announcement(Engine& engine, const Call& call, const Withheld::Ask* locked = nullptr)
      : engine_(engine),
        locked_(locked),
        call_(call),
        rules_(engine.rules()),
        classes_(*engine.event_classes),
        row_(locked != nullptr ? row_under_locks(call) : row_for(call)),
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
    if (looks_at_existence()) co_await find_absent();
    if (row_ != nullptr && row_->probes != nullptr) outcome_.before = co_await ask(row_->probes(call_));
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
    co_await read(reply);
    std::vector<Command> scripts;
    add_messages(scripts, true);
    // Delivery is at most once, so a failure is not the command's.
    co_await cluster::frames(engine_.sender(), std::move(scripts));
    co_return {};
  }

  io::Task<> read(std::string_view reply) {
    if (resp::is_error(reply)) co_return {};
    outcome_.reply = reply;
    if (looks_at_existence()) co_await find_new_and_ended();
    if (!outcome_.before.empty()) outcome_.after = co_await ask(row_->probes(call_));
    if (row_ != nullptr) take(row_->events(outcome_));
    add_endings();
    co_return {};
  }

  /// With `awaits_end`, they also tell of the end of a split key that has left a note of it.
  void add_messages(std::vector<Command>& scripts, bool awaits_end) const {
    const std::string_view ending =
        awaits_end && ending_ && classes_.has_one_of({&ending_->letter, 1}) ? ending_->name : "";
    for (const auto& [key, subject] : *subjects_) {
      const bool may_have_ended = ending_ && form_of(*subject.rule).splits;
      if (subject.events.empty() && !may_have_ended) continue;
      const cluster::Slot slot = cluster::slot_of(form_of(*subject.rule).host(*subject.rule, key));
      const std::string start = std::string{mark} + std::to_string(cluster::number_of(slot)) + ":";
      scripts.push_back(Command::eval(
          publish_script, slot, 1, parts::endings_in(slot), start, classes_.has_one_of("K") ? "1" : "",
          classes_.has_one_of("E") ? "1" : "", key, subject.has_ended ? "" : ending, subject.events));
      scripts.back().impatient();
    }
  }

 private:
  [[nodiscard]] bool looks_at_existence() const {
    return classes_.has_one_of(locked_ != nullptr ? "ngx" : "n");
  }

  io::Task<std::vector<resp::Frame>> ask(std::vector<Probe> probes) {
    std::vector<Reply> questions;
    questions.reserve(probes.size());
    for (Probe& probe : probes)
      questions.push_back(locked_ != nullptr ? (*locked_)(std::move(probe)) : engine_.step(std::move(probe)));
    return io::all(std::move(questions), locked_ != nullptr ? 1 : cluster::default_window);
  }

  io::Task<std::vector<resp::Frame>> ask_whether_they_exist() {
    std::vector<Probe> probes;
    for (const auto& [key, subject] : *subjects_) probes.push_back({"EXISTS", std::string{key}});
    return ask(std::move(probes));
  }

  io::Task<> find_absent() {
    const std::vector<resp::Frame> counts = co_await ask_whether_they_exist();
    auto count = counts.begin();
    for (auto& [key, subject] : *subjects_) subject.was_absent = *count++ == resp::integer(0);
    co_return {};
  }
  io::Task<> find_new_and_ended() {
    if (locked_ == nullptr &&
        std::ranges::none_of(*subjects_, [](const auto& each) { return each.second.was_absent; }))
      co_return {};
    const std::vector<resp::Frame> counts = co_await ask_whether_they_exist();
    auto count = counts.begin();
    for (auto& [key, subject] : *subjects_) {
      const bool exists = *count++ == resp::integer(1);
      if (subject.was_absent && exists && subject.teller != Teller::steps && classes_.has_one_of("n"))
        subject.events.emplace_back("new");
      subject.has_ended = locked_ != nullptr && !subject.was_absent && !exists;
    }
    co_return {};
  }

  void add_endings() {
    const Event ending = ending_.value_or(Event{'g', "del", {}});
    if (ending.name.empty() || !classes_.has_one_of({&ending.letter, 1})) return;
    for (auto& [key, subject] : *subjects_) {
      if (subject.has_ended && std::ranges::count(subject.events, "del") == 0)
        subject.events.push_back(ending.name);
    }
  }

  /// Keeps those that subscribers hear from nobody else.
  void take(const std::vector<Event>& events) {
    for (const Event& event : events) {
      const auto found = subjects_->find(event.key);
      if (found == subjects_->end() || !classes_.has_one_of({&event.letter, 1})) continue;
      Subject& subject = found->second;
      // A split key's own name takes these as any key's does.
      const bool is_on_name = locked_ == nullptr && (event.name == "del" || event.name == "persist");
      const bool is_told = subject.teller == Teller::redis || is_on_name;
      if (subject.teller != Teller::steps && (!is_told || form_of(*subject.rule).mutes(event.name)))
        subject.events.push_back(event.name);
    }
  }

  Engine& engine_;
  const Withheld::Ask* locked_;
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

bool are_on(const Engine& engine) { return engine.event_classes != nullptr && engine.event_classes->any(); }

bool concern(const Engine& engine, const Call& call, bool natively) {
  const Classes* classes = engine.event_classes;
  if (!are_on(engine) || call.spec->read_only) return false;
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

struct Withheld::State {
  Engine& engine;
  Ask ask;
  std::list<Announcement> announcements;
  std::vector<const Call*> calls;
};

Withheld::Withheld(Engine& engine, Ask ask)
    : state_(std::make_unique<State>(State{engine, std::move(ask)})) {}
Withheld::~Withheld() = default;

Reply Withheld::watch(const Call& call, Reply command) {
  Announcement& announcement = state_->announcements.emplace_back(state_->engine, call, &state_->ask);
  state_->calls.push_back(&call);
  co_await announcement.prepare();
  resp::Frame reply = co_await std::move(command);
  co_await announcement.read(reply);
  co_return std::move(reply);
}

io::Task<> Withheld::publish() {
  for (const Call* call : state_->calls) note(state_->engine, *call, Teller::steps);
  std::vector<Command> scripts;
  // Only a lone command may take the last element of a key with buckets.
  for (const Announcement& announcement : state_->announcements)
    announcement.add_messages(scripts, state_->calls.size() == 1);
  co_await cluster::frames(state_->engine.sender(), std::move(scripts));
  co_return {};
}

void note(Engine& engine, const Call& call, Teller teller, std::optional<std::string_view> key) {
  if (!are_on(engine)) return;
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
