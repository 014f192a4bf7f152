#include "forms/stores/staging.hpp"

#include "engine/events/announce.hpp"
#include "forms/splitting/keyspace.hpp"
#include "forms/splitting/plain.hpp"
#include "forms/stores/site.hpp"

namespace keyfan::stores {
namespace {

using cluster::Command;

const cluster::Script add_script{
    "",
#include "forms/stores/add.lua.inc"
};
const cluster::Script run_script{
    "",
#include "forms/stores/store.lua.inc"
};

/// The first copy must outlast the making of all others.
constexpr parts::Millis copy_time{600'000};
constexpr std::string_view lost = "Redis lost a copy of one of its keys";

cluster::Slot home_of(const Engine& engine, std::string_view key) {
  const LiveRule* rule = engine.rules()->find(key);
  return cluster::slot_of(rule == nullptr ? key : form_of(*rule).host(*rule, key));
}

}  // namespace

Staging::Staging(Engine& engine, Call call, resp::Words words, std::string_view destination)
    : engine_(engine),
      call_(call),
      words_(words),
      destination_(destination),
      slot_(home_of(engine, destination)) {}

Reply Staging::tidy_after(Reply work) {
  auto reply = co_await io::attempt(std::move(work));
  std::vector<Command> removals;
  removals.reserve(copies_.size());
  for (const auto& [word, copy] : copies_) removals.push_back(Command::on_key("UNLINK", copy.name));
  co_await cluster::frames(engine_.sender(), std::move(removals));
  if (!reply) co_await io::fail(reply.failure);
  co_return std::move(*reply);
}

void Staging::replace(std::size_t word, std::string_view length, std::string_view add) {
  std::string name{parts::reserved_prefix};
  name.append("staged:{").append(cluster::tag_for(slot_)).append("}");
  copies_[word] = {name + std::to_string(engine_.store().random()), length, add};
}

io::Task<> Staging::add(std::size_t word, resp::Words elements) {
  if (elements.empty()) co_return {};
  Copy& copy = copies_.at(word);
  Command script = Command::eval(add_script, slot_, 1, copy.name, copy.length, copy.add, copy.size,
                                 copy_time.count(), elements);
  script.via(cluster::Line::bulk);
  const resp::Value size = co_await cluster::try_call(engine_.sender(), std::move(script));
  if (size.is_null() || size.fault().may_have_run()) co_await io::fail(io::not_run(lost));
  if (size.is_error()) co_await io::fail(size.text);
  copy.size = size.integer;
  co_return {};
}

std::vector<std::string_view> Staging::words_on_copies() const {
  std::vector<std::string_view> words{words_.begin(), words_.end()};
  for (const auto& [word, copy] : copies_) {
    if (word < words.size()) words[word] = copy.name;
  }
  return words;
}

io::Task<resp::Value> Staging::run(const cluster::Script& script, std::string_view condition) {
  if (words_.size() > splitting::most_guarded_words) {
    co_await io::fail("ERR keyfan refuses " + resp::upper_case(words_[0]) +
                      " onto one of its own sources: it has more than 7,000 arguments");
  }
  const Site site = co_await Site::of(engine_, destination_);
  const parts::Seen seen = co_await site.open();
  if (site.slot() != slot_) co_await io::start_over();
  std::vector<std::string> names;
  names.reserve(copies_.size());
  for (const auto& [word, copy] : copies_) names.push_back(copy.name);
  Command command = site.script(script, std::move(names));
  command.add(parts::millis_of(site.deadline(*seen)), condition).via(cluster::Line::bulk);
  for (const auto& [word, copy] : copies_) command.add(copy.length, copy.size);
  std::vector<std::string_view> words = words_on_copies();
  const std::string stand_in = parts::never_key(slot_);
  // Only BITOP stores into a grouped key, and its keys start at the third word.
  if (site.is_hosted()) std::replace(words.begin() + 2, words.end(), site.key, stand_in);
  command.add(words);

  resp::Value reply = co_await cluster::call(engine_.sender(), std::move(command));
  if (reply.text == "changed") co_await io::start_over();
  if (reply.text == "lost") co_await io::fail(io::not_run(lost));
  events::note(engine_, call_, events::Teller::redis);
  if (site.may_be_split()) engine_.sample(site.key);
  co_await io::took_effect();
  co_await site.tell_host();
  co_return std::move(reply);
}

Reply Staging::run() {
  const resp::Value size = co_await run(run_script);
  co_return resp::integer(size.integer);
}

Reply Staging::overwrite() {
  const Site site = co_await Site::of(engine_, destination_);
  const parts::Seen seen = co_await site.open();
  if (!seen->descriptor) co_return co_await run();
  const std::vector<std::string_view> words = words_on_copies();
  const Call call{.words = words};
  co_return co_await keyspace::store_over(engine_, call, words.size() - 1, seen);
}

}  // namespace keyfan::stores
