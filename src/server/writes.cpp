#include "server/writes.hpp"

#include "hot/top/boards.hpp"
#include "hot/touches.hpp"
#include "resp/framer.hpp"
#include "server/session.hpp"
#include "server/worker.hpp"
#include "strategies/grouped/place.hpp"

namespace keyfan::server {
namespace {

/// The rules by which to judge a write; null if there is nothing more to do.
const parts::RuleSet* rules_that_keep(Worker& worker) {
  // Another thread may already keep replies under a rule that this one has yet to learn.
  if (worker.is_behind()) {
    worker.shared().changes.note_all();
    return nullptr;
  }
  const parts::RuleSet* rules = worker.knowledge().rules.get();
  return rules != nullptr && rules->keeps_any() ? rules : nullptr;
}

void count_name(hot::Changes& changes, const parts::RuleSet& rules, std::string_view name) {
  if (rules.keeper(name) != nullptr || rules.may_be_object(name)) changes.note(name);
}

/// Valid until this thread's next call.
resp::Words words_of(const Pending& pending) {
  thread_local resp::RequestParser::Parsed parsed;
  resp::RequestParser{}.parse(pending.as_sent().view(), parsed);
  return parsed.words;
}

}  // namespace

void count_write(Worker& worker, const Pending& pending) {
  const parts::RuleSet* rules = rules_that_keep(worker);
  if (rules == nullptr) return;
  // A claim names the command's only key, or else that key's object.
  const std::string_view claimed = pending.claim.key;
  if (!claimed.empty() && !rules->may_be_object(claimed))
    return count_name(worker.shared().changes, *rules, claimed);

  thread_local std::vector<cluster::KeyPosition> keys;
  const resp::Words words = words_of(pending);
  const cluster::CommandInfo* info = worker.knowledge().commands->find(words);
  if (info == nullptr || !info->accepts(words.size())) return worker.shared().changes.note_all();
  info->find_keys(words, keys);
  count_write(worker, Call{info, words, keys});
}

bool follow_write(Session& session, const Pending& pending, std::string_view reply) {
  Worker& worker = session.worker();
  const resp::Words words = words_of(pending);
  const cluster::CommandInfo* info = worker.knowledge().commands->find(words);
  if (info == nullptr) return false;
  hot::Touches& touches = *worker.shared().touches;
  if (const auto ttl = info->name == "getex" ? hot::sliding_ttl(words) : std::nullopt) {
    touches.sent(words[1], *ttl, !resp::is_error(reply));
    return true;
  }
  if (hot::has_set_ttl(info->name, words, reply)) touches.forget(words[1]);
  const auto effect = hot::top::Effect::of(info->name, words, reply);
  if (effect) worker.shared().top->follow(words[1], *effect, {session.id(), pending.followed});
  return effect.has_value();
}

void count_write(Worker& worker, const Call& call) {
  const cluster::CommandInfo& info = *call.info;
  const parts::RuleSet* rules = info.read_only ? nullptr : rules_that_keep(worker);
  if (rules == nullptr) return;
  hot::Changes& changes = worker.shared().changes;
  // A script may touch keys that it does not declare.
  if (!info.key_specs.empty() && info.has("@scripting"))
    return call.keys.empty() ? changes.note_all() : changes.note(cluster::slot_of(call.key()));
  if (info.name == "flushall" || info.name == "flushdb") return changes.note_all();
  for (const cluster::KeyPosition& key : call.keys) {
    if (!key.written) continue;
    const std::string_view name = call.words[key.word];
    count_name(changes, *rules, name);
    if (const parts::LiveRule* rule = rules->find(name); strategies::grouped::groups(rule))
      changes.note(strategies::grouped::place_of(*rule, name).object);
  }
}

}  // namespace keyfan::server
