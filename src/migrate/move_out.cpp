#include "migrate/move_out.hpp"

#include <algorithm>
#include <iostream>
#include <set>

#include "forms/fields/field_form.hpp"
#include "forms/splitting/split_form.hpp"
#include "io/log.hpp"
#include "migrate/sweep.hpp"
#include "parts/lifecycle.hpp"
#include "parts/replicas.hpp"
#include "resp/words.hpp"

namespace keyfan::migration {
namespace {

using config::Strategy;
using parts::index::Entry;

bool drains_any(const Run& run, const Plan& plan, Strategy strategy) {
  return std::ranges::any_of(run.record().rules, [&](const rules::RecordedRule& rule) {
    return rule.strategy == strategy && plan.drains(rule.number);
  });
}

/// Whether the name is `keyfan:<number of a drained rule>:{tag}:<role>:…`.
bool is_drained(const Plan& plan, std::string_view name, std::string_view role) {
  if (!name.starts_with(parts::reserved_prefix)) return false;
  name.remove_prefix(parts::reserved_prefix.size());
  const auto number = resp::to_number<std::uint32_t>(resp::next_word(name, ':'));
  resp::next_word(name, ':');
  return number && plan.drains(*number) && resp::next_word(name, ':') == role;
}

io::Task<std::vector<Entry>> leaving_ids(Run& run, const Fates& fates) {
  return indexed(run.sender(), [&fates](const Entry& entry) {
    return entry.phase == parts::index::Phase::live && fates.leaves(entry.key, entry.layout.kind) != nullptr;
  });
}

/// Whether a scan can no longer miss the id: its key names it, or can never come to name it.
io::Task<bool> is_decided(Run& run, Entry entry) {
  const parts::Seen seen = co_await run.engine.store().look(entry.key);
  // An id that the descriptor does not name may be a list's segment, which must not be condemned.
  if (seen->descriptor) co_return seen->descriptor->names(entry.layout.id) || seen->now > entry.deadline;
  if (seen->now <= entry.deadline) co_return false;
  co_return co_await parts::index::condemn(run.sender(), entry.layout.id, entry.deadline);
}

/// Waits for the splits that proxies began before the rules closed; see rules::check_may_split.
io::Task<> wait_for_drafts(Run& run, const Fates& fates) {
  std::vector<Entry> entries = co_await leaving_ids(run, fates);
  std::set<parts::Id> earlier;
  for (const Entry& entry : entries) earlier.insert(entry.layout.id);
  for (bool told = false;;) {
    std::vector<io::Task<bool>> looks;
    looks.reserve(entries.size());
    for (Entry& entry : entries) looks.push_back(is_decided(run, std::move(entry)));
    const std::vector<bool> decided = co_await io::all(std::move(looks), keys_at_once);
    if (std::ranges::count(decided, false) == 0) co_return {};
    if (!std::exchange(told, true)) std::cout << "waiting for splits that began earlier\n";
    co_await run.sleep(retry_gap);
    co_await run.confirm();
    entries = co_await leaving_ids(run, fates);
    std::erase_if(entries, [&earlier](const Entry& entry) { return !earlier.contains(entry.layout.id); });
  }
}

class Pass {
 public:
  Pass(Run& run, const Plan& plan, const Fates& fates) : run_(run), plan_(plan), fates_(fates) {}

  /// True if it found nothing to move, and missed nothing.
  io::Task<bool> is_clean() {
    Sweep job{"keys to make plain", true,
              [this](std::vector<std::string> names) { return work_for(std::move(names)); }};
    const bool is_whole = co_await sweep(run_, std::move(job));
    if (!filter_.empty())
      co_await io::fail(io::quoted(filter_) + " is a Bloom filter, which has no plain form");
    co_return is_whole && !has_found_;
  }

