#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/engine.hpp"
#include "forms/packed/place.hpp"

// Running a command as it is: its packed keys are made plain before it and packed again after it.
namespace keyfan::packed {

/// Nothing if the key is under no packing rule, or its name is too long.
std::optional<Place> place_of(const Engine& engine, std::string_view key);

/// As permit_at_hand, but 0 under a rule that is not active.
std::optional<std::int64_t> packing_permit(Engine& engine, const LiveRule& rule, std::string_view key);
/// Brings the permits for the keys that the command writes to hand.
io::Task<> await_permits(Engine& engine, Call call);

/// The ways to open and close the keys of a command, which share a slot.
class Opening {
 public:
  Opening(Engine& engine, std::span<const Call> calls);
  Opening(Engine& engine, const Call& call) : Opening(engine, {&call, 1}) {}

  /// A transaction, whose reply is for `reply_within`.
  [[nodiscard]] cluster::Command around(const Call& call) const;
  /// For a read: a transaction that opens nothing, whose reply is for `reply_if_plain`.
  [[nodiscard]] cluster::Command unopened(const Call& call) const;
  /// `around` as one script, which a full Redis runs too. The reply takes a trip through Lua.
  [[nodiscard]] cluster::Command script_around(resp::Words words) const;
  /// Leaves the keys plain.
  [[nodiscard]] cluster::Command open() const;
  [[nodiscard]] cluster::Command close() const;
  /// As `open`, where no `close` follows in the same atomic step.
  [[nodiscard]] cluster::Command open_for_good() const;

 private:
  [[nodiscard]] cluster::Command run(const cluster::Script& script) const;

  cluster::Slot slot_;
  std::vector<std::string> keys_;
  std::vector<std::string> arguments_;
};

/// The client's reply, from that of the transaction.
resp::Frame reply_within(std::string_view frame);
/// Nothing if a key has to be opened after all, or the node is full.
std::optional<resp::Frame> reply_if_plain(std::string_view frame);

/// Any command on keys of one slot, none of which may be split.
Reply run_opened(Engine& engine, Call call);

/// Packs the key if it is plain and fits, and says whether it did.
cluster::Command packing(std::string_view key, const Place& place, std::int64_t permit, bool is_forced);
/// Makes the key plain if it is packed, and says whether it did.
cluster::Command unpacking(std::string_view key, const Place& place);

}  // namespace keyfan::packed
