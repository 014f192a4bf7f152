#pragma once

#include "strategies/engine.hpp"

/// Small strings as fields of buckets, which are hashes in the key's own slot. A key is a field or a plain
/// key; should a writer that bypasses keyfan make it both, the plain key counts.
///
/// The commonest commands are one short script each. Any other runs as it is, in a transaction between a
/// script that makes its packed keys plain and one that packs them again, so its reply is Redis's own.
namespace keyfan::strategies::packed {

Strategy strategy();

/// Runs a command of several keys wherever they lie. Null for a command that needs them in one atomic step.
using KeyByKey = Reply (*)(Engine& engine, Call call);

/// Why a packing rule refuses the command; empty if it does not.
std::string_view refusal(const Engine& engine, const Call& call, KeyByKey key_by_key);

/// Whether one of the command's keys is under a packing rule.
bool has_key(const Engine& engine, const Call& call);

/// Runs a command that has such a key: in one atomic step if they share a slot and none may be
/// split, and otherwise key by key, where the command allows that.
Reply execute_together(Engine& engine, Call call, KeyByKey key_by_key);

/// Runs a command key by key. If it stores its result in a key that may be packed, no old field stays behind.
Reply execute_apart(Engine& engine, Call call, KeyByKey key_by_key);

}  // namespace keyfan::strategies::packed
