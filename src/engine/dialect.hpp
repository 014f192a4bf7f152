#pragma once

#include "engine/engine.hpp"

// Versions of Redis and Valkey differ in the words that they accept. keyfan does not go by their numbers:
// before it acts on a word that not all of them take, it has a node judge that.
namespace keyfan {

/// Whether a word is the option `name`. Redis reads an option only up to a NUL byte.
inline bool is_option(std::string_view word, std::string_view name) {
  return resp::is(word.substr(0, word.find('\0')), name);
}

/// Whether the servers have TTLs on the fields of hashes.
inline bool fields_may_expire(const Engine& engine) { return engine.commands()->named("hpttl") != nullptr; }

/// Runs `words` on the node of `key`, with a name that never exists for each `absent_key`. Fails with the
/// node's error. The command must not create a key.
io::Task<> ask_server(cluster::Sender& sender, std::string_view key, std::vector<std::string_view> words);
inline constexpr std::string_view absent_key = "keyfan:absent";

/// The command's reply with a short-lived string in its key's place.
Reply on_stand_in_string(Engine& engine, Call call);

}  // namespace keyfan
