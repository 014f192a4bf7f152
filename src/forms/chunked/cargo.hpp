#pragma once

#include <deque>
#include <span>

#include "forms/chunked/value.hpp"
#include "parts/mover.hpp"

namespace keyfan::chunked {

/// Carries a split string into other parts, or into one plain string, while it is written and grows.
///
/// Writes to bytes that exist are logged by the block. What a growth adds shows in the descriptor, so the
/// cargo compares that with what it has copied. Parts that are newer than the move are unknown to the mover:
/// the cargo diverts, drains and holds those itself.
class StringCargo final : public parts::Cargo {
 public:
  /// `span` is that of the target's parts, or 0 for a plain target.
  StringCargo(Engine& engine, const parts::Sighting& source, parts::Layout target, std::uint64_t span);

  /// The first source's turn copies the whole string, several parts at a time.
  io::Task<std::uint64_t> copy(parts::Source source, std::uint64_t cursor) override;
  io::Task<> replay(parts::Source source, std::vector<std::string> elements) override;
  io::Task<parts::Layout> seal(parts::Layout target) override;

 private:
  io::Task<parts::Seen> look();
  io::Task<> catch_up(parts::Seen seen, std::string_view gate);
  io::Task<std::vector<resp::Value>> step(std::span<const std::uint32_t> parts, std::string_view name,
                                          std::string_view gate);
  io::Task<> copy_batch();
  io::Task<> copy_range(std::uint64_t begin, std::uint64_t end, bool is_new);
  io::Task<> write_parts(std::uint64_t begin, std::string_view bytes, bool is_new);
  io::Task<> on_plain(cluster::Command command, std::uint64_t length);
  void refresh();

  Engine& engine_;
  std::string key_;
  parts::Layout target_;
  Shape shape_;  ///< The target's.
  /// The source as far as it is copied, or in `pending_`.
  Value known_;
  std::deque<Piece> pending_;
  unsigned rounds_ = 0;
  parts::PartSet diverted_;
  std::vector<std::uint32_t> newer_;
  /// Target parts: those that a write was sent to, and those that are known to exist.
  parts::PartSet begun_;
  parts::PartSet written_;
};

}  // namespace keyfan::chunked
