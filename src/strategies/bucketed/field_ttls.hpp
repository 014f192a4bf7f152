#pragma once

#include <optional>

#include "strategies/bucketed/batches.hpp"
#include "strategies/engine.hpp"

/// HEXPIRE and the other commands that list their fields after `FIELDS count`. A field's TTL lies in its
/// bucket. Servers differ in the options that they take, and in their errors, so each bucket gets the
/// client's own options, and its node judges them.
namespace keyfan::strategies::bucketed::field_ttls {

/// Nothing if the words hold no such list, as no server would accept.
std::optional<Elements> fields_of(const Call& call);

/// Handler::run, Handler::shortcut and Strategy::refuses.
Reply run(Engine& engine, Call call, const LiveRule& rule, parts::Seen seen);
bool one_field(const Call& call, const parts::Descriptor& descriptor, Shortcut& shortcut);
std::string_view refuses(const Call& call);

/// Before a command that tells whether the split key exists. If that is a hash whose last field has expired,
/// this ends it and fails with parts::outdated.
io::Task<> end_if_expired(Engine& engine, parts::Seen seen);

}  // namespace keyfan::strategies::bucketed::field_ttls
