#include "session/writes.hpp"

#include "cache/top/boards.hpp"
#include "cache/touches.hpp"
#include "resp/framer.hpp"
#include "session/session.hpp"
#include "session/tracking/tracking.hpp"
#include "session/transactions/transaction.hpp"
#include "session/worker.hpp"

namespace keyfan::server {
namespace {

/// The rules by which to judge a write; null if there is nothing more to do.
const RuleSet* rules_that_keep(Worker& worker) {
  // Another thread may already keep replies under a rule that this one has yet to learn.
  if (worker.is_behind()) {
    worker.shared().changes.note_all();
    return nullptr;
  }
  const RuleSet* rules = worker.knowledge().rules.get();
  return rules != nullptr && rules->has_cache_rules() ? rules : nullptr;
}

void count_name(cache::Changes& changes, const RuleSet& rules, std::string_view name) {
  if (rules.cache_rule(name) != nullptr || rules.may_be_object(name)) changes.note(name);
}

/// Valid until this thread's next call.
resp::Words words_of(const io::Bytes& request) {
  thread_local resp::RequestParser::Parsed parsed;
  resp::RequestParser{}.parse(request.view(), parsed);
  return parsed.words;
}

void count_write(Worker& worker, const Call& call) {
  const CommandSpec& info = *call.spec;
  const RuleSet* rules = info.read_only ? nullptr : rules_that_keep(worker);
  if (rules == nullptr) return;
  cache::Changes& changes = worker.shared().changes;
  // A script may touch keys that it does not declare.
  if (info.is(Trait::script))
    return call.keys.empty() ? changes.note_all() : changes.note(cluster::slot_of(call.key()));
  if (info.name == "flushall" || info.name == "flushdb") return changes.note_all();
  for (const cluster::KeyPosition& key : call.keys) {
    if (!key.written) continue;
    const std::string_view name = call.words[key.word];
    count_name(changes, *rules, name);
    if (const LiveRule* rule = rules->find(name); traits_of(rule).is_hosted)
      changes.note(form_of(*rule).host(*rule, name));
  }
}

void count_write(Worker& worker, resp::Words words) {
  thread_local std::vector<cluster::KeyPosition> keys;
  const CommandSpec* spec = worker.knowledge().commands->find(words);
  if (spec == nullptr || !spec->accepts(words.size())) return worker.shared().changes.note_all();
  spec->find_keys(words, keys);
  count_write(worker, Call{spec, words, keys});
}

void count_write(Worker& worker, const Pending& pending) {
  const RuleSet* rules = rules_that_keep(worker);
  if (rules == nullptr) return;
  if (pending.transaction) {
    for (const io::Bytes& request : pending.transaction->queue) count_write(worker, words_of(request));
    return;
  }
  // A footprint names the command's only key, or else that key's object.
  const std::string_view only = pending.footprint.key;
  if (!only.empty() && !rules->may_be_object(only)) return count_name(worker.shared().changes, *rules, only);
  count_write(worker, words_of(pending.as_sent()));
}

/// False if neither `top` nor `touch_every` has learned from it.
bool follow_write(Session& session, const Pending& pending, std::string_view reply) {
  Worker& worker = session.worker();
  const resp::Words words = words_of(pending.as_sent());
  const CommandSpec* info = worker.knowledge().commands->find(words);
  if (info == nullptr) return false;
  cache::Touches& touches = *worker.shared().touches;
  if (const auto ttl = info->name == "getex" ? cache::sliding_ttl(words) : std::nullopt) {
    touches.sent(words[1], *ttl, !resp::is_error(reply));
    return true;
  }
  if (cache::has_set_ttl(info->name, words, reply)) touches.forget(words[1]);
  const auto effect = cache::top::Effect::of(info->name, words, reply);
  if (effect) worker.shared().top->follow(words[1], *effect, {session.id(), pending.followed});
  return effect.has_value();
}

}  // namespace

void complete_write(Session& session, const Pending& pending, std::string_view reply) {
  // Only a request that was passed on as it came is known to have touched just one node.
  session.client.note_write(pending.request.empty() ? pending.progress.asked : nullptr);
  if (session.tracking && resp::is_error(reply)) session.tracking->failed();
  if (pending.sample) session.worker().engine().sample(pending.footprint.key);
  if (pending.changes_nothing_cached) return;
  if (pending.followed == io::Instant{} || !follow_write(session, pending, reply))
    count_write(session.worker(), pending);
}

}  // namespace keyfan::server
