#pragma once

#include "forms/splitting/split_form.hpp"

/// What Redis can do only on a key in its own form. The key is made plain and marked, and stays whole for as
/// long as such use goes on. A read makes do with a passing copy.
namespace keyfan::splitting {

/// Whether a command on one split key of this kind needs it whole.
bool needs_whole(const Call& call, parts::Kind kind);

/// Makes the key whole for the command, if it is split. Fails with an error for the client if its rule, its
/// size or its node's memory forbids that.
io::Task<> make_whole(Engine& engine, Call call, std::string key);

/// Tells that the key has had a command for which it would have to be whole. That renews a mark which this
/// thread has set, and costs next to nothing otherwise.
void note_whole_use(Engine& engine, std::string_view key);

/// These leave their split key as it is.
Reply dump(Engine& engine, Call call, parts::Seen seen);
Reply sort_in_proxy(Engine& engine, Call call, parts::Seen seen);

}  // namespace keyfan::splitting
