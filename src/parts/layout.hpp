#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cluster/slot.hpp"

namespace keyfan::parts {

/// The start of every name that keyfan adds to a cluster.
constexpr std::string_view reserved_prefix = "keyfan:";

/// The Redis type of a split key, and of its parts.
enum class Kind : std::uint8_t { hash, set, zset, list, string, bloom };
/// As TYPE gives it.
std::string_view name_of(Kind kind);
std::optional<Kind> kind_named(std::string_view name);

/// Names one layout of one key. Random, and never used again.
enum class Id : std::uint64_t {};
/// Sixteen hex digits.
std::string text_of(Id id);

/// A set of part numbers, written as ranges: `0-15,40`, or `-` if empty.
class PartSet {
 public:
  /// 0 to `count` - 1.
  static PartSet first(std::uint32_t count);
  /// The ranges may overlap and come in any order.
  static std::optional<PartSet> parse(std::string_view text);

  void add(std::uint32_t part) { add(part, part); }
  void add(std::uint32_t first, std::uint32_t last);
  [[nodiscard]] bool contains(std::uint32_t part) const;
  [[nodiscard]] std::uint32_t size() const;
  [[nodiscard]] std::vector<std::uint32_t> list() const;
  [[nodiscard]] std::string text() const;
  bool operator==(const PartSet&) const = default;

 private:
  std::vector<std::pair<std::uint32_t, std::uint32_t>> ranges_;
};

/// Where a split key's parts lie.
struct Layout {
  static std::optional<Layout> parse(std::string_view text);
  [[nodiscard]] std::string text() const;

  [[nodiscard]] cluster::Slot slot(std::uint32_t part) const {
    constexpr std::uint64_t stride = 10125;  // The golden ratio of the slots: any run of parts lies evenly.
    return cluster::slot_numbered(cluster::number_of(start) + part * stride);
  }
  /// Of all its parts.
  [[nodiscard]] std::vector<cluster::Slot> slots() const;
  /// `keyfan:<rule>:{tag}:<id>:<part>`. Keys that belong to a part add `:` and a word.
  [[nodiscard]] std::string name(std::uint32_t part) const;
  /// The same, into a string that the caller reuses.
  void name(std::uint32_t part, std::string& out) const;
  bool operator==(const Layout&) const = default;

  Kind kind = Kind::hash;
  std::uint32_t rule = 0;  ///< The rule's number in the record.
  Id id{};
  cluster::Slot start{};
  /// The parts that a proxy may touch, whether or not Redis holds anything under their names. Exactly
  /// these get fences.
  PartSet parts;
  /// What else the kind needs to read its parts. Printable, with no space or `/`.
  std::string shape;
};

/// A name in `slot` that never exists. While a slot migrates, Redis can fail a script halfway once it touches
/// a key that it removed; a script that also declares this name gets TRYAGAIN before it starts.
std::string never_key(cluster::Slot slot);

/// A name that exists only within a script. Declaring it also keeps a script from starting, and so from
/// failing halfway, while the slot migrates.
std::string stand_in(cluster::Slot slot);

/// While this name exists, the key is not to be split. It holds the command that needs the key whole.
std::string whole_mark(std::string_view key);

/// The id in the name of a part, or of a key that belongs to one.
std::optional<Id> id_in(std::string_view name);

/// The bucket, of `count`, that holds an element. Stored format.
std::uint32_t bucket_of(std::string_view element, std::uint32_t count);

}  // namespace keyfan::parts
