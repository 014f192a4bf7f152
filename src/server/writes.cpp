#include "server/writes.hpp"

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

}  // namespace

void count_write(Worker& worker, const Pending& pending) {
  const parts::RuleSet* rules = rules_that_keep(worker);
  if (rules == nullptr) return;
  // A claim names the command's only key, or else that key's object.
  const std::string_view claimed = pending.claim.key;
  if (!claimed.empty() && !rules->may_be_object(claimed))
    return count_name(worker.shared().changes, *rules, claimed);

  thread_local resp::RequestParser::Parsed parsed;
  thread_local std::vector<cluster::KeyPosition> keys;
  resp::RequestParser{}.parse((pending.request.empty() ? pending.wire : pending.request).view(), parsed);
  const cluster::CommandInfo* info = worker.knowledge().commands->find(parsed.words);
  if (info == nullptr || !info->accepts(parsed.words.size())) return worker.shared().changes.note_all();
  info->find_keys(parsed.words, keys);
  count_write(worker, Call{info, parsed.words, keys});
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
