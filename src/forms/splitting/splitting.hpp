#pragma once

#include "forms/splitting/split_form.hpp"

/// What all forms that split keys have in common: plain keys, guards, leases and keyspace commands.
namespace keyfan::splitting {

/// Whether a command that has run should have its key's size judged. `seen` is null if nothing hints that the
/// key is split.
bool should_sample(Engine& engine, const Call& call, const LiveRule& rule, const parts::Sighting* seen);

/// SplitForm::shortcut.
bool shortcut(Engine& engine, const Call& call, const LiveRule& rule, Shortcut& shortcut);

/// Runs a command on one key, whatever that is now. On a split key, a command of its kind goes to the
/// handler; SET and its relatives without a handler overwrite the key with a plain one.
Reply execute(Engine& engine, Call call, const LiveRule& rule);

/// Runs a command of several keys in one slot. Split keys of its own kind that it reads are made whole.
Reply execute_together(Engine& engine, Call call);

/// Sends a command whose keys are plain or absent. Fails with io::outdated if one is split.
Reply on_plain(Engine& engine, Call call);

/// Whether the cluster's eviction policy could drop single parts, so that collections must stay whole unless
/// their rule says `evictable`. Cached for some seconds.
struct Eviction {
  bool any_key = false;        ///< `allkeys-*`, with a memory limit.
  bool expiring_keys = false;  ///< `volatile-*`, with a memory limit.
  std::uint64_t memory = 0;    ///< The lowest limit among the nodes that evict any key.
  bool is_near = false;        ///< A node that evicts has little room left.
};
io::Task<Eviction> eviction(Engine& engine);

}  // namespace keyfan::splitting
