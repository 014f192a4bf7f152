#pragma once

#include "engine/engine.hpp"
#include "forms/grouped/place.hpp"

// The hash that holds a grouped key. Its own name may be under any rule.
namespace keyfan::grouped {

/// Whether the object is under a splitting rule, so that no script can reach its fields.
bool may_be_split(const Engine& engine, const Place& place);

/// Whether a hash command may go straight to the object's name. `adds` if it may create a field.
bool takes_natively(const Engine& engine, const Place& place, bool writes, bool adds);

/// A script that starts with object.lua, with `first` as KEYS[1]. The caller adds ARGV from 2.
cluster::Command object_script(const Engine& engine, const cluster::Script& script, std::string_view first,
                               const Place& place);

/// HGET, HEXISTS or HDEL of the field, wherever it lies. Null if the object is no hash.
io::Task<resp::Value> on_object(Engine& engine, std::string_view name, Place place);

/// TTL or one of its kin, `name`, for a field of an object that may be split: the field's own answer or the
/// object's, whichever is sooner.
io::Task<resp::Value> expiry_in_split(Engine& engine, std::string name, Place place);

/// The key of this rule that lies in the field, if the field is one.
std::optional<std::string> key_of(const Engine& engine, const LiveRule& rule, const Place& place);

/// The keys of this rule that lie in the object.
io::Task<std::vector<std::string>> keys_of(Engine& engine, std::string object, const LiveRule& rule);

/// The keys that are fields of those of `names` that are objects.
io::Task<std::vector<std::string>> keys_in(Engine& engine, std::span<const std::string> names);

/// The names, less those of grouped keys that have a field as well.
io::Task<std::vector<std::string>> without_fields(Engine& engine, std::vector<std::string> names);

/// Whether a grouped key could start with `start`.
bool may_start_with(const Engine& engine, std::string_view start);

}  // namespace keyfan::grouped
