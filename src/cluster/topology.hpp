#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cluster/slot.hpp"
#include "config/settings.hpp"
#include "resp/value.hpp"

namespace keyfan::cluster {

using config::Address;

struct Primary {
  Address address;
  std::vector<Address> replicas;
  Slot first_slot{};  ///< One that it owns.

  bool operator==(const Primary&) const = default;
};

/// Who owns which slot.
class Topology {
 public:
  /// From a reply to CLUSTER SLOTS that `source` gave. Nothing if it is no such reply or names no owner.
  static std::optional<Topology> parse(const resp::Value& slots, const Address& source);

  /// The primaries that own slots, in the order of their first slots.
  [[nodiscard]] const std::vector<Primary>& primaries() const { return primaries_; }
  /// The owner's place in `primaries()`.
  [[nodiscard]] std::optional<std::size_t> owner(Slot slot) const {
    const std::uint16_t place = owners_[number_of(slot)];
    return place == nobody ? std::nullopt : std::optional<std::size_t>{place};
  }
  /// Of the primary or replica with this id, or null.
  [[nodiscard]] const Address* address_of(std::string_view id) const;
  /// False if the map has another node at this address, and none with this id: a stranger has got the
  /// address.
  [[nodiscard]] bool admits(const Address& address, std::string_view id) const;
  /// Whether both may be maps of one cluster: they have a node in common, or one of them names no id.
  [[nodiscard]] bool is_akin(const Topology& other) const;
  bool operator==(const Topology&) const = default;

 private:
  static constexpr std::uint16_t nobody = 0xffff;

  std::vector<Primary> primaries_;
  std::map<std::string, Address, std::less<>> ids_;
  std::vector<std::uint16_t> owners_ = std::vector<std::uint16_t>(slot_count, nobody);
};

/// A node's address as `source` announced it: with no host, or `?`, it is on the host that `source` is on.
Address announced(std::string_view host, std::uint16_t port, const Address& source);

}  // namespace keyfan::cluster
