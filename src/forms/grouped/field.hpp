#pragma once

#include "engine/engine.hpp"
#include "forms/grouped/place.hpp"

// Commands on grouped keys that have no plain form.
namespace keyfan::grouped {

/// The reply of `on_field` and `add_all` to a write whose object is no hash.
constexpr std::string_view no_hash = "-KEYFAN object\r\n";

/// Whether the command may create its key, so that a full Redis refuses it.
bool adds(const Call& call);
bool deletes(const Call& call);

/// Points the shortcut at the hash command that does the same, if there is one.
bool field_shortcut(const Engine& engine, const Call& call, const Place& place, Shortcut& shortcut);

/// Any command on one key, in one atomic step.
Reply on_field(Engine& engine, Call call, Place place);

/// MSETNX, on keys of one object.
Reply add_all(Engine& engine, Call call, std::vector<Place> places);

}  // namespace keyfan::grouped
