#pragma once

#include <optional>

#include "engine/engine.hpp"
#include "forms/bucketed/batches.hpp"

/// HEXPIRE and the other commands that list their fields after `FIELDS count`. A field's TTL lies in its
/// bucket. Servers differ in the options that they take, and in their errors, so each bucket gets the
/// client's own options, and its node judges them.
namespace keyfan::bucketed::field_ttls {

/// Handler::run and Handler::shortcut.
Reply run(Engine& engine, Call call, const LiveRule& rule, parts::Seen seen);
bool one_field(const Call& call, const parts::Descriptor& descriptor, Shortcut& shortcut);
/// True for an HSETEX whose condition concerns several buckets.
bool is_conditional(const Call& call);

/// Whether the command may add a field to a hash that has a TTL, and that may have ended with its last field.
bool may_inherit(const Engine& engine, const Call& call, const parts::Sighting& seen);
/// Has the shortcut of such a command turned back unless its bucket shows that the hash exists.
void guard(Shortcut& shortcut);

/// False if a split hash is seen to have a field that outlasts a lease.
io::Task<bool> may_all_expire_soon(Engine& engine, parts::Seen seen);

/// Before such a command, or one that tells whether the split key exists. If that is a hash whose last field
/// has expired, this ends it and fails with io::outdated.
io::Task<> end_if_expired(Engine& engine, parts::Seen seen);

}  // namespace keyfan::bucketed::field_ttls
