#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "parts/layout.hpp"
#include "parts/timing.hpp"

namespace keyfan::parts {

/// The one field of a descriptor's one stream entry.
constexpr std::string_view descriptor_field = "keyfan:descriptor";

/// A `held` key is being read whole, for another name. Only its holder changes it, until the deadline.
enum class State : std::uint8_t { stable, moving, aborting, dying, held };

/// What a split key's own name holds.
struct Descriptor {
  /// Nothing if the text is damaged or of a newer format.
  static std::optional<Descriptor> parse(std::string_view text);
  [[nodiscard]] std::string text() const;
  [[nodiscard]] bool names(Id id) const {
    return layout.id == id || (target && target->id == id) || (successor && successor->id == id);
  }

  State state = State::stable;
  Layout layout;
  /// Grows with every change, so that no text comes twice.
  std::uint64_t revision = 0;
  /// Grows with every committed move, from a random start. Cursors carry it.
  std::uint32_t generation = 0;
  /// The key's expiry, where keyfan set it. It counts where the real TTL cannot hold it.
  std::optional<NodeTime> expires;

  /// The latest move of this layout, which also names its owner; 0 if there was none, and so no gate.
  std::uint64_t move = 0;
  NodeTime deadline{};           ///< While moving or held: from then on, anyone aborts that.
  std::optional<Layout> target;  ///< While moving, none is a move to nothing.
  /// While held: the ticket under which another name may have got the value, in which case the key must end.
  std::string ticket;

  /// While dying: what takes the key's name, and with what expiry.
  std::optional<Layout> successor;
  bool successor_is_plain = false;  ///< Its one part becomes the key itself.
  std::optional<NodeTime> successor_expires;
};

}  // namespace keyfan::parts
