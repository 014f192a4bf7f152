#pragma once

#include <array>

#include "engine/engine.hpp"

namespace keyfan {

/// One step of a listing of keys on one node; see forms/listing.hpp.
namespace listing {

struct Filter {
  /// What every name that matches starts with.
  [[nodiscard]] std::string start() const;

  std::optional<std::string_view> match;
  std::optional<std::string_view> type;
};

/// A node, and a range that covers the slots in which it may have keys.
struct Stop {
  config::Address node;
  std::size_t first_slot = 0;
  std::size_t end_slot = cluster::slot_count;
};

struct Page {
  std::uint64_t cursor = 0;  ///< The node's own.
  std::vector<std::string> keys;
  bool may_miss_unpacked = false;  ///< It has read some slot's buckets without its plain keys.
};

/// Sends a SCAN.
io::Task<Page> scan(Engine& engine, cluster::Command command);

}  // namespace listing

/// A form whose strings are fields of hashes.
class FieldForm : public Form {
 public:
  using Names = std::vector<std::string>;
  struct Place {
    std::string hash;
    std::string_view field;  ///< Views the key.
  };

  FieldForm(config::Strategy its_strategy, bool hosted)
      : Form({.strategy = its_strategy, .packs = true, .is_hosted = hosted}) {}

  /// Nothing if the key can never be a field.
  [[nodiscard]] virtual std::optional<Place> place(const LiveRule& rule, std::string_view key) const = 0;
  /// Whether a string without a TTL of this length would become a field.
  [[nodiscard]] virtual bool takes(const LiveRule& /*rule*/, std::string_view /*key*/,
                                   std::uint64_t /*length*/) const {
    return true;
  }
  /// Moves one plain key into its field. False if it stays as it is.
  /// If it `is_forced`, it moves even a key that a SCAN under way would then miss.
  virtual io::Task<bool> move_in(Engine& engine, std::string key, const LiveRule& rule,
                                 bool is_forced) const = 0;
  /// Runs a command whose destination is this form's, and whose other keys are not all beside that.
  virtual Reply store(Engine& engine, Call call) const { return call.spec->across(engine, call); }

  /// The keys that are fields of those of `names` that are its hashes.
  virtual io::Task<Names> keys_in(Engine& engine, std::span<const std::string> names) const = 0;
  /// A listing gives its keys in a lap of their own. Whether that may find any.
  [[nodiscard]] virtual bool has_lap(const Engine& engine, const listing::Filter& filter) const = 0;
  /// One step of that lap. It may give keys that the filter's `match` excludes.
  virtual io::Task<listing::Page> lap(Engine& engine, listing::Stop stop, std::uint64_t cursor,
                                      std::int64_t count, listing::Filter filter) const = 0;
  /// What SCAN gave, less the keys that the lap will give.
  virtual io::Task<Names> without_those_of_lap(Engine& engine, Names names) const = 0;

 protected:
  ~FieldForm() = default;
};

/// The one whose hashes are keyfan's own, and lie in their keys' slots.
class BucketForm : public FieldForm {
 public:
  explicit BucketForm(config::Strategy its_strategy) : FieldForm(its_strategy, false) {}

  /// The commands that make the packed keys of these, which share a slot, plain, and pack them again.
  [[nodiscard]] virtual std::pair<cluster::Command, cluster::Command> opening(
      Engine& engine, std::span<const Call> calls) const = 0;
  /// Without that, the keys that they write stay plain.
  virtual io::Task<> await_permits(Engine& engine, std::span<const Call> calls) const = 0;
  [[nodiscard]] virtual bool has_permits(Engine& engine, std::span<const Call> calls) const = 0;
  /// A format for the names of the rule's buckets in a slot, of its tag and a number from 0; and how many
  /// there are.
  [[nodiscard]] virtual std::pair<std::string, std::uint32_t> bucket_names(const LiveRule& rule) const = 0;
  /// The number of the rule whose bucket has this name.
  [[nodiscard]] virtual std::optional<std::uint32_t> rule_of(std::string_view name) const = 0;
  /// What all keys of the rule start with, and so no field holds.
  [[nodiscard]] virtual std::string prefix(const LiveRule& rule) const = 0;

 protected:
  ~BucketForm() = default;
};

/// The one whose hashes are clients' own keys, the hosts.
class HostedForm : public FieldForm, public HostGuard {
 public:
  explicit HostedForm(config::Strategy its_strategy) : FieldForm(its_strategy, true) {}

  /// Before a write that goes straight to the field: moves the key there. False if it cannot be there.
  virtual io::Task<bool> prepare_field(Engine& engine, std::string key, const LiveRule& rule) const = 0;
  /// A hash command on the key's field, wherever that lies. Null if the host is no hash.
  virtual io::Task<resp::Value> on_field(Engine& engine, std::string_view name, std::string_view key,
                                         const LiveRule& rule) const = 0;

  // For `keyfan migrate`

  /// Whether the key is plain although its field holds another value. A move would drop the plain one.
  virtual io::Task<bool> is_in_conflict(Engine& engine, std::string_view key, const LiveRule& rule) const = 0;
  /// Deletes a field that a removed rule has left, and says whether it was there. Fails with io::outdated,
  /// having changed nothing, once the host's node has passed `until`.
  virtual io::Task<bool> drop_field(Engine& engine, std::string_view key, const LiveRule& rule,
                                    parts::NodeTime until) const = 0;
  /// Removes what the draining of a rule has left, once it has not been draining for a step.
  virtual io::Task<> clear_after_draining(Engine& engine, const LiveRule& rule) const = 0;

 protected:
  ~HostedForm() = default;
};

// The registry defines these.
const BucketForm& bucket_form();
const HostedForm& hosted_form();

/// In the order of their laps.
inline std::array<const FieldForm*, 2> field_forms() { return {&bucket_form(), &hosted_form()}; }

/// Null unless the rule's form packs.
const FieldForm* field_form(const config::Rule* rule);

/// Where the key may lie in a bucket; nothing if its rule has none for it.
std::optional<FieldForm::Place> bucket_place(const RuleSet& rules, std::string_view key);

/// Runs a command of several keys, some of them fields, by its code for any slots.
Reply execute_apart(Engine& engine, Call call);

}  // namespace keyfan
