#pragma once

#include <optional>
#include <string>

#include "engine/engine.hpp"
#include "rules/record.hpp"

/// A proxy may stall for any time between choosing a write and sending it, and its rule may end meanwhile. So
/// a script that takes a value from the key's own name checks a permit: a time on its node's clock, shortly
/// after the record still called the rule active. Every permit has run out before `keyfan migrate` looks for
/// the keys of a draining rule.
///
/// A negative permit is *one-way*: a key that is plain must stay so. Where no script can list a slot, a scan
/// could miss a key that goes to and fro.
namespace keyfan {

/// The time on the key's node.
io::Task<parts::NodeTime> time_beside(Engine& engine, std::string_view key);

/// The rule's state in the record now; `removed` also if the key is no longer its. Nothing if the record
/// lacks the rule, as after a flush.
io::Task<std::optional<rules::RuleState>> recorded_state(Engine& engine, const LiveRule& rule,
                                                         std::string_view key);

/// This thread's permit for the key's node, in milliseconds, or 0 if the record gave none. Nothing if it is
/// time to await `permit`. Renews it in the background while it is in use.
std::optional<std::int64_t> permit_at_hand(Engine& engine, const LiveRule& rule, std::string_view key);

/// The same, asking where need be. Never fails: without the record or the node, it is 0.
io::Task<std::int64_t> permit(Engine& engine, const LiveRule& rule, std::string_view key);

}  // namespace keyfan
