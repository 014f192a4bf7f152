#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "engine/engine.hpp"
#include "forms/chunked/shape.hpp"
#include "forms/splitting/loss.hpp"

// Reading a split string, and sending commands to its parts.
namespace keyfan::chunked {

/// About how much a command that works through a whole string moves at a time.
constexpr std::uint64_t batch_bytes = std::uint64_t{4} << 20;
/// A whole number of parts, of about that size.
std::uint64_t batch_for(std::uint64_t span);

/// A split string as one look at its descriptor showed it, or an absent key that is about to become one.
struct Value {
  [[nodiscard]] const parts::Layout& layout() const { return seen->descriptor->layout; }
  [[nodiscard]] bool has(std::uint32_t part) const {
    return seen->descriptor && layout().parts.contains(part) && !shape.blank.contains(part);
  }
  [[nodiscard]] bool is_stable() const { return seen->descriptor->state == parts::State::stable; }
  /// Whether commands reach its parts through their gates.
  [[nodiscard]] bool is_gated() const { return !aside && seen->descriptor && !is_stable(); }
  /// The name under which a part's bytes lie.
  [[nodiscard]] std::string name_of(std::uint32_t part) const;
  /// Whether these bytes lie in one part that exists, and within the length. That stays true for as long as
  /// the part has no fence, so a lease may say it. The opposite takes a fresh look.
  [[nodiscard]] bool holds(std::uint64_t begin, std::uint64_t end) const {
    return end <= shape.length && shape.part_of(begin) == shape.part_of(end - 1) && has(shape.part_of(begin));
  }
  /// The pieces of a range that parts hold; all else is zeros, or beyond the length.
  [[nodiscard]] std::vector<Piece> stored(std::uint64_t begin, std::uint64_t end) const;
  /// `name <part> arguments...`, which gives null if the part is lost. `touched` is what it may write.
  [[nodiscard]] cluster::Command command(std::uint32_t part, std::string_view name,
                                         const std::vector<std::string>& arguments,
                                         std::string_view touched = {}) const;

  parts::Seen seen;
  Shape shape;
  bool aside = false;  ///< For the one who moves or holds the key: the parts lie where a move puts them.
};

bool is_split_string(const parts::Sighting& seen);

/// The split string that `seen` showed, with its committed changes in its parts. Fails with io::outdated
/// if the key was anything else.
io::Task<Value> value_of(Engine& engine, parts::Seen seen, bool aside = false);
/// The same, from a fresh look.
io::Task<Value> current(Engine& engine, std::string key);
/// Likewise, or as the transaction has it within which `seen` was given.
io::Task<Value> current(Engine& engine, const parts::Seen& seen);

/// Sends commands to parts of the value. A fence fails with io::outdated. So does a null reply, once the
/// key is removed for having lost a part. If `writes`, no failure denies that others ran.
io::Task<std::vector<resp::Value>> on_parts(Engine& engine, const Value& value,
                                            std::vector<cluster::Command> commands, bool writes = false,
                                            std::size_t window = cluster::default_window);
io::Task<resp::Value> on_part(Engine& engine, const Value& value, cluster::Command command);

/// The bytes of a range; zeros beyond the length.
io::Task<std::string> read(Engine& engine, const Value& value, std::uint64_t begin, std::uint64_t end);
/// The same as a bulk string, without a further copy.
Reply read_as_reply(Engine& engine, const Value& value, std::uint64_t begin, std::uint64_t end);
/// The whole string, from a fresh look.
io::Task<std::string> read_all(Engine& engine, std::string key);

bool all_zero(std::string_view bytes);

}  // namespace keyfan::chunked
