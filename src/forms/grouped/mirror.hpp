#pragma once

#include <optional>
#include <string>

#include "engine/engine.hpp"

/// How grouped keys leave. While the record calls their rule draining, the field stays the truth, and the
/// key's own name holds a mirror: a copy that every writer brings up to date before its client hears of the
/// write. Once the record calls the rule removed, the string is the truth.
///
/// A copy takes a ticket beside the key, reads the field, and writes the string unless a higher ticket has
/// done so. Each command asks the record itself which form counts, and a copy never replaces a string that
/// someone may have written since the rule's removal.
namespace keyfan::grouped {

/// What a look beside a key showed before the record still called its rule draining.
struct Draining {
  parts::NodeTime until{};
  std::string state;
  bool is_active = false;  ///< The rule has come back.
};

/// Nothing if the rule has been removed.
io::Task<std::optional<Draining>> check_draining(Engine& engine, std::string_view key, const LiveRule& rule);

enum class Mirrored : std::uint8_t {
  same,
  changed,
  needless,  ///< The rule is active again.
  object,    ///< The key's name holds a hash, so it has no room for the string.
  removed,   ///< The rule has been, and the string may lack what the field holds.
};

/// Makes the key's string what its field is now. `wrote` if the caller may have changed the field.
io::Task<Mirrored> mirror(Engine& engine, std::string_view key, const LiveRule& rule, bool wrote,
                          std::optional<Draining> checked = std::nullopt);

/// Whether the key's own name is a mirror, and so no plain form of it.
io::Task<bool> is_mirror(Engine& engine, std::string_view key, const LiveRule& rule);

/// Whether the command may change the object of a draining rule, so that `mirror_objects` must follow it.
bool writes_draining_object(const Call& call, const RuleSet& rules);

/// Brings the mirrors of those objects up to date.
io::Task<> mirror_objects(Engine& engine, Call call);

/// For `keyfan migrate`, before it changes the record and when it is done: forgets the mirrors of a rule that
/// has not been draining for rules::step_time. Those of keys that have left are ordinary strings from then
/// on, and those of keys that are still grouped are deleted. Anyone may repeat it.
io::Task<> clear_mirrors(Engine& engine, const LiveRule& rule);

}  // namespace keyfan::grouped
