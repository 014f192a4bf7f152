#pragma once

#include <memory>
#include <string>

#include "forms/splitting/split_form.hpp"

namespace keyfan::stores {

/// Where the value of one name lies: under the name itself, in a bucket beside it, or in a field of its
/// object.
class Site {
 public:
  /// Moves a grouped key into its field first, and fails if it cannot be there.
  static io::Task<Site> of(Engine& engine, std::string key);
  /// For a name of keyfan's own.
  Site(Engine& owner, std::string name) : engine(&owner), key(name), home_(std::move(name)) {}

  /// As Store::open, with the type of the value in whichever form it has. For a grouped key, all else is its
  /// object's. Fails with io::outdated if the key's rule has changed.
  [[nodiscard]] io::Task<parts::Seen> open() const;
  /// Until when a write that rests on this look may run.
  [[nodiscard]] parts::NodeTime deadline(const parts::Sighting& seen) const;
  /// The start of a script, as site.lua has it, with further keys.
  [[nodiscard]] cluster::Command script(const cluster::Script& text,
                                        std::vector<std::string> keys = {}) const;
  /// Does what a grouped key's object needs after a write.
  [[nodiscard]] io::Task<> tell_host() const;

  [[nodiscard]] cluster::Slot slot() const { return cluster::slot_of(home_); }
  [[nodiscard]] bool is_hosted() const;
  /// Empty unless the key is grouped.
  [[nodiscard]] std::string_view field() const;
  /// Whether both are grouped keys of one object.
  [[nodiscard]] bool is_sibling_of(const Site& other) const;
  [[nodiscard]] bool may_be_split() const { return traits_of(rule).splits; }

  Engine* engine;
  std::string key;
  const LiveRule* rule = nullptr;

 private:
  std::shared_ptr<const RuleSet> rules_;  ///< Keeps `rule` alive.
  std::string home_;                      ///< The key, or its object.
};

/// The error for a name that its rule keeps from being a source or a destination.
std::string refusal(const Site& site, std::string_view why);

constexpr std::string_view only_text =
    "a grouped key is a field of a hash, so it can only be a string with no TTL";

}  // namespace keyfan::stores
