#pragma once

#include "forms/locking/transaction.hpp"
#include "parts/sighting.hpp"

// A write to one element of a busy split key, with the EXPIRE that keeps that key alive. The TTL moves by a
// moment only, so it is extended first, and the write then needs no lock.
namespace keyfan::locking {

bool is_write_and_refresh(Engine& engine, const Transaction& transaction, const parts::Sighting& split);

/// Gives EXEC's reply. If it fails as outdated, nothing is written, and the TTL may be extended.
Reply refresh_and_write(Engine& engine, Transaction& transaction, parts::Seen split);

}  // namespace keyfan::locking
