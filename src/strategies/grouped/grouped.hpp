#pragma once

#include "strategies/engine.hpp"

/// Strings as fields of real hashes: `user.ann-age` is the field `age` of the object `user.ann`.
///
/// Once the rule is migrated, the commonest commands become one hash command each, and any other is one
/// script on the object's node. plain_form.hpp says what happens until then.
namespace keyfan::strategies::grouped {

Strategy strategy();

/// Why a grouping rule refuses the command; empty if it does not.
std::string_view refusal(const Engine& engine, const Call& call);

/// Whether one of the command's keys is under a grouping rule.
bool has_key(const Engine& engine, const Call& call);

/// Runs a command that has such a key.
Reply execute_together(Engine& engine, Call call);

}  // namespace keyfan::strategies::grouped
