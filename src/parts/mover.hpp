#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "parts/store.hpp"

namespace keyfan::parts {

/// A diverted source part, as its mover sees it.
struct Source {
  std::uint32_t part;
  cluster::Slot slot;
  std::string name;  ///< Where its data lies during the move. Read it natively; it may not exist.
};

/// How one kind of data gets from a source to a move's target. Any failure aborts the move, so a write
/// of unknown outcome is never repeated: it could land after a newer one.
class Cargo {
 public:
  virtual ~Cargo() = default;

  /// Copies one small batch, starting at `cursor` (0 at first), and gives the next cursor, or 0 at the end.
  virtual io::Task<std::uint64_t> copy(Source source, std::uint64_t cursor) = 0;
  /// Makes these logged elements in the target what they are in the source now, present or absent.
  virtual io::Task<> replay(Source source, std::vector<std::string> elements) = 0;
  /// With writes held and everything replayed: the last chance to settle the target's shape and parts.
  virtual io::Task<Layout> seal(Layout target) { co_return std::move(target); }
};

/// Moves the stable split key that `seen` showed into `target`, under traffic. False if the key changed or
/// someone else took over. On any outcome but true the move is aborted, here or, after its deadline, by
/// anyone.
io::Task<bool> move(Store& store, Seen seen, Layout target, Cargo& cargo);

/// One step of move.lua on each of these parts, for the move that the descriptor shows. For a cargo whose
/// source gains parts while it moves: the mover knows only those that it began with.
std::vector<cluster::Command> gate_steps(const Descriptor& descriptor, std::span<const std::uint32_t> parts,
                                         std::string_view step, std::string_view gate);

/// Where the plain value of the split key that `seen` showed is built: part 0 of a new id, in the key's slot.
Layout plain_target(Store& store, const Sighting& seen);

/// As `move`, into a `plain_target`. The commit renames its part to the key, which keeps its expiry and is
/// never absent; if the part does not exist, the key ends. The layout that `seal` gives is not used.
io::Task<bool> move_to_plain(Store& store, Seen seen, Layout target, Cargo& cargo);

/// As Store::open, but waits until no move of the key is under way.
io::Task<Seen> open_at_rest(Store& store, std::string key);

/// A move to nothing: ends the stable split key that `seen` showed if, with writes held, no part exists.
/// False if it was overtaken; true if the key has ended or is not empty.
io::Task<bool> end_if_empty(Store& store, Seen seen);

/// Holds every part of the stable split key that `seen` showed, and runs `end`, which may read them where
/// they lie aside. It gives true once it has removed or overwritten the key that it is shown; that can
/// succeed only while the hold lasts. On any other outcome the key is released. False if someone else came
/// first. Any `cargo` is filled under traffic before the hold, as in a move, but not sealed.
io::Task<bool> end_while_held(Store& store, Seen seen, std::function<io::Task<bool>(Seen held)> end,
                              Cargo* cargo = nullptr);

/// Undoes the move that `seen` showed, or finishes undoing it. Anyone may, at any time. On a stable key it
/// reopens gates that a failover left closed, and ends the key if the failover undid half of its deletion.
io::Task<> abort_move(Store& store, Seen seen);

/// Whether a move that has held these parts still does. A failover may have dropped that, and then what was
/// read beside a part says nothing of it.
io::Task<bool> are_held(cluster::Sender& sender, Layout layout, std::uint64_t move);

}  // namespace keyfan::parts
