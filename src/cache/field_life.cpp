#include "cache/field_life.hpp"

#include <algorithm>

#include "engine/dialect.hpp"
#include "resp/framer.hpp"

namespace keyfan::cache {
namespace {

bool reads_all(std::string_view name) { return name == "hgetall" || name == "hkeys" || name == "hvals"; }

/// Never from a copy, which may be old.
Reply ask(Engine& engine, std::vector<std::string> words, bool may_be_split) {
  if (may_be_split) return engine.step(std::move(words));
  return cluster::frame(engine.sender(), cluster::Command{cluster::slot_of(words[1]), words});
}

/// The WRONGTYPE of a key that is no hash lasts as long as the key.
parts::Millis life_after(std::string_view error) {
  return resp::is_wrong_type(error) ? parts::Millis::max() : parts::Millis{};
}

}  // namespace

bool shows_fields(const Engine& engine, const Call& call) {
  const std::string& name = call.spec->name;
  return (name == "hget" || name == "hmget" || name == "hexists" || name == "hstrlen" || reads_all(name)) &&
         fields_may_expire(engine);
}

io::Task<parts::Millis> life_of_fields(Engine& engine, Call call, bool may_be_split) {
  std::vector<std::string> fields{call.words.begin() + 2, call.words.end()};
  if (reads_all(call.spec->name)) {
    std::vector<std::string> listing{"HKEYS", std::string{call.key()}};
    const resp::Frame names = co_await ask(engine, std::move(listing), may_be_split);
    if (resp::is_error(names)) co_return life_after(names);
    for (const std::string_view name : resp::elements(names)) fields.emplace_back(resp::payload(name));
  }
  parts::Millis life = parts::Millis::max();
  if (fields.empty()) co_return life;
  std::vector<std::string> question{"HPTTL", std::string{call.key()}, "FIELDS",
                                    std::to_string(fields.size())};
  question.insert(question.end(), fields.begin(), fields.end());
  const resp::Frame lives = co_await ask(engine, std::move(question), may_be_split);
  if (resp::is_error(lives)) co_return life_after(lives);
  std::vector<std::string> absent{"HMGET", std::string{call.key()}};
  auto field = fields.begin();
  for (const std::string_view each : resp::elements(lives)) {
    const std::int64_t left = resp::to_integer(resp::payload(each)).value_or(0);
    if (left >= 0) life = std::min(life, parts::Millis{left});
    if (left == -2) absent.push_back(std::move(*field));
    ++field;
  }
  if (absent.size() == 2) co_return life;
  // In a field's last millisecond, Redis calls it absent when asked for its TTL, but still gives its value.
  const resp::Frame values = co_await ask(engine, std::move(absent), may_be_split);
  if (resp::is_error(values) || !std::ranges::all_of(resp::elements(values), resp::is_null)) life = {};
  co_return life;
}

}  // namespace keyfan::cache
