#pragma once

#include "engine/engine.hpp"
#include "forms/splitting/rounds.hpp"

// Commands that work on a key of any type.
namespace keyfan::keyspace {

/// The answer of EXISTS, TOUCH, TYPE or a TTL read to what `seen` shows; nothing for another command.
std::optional<resp::Frame> read(const Call& call, const parts::Sighting& seen);

/// The expiry that a command of the EXPIRE family, with valid words, gives the key that `seen` shows.
struct Expiring {
  std::optional<parts::NodeTime> at;  ///< Nothing if it is out of range.
  bool is_stopped = false;            ///< By NX, XX, GT or LT.
};
Expiring read_expire(const Call& call, const parts::Sighting& seen);

/// DEL, UNLINK, PERSIST or the EXPIRE family on a split key. Fails with io::outdated if it has changed.
Reply change(Engine& engine, Call call, parts::Seen seen);

/// Gives a split key an expiry or none; one in the past deletes it. Fails with io::outdated if the key has
/// changed. `is_span`: the client gave a TTL, not a date, so it may count from any moment before the reply.
io::Task<> set_expiry(Engine& engine, parts::Seen seen, std::optional<parts::NodeTime> expiry,
                      bool is_span = false);

/// After a transaction has changed the expiry that `before` showed, to none or to one beyond every lease.
io::Task<> follow_expiry(Engine& engine, parts::Seen before);

/// SET and its relatives on a split key of another type, which becomes a plain string.
Reply overwrite(Engine& engine, Call call, parts::Seen seen);

/// Whether it is a RESTORE of a stream, as far as this keyfan knows the types of Redis's dumps.
bool may_restore_descriptor(const Call& call);
/// Fails if it is that of a descriptor, dumped straight from a node: two keys would then share their parts.
io::Task<> refuse_descriptor(Engine& engine, Call call);
/// RESTORE onto a split key.
Reply restore_over(Engine& engine, Call call, parts::Seen seen);

/// A command whose destination, word `word`, is the split key of `seen`: the result replaces it as a plain
/// key. Fails with io::outdated on WRONGTYPE too.
Reply store_over(Engine& engine, Call call, std::size_t word, parts::Seen seen);

/// Whether it is of the EXPIRE family, and Redis would find no fault with it as far as is simple to tell.
bool is_sound_expire(const Call& call);
/// Whether it is an EXPIRE that moves the TTL of the key that a lease shows by a moment only. Such a one may
/// be left to a later one, or in a transaction run before a write that it follows.
bool is_refresh(Engine& engine, const Call& call, const parts::Sighting& leased);
/// A Round for sound ones: one change of the descriptor.
io::Task<splitting::Frames> expire_together(Engine& engine, std::span<const Call> calls);

}  // namespace keyfan::keyspace