 private:
  io::Task<std::vector<io::Task<>>> work_for(std::vector<std::string> names) {
    std::vector<io::Task<>> work;
    for (const std::string& name : names) {
      const LiveRule* rule = fates_.leaves(name);
      if (rule != nullptr && form_of(*rule).splits) {
        work.push_back(run_.move(name, [this, name, rule] { return join(name, *rule); }));
      } else if (traits_of(rule).is_hosted) {
        // It may be the mirror of a field that was deleted by a proxy that still took the rule for active.
        work.push_back(
            run_.move(name, [this, name, rule] { return make_plain(form_of(*rule), name, *rule); }));
      } else if (is_drained(plan_, name, "copy") || is_drained(plan_, name, "token")) {
        work.push_back(run_.move(name, [this, name] { return remove_copy(name); }));
      }
    }
    const std::vector<std::string> keys = co_await leaving_fields(run_, plan_, fates_, std::move(names));
    for (const std::string& key : keys) {
      const LiveRule* rule = fates_.leaves(key);
      work.push_back(run_.move(key, [this, key, rule] { return make_plain(form_of(*rule), key, *rule); }));
    }
    co_return std::move(work);
  }

  io::Task<> make_plain(const Form& form, std::string key, const LiveRule& rule) {
    const bool moved = co_await form.move_out(run_.engine, key, rule);
    // Writers keep a grouped key's string up to date, and under traffic each pass would overtake some.
    has_found_ |= moved && !traits_of(&rule).is_hosted;
    if (moved) ++run_.tallies[rule.name].moved_out;
    co_return {};
  }

  io::Task<> join(std::string key, const LiveRule& rule) {
    const parts::Seen seen = co_await run_.engine.store().open(key);
    if (!seen->descriptor || fates_.leaves(key, seen->descriptor->layout.kind) == nullptr) co_return {};
    has_found_ = true;
    const parts::Kind kind = seen->descriptor->layout.kind;
    if (split_form(kind).has_plain_form()) co_return co_await make_plain(split_form(kind), key, rule);
    if (!run_.options.drop_filters) {
      filter_ = key;
      co_return {};
    }
    const bool removed = co_await parts::remove(run_.engine.store(), seen);
    if (removed) ++run_.tallies[rule.name].dropped;
    co_return {};
  }

  /// No proxy reads copies of a closed rule, and none is the only holder of a value.
  io::Task<> remove_copy(std::string name) {
    has_found_ = true;
    co_await cluster::call(run_.sender(), cluster::Command::on_key("UNLINK", name));
    co_return {};
  }

  Run& run_;
  const Plan& plan_;
  const Fates& fates_;
  bool has_found_ = false;
  std::string filter_;
};

}  // namespace

io::Task<std::vector<std::string>> leaving_fields(Run& run, const Plan& plan, const Fates& fates,
                                                  std::vector<std::string> names) {
  std::vector<std::string> keys;
  if (drains_any(run, plan, hosted_form().strategy)) keys = co_await hosted_form().keys_in(run.engine, names);
  std::erase_if(names, [&](const std::string& name) { return !is_drained(plan, name, "pack"); });
  std::vector<std::string> packed = co_await bucket_form().keys_in(run.engine, names);
  std::ranges::move(packed, std::back_inserter(keys));
  std::erase_if(keys, [&](const std::string& key) { return fates.leaves(key) == nullptr; });
  co_return std::move(keys);
}

io::Task<std::map<std::string, std::string>> stranded_filters(Run& run, const Plan& plan) {
  std::map<std::string, std::string> filters;
  if (!drains_any(run, plan, split_form(parts::Kind::bloom).strategy)) co_return std::move(filters);
  const Fates fates{plan, run.engine.rules(), run.goal};
  const std::vector<Entry> entries = co_await leaving_ids(run, fates);
  for (const Entry& entry : entries) {
    const std::string& rule = fates.leaves(entry.key)->name;
    if (entry.layout.kind != parts::Kind::bloom || filters.contains(rule)) continue;
    const parts::Seen seen = co_await run.engine.store().look(entry.key);
    if (seen->descriptor && seen->descriptor->names(entry.layout.id)) filters[rule] = entry.key;
  }
  co_return std::move(filters);
}

io::Task<> move_out(Run& run, const Plan& plan) {
  const Fates fates{plan, run.engine.rules(), run.goal};
  const parts::ReplicaBarrier barrier{run.sender()};
  co_await wait_for_drafts(run, fates);
  for (bool is_clean = false; !is_clean;) {
    Pass pass{run, plan, fates};
    is_clean = co_await pass.is_clean();
  }
  // A failover must not bring back a form that nobody reads any more.
  const bool is_safe = co_await barrier.pass();
  if (!is_safe) co_await io::fail("a replica lags, or a primary was replaced");
  co_return {};
}

}  // namespace keyfan::migration
