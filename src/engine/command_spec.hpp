#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "cluster/command_table.hpp"
#include "io/task.hpp"
#include "parts/layout.hpp"
#include "resp/writer.hpp"
#include "rules/rule_set.hpp"

namespace keyfan {

struct Call;
class Engine;
struct Handler;
using Reply = io::Task<resp::Frame>;

/// How a command may be sent to a name that could hold a descriptor.
enum class Access : std::uint8_t {
  unknown,   ///< In a transaction that a descriptor aborts.
  native,    ///< As it is: on a descriptor it fails with WRONGTYPE.
  stores,    ///< Guarded, since it overwrites the keys that it writes; its other keys are as for `native`.
  guarded,   ///< In a script that first looks for a descriptor, whose stream it would change.
  checked,   ///< In a transaction beside such a look: it cannot change a descriptor, but would see it.
  keyspace,  ///< Guarded, since it works on any type.
};

enum class Trait : std::uint8_t {
  pubsub,          ///< What COMMAND calls its keys are channels.
  script,          ///< EVAL, EVALSHA, FCALL and their _RO forms.
  blocking,        ///< It may wait for one of its keys.
  watch,           ///< WATCH.
  transfer,        ///< It gives its first key's value to its second.
  many_keys,       ///< Even with one key, it is served as a command of several.
  names_options,   ///< An option may name a key or make it block.
  names_patterns,  ///< It reads keys that it names only by a pattern.
  reads_value,     ///< Its reply depends on the value of word 1 alone, not on its expiry, its encoding or the
                   ///< time.
  reads_expiry,    ///< Of the key, as opposed to a field.
  short_reply,     ///< A read whose reply does not grow with its key.
  repeatable,      ///< Its reply stays the same until its keys change.
  increments,      ///< It adds an integer to its key, or to a field of it.
  names_database,  ///< It may put its key into another.
  answers_name,    ///< Its reply, unless that is null, starts with one of its keys.
  skips_queue,     ///< It runs at once even inside MULTI.
  outside_multi,   ///< keyfan cannot serve it inside MULTI.
};

/// How a command of several keys is done key by key.
struct Scatter {
  enum class Merge : std::uint8_t {
    sum,
    values,  ///< An array, with null for a key of the wrong type.
    ok,
  };

  std::string_view name;
  std::string_view piece;  ///< The command for one key.
  std::size_t words;       ///< That belong to each key.
  Merge merge;
};

/// How a blocking command's words say how long to wait.
struct Blocking {
  enum class Shape : std::uint8_t {
    each_key,  ///< `key... timeout`; the command that does not wait takes one key, and its reply lacks the
               ///< name.
    move,      ///< The timeout is last.
    counted,   ///< The timeout is first.
    stream,    ///< `BLOCK milliseconds` is an option.
  };

  std::string_view name;
  std::string_view without_wait;  ///< The command that does the same without waiting.
  Shape shape;
};

/// All that keyfan knows of a command: what the servers say, the facts in command_spec.cpp, and the code that
/// the forms and `bind_multikey` have for it.
struct CommandSpec : cluster::CommandInfo {
  using Run = Reply (*)(Engine& engine, Call call);

  [[nodiscard]] bool is(Trait trait) const { return (trait_bits >> static_cast<unsigned>(trait) & 1U) != 0; }
  void add(Trait trait) { trait_bits |= 1U << static_cast<unsigned>(trait); }

  std::uint32_t trait_bits = 0;
  Access access = Access::unknown;
  /// The type of key that it works on, if it is one that can be split.
  std::optional<parts::Kind> kind;
  const Scatter* scatter = nullptr;
  const Blocking* blocking = nullptr;  ///< Null for a module's blocking command.
  const CommandSpec* without_wait = nullptr;
  bool is_keyfans = false;  ///< The servers lack it, so only a rule serves it.

  /// Its code for a split key of its kind.
  const Handler* handler = nullptr;
  /// Its code for keys in any slots and forms. Without any, its keys must share a slot.
  Run across = nullptr;
  /// Code that knows every form itself, for the calls that `takes_over` accepts.
  bool (*takes_over)(const RuleSet& rules, const Call& call) = nullptr;
  Run own_way = nullptr;
};

/// The commands that the cluster's servers know. Immutable, so threads may share it.
class Commands {
 public:
  explicit Commands(cluster::CommandTable table);
  Commands(const Commands&) = delete;
  Commands& operator=(const Commands&) = delete;

  /// As in CommandTable.
  [[nodiscard]] const CommandSpec* find(resp::Words words) const { return spec_of(table_.find(words)); }
  [[nodiscard]] const CommandSpec* named(std::string_view name) const { return spec_of(table_.named(name)); }
  [[nodiscard]] std::string unknown(resp::Words words) const { return table_.unknown(words); }
  [[nodiscard]] const std::vector<CommandSpec>& all() const { return specs_; }
  [[nodiscard]] const cluster::CommandTable& table() const { return table_; }

 private:
  [[nodiscard]] const CommandSpec* spec_of(const cluster::CommandInfo* info) const {
    return info == nullptr ? nullptr : &specs_[info->index];
  }

  cluster::CommandTable table_;
  std::vector<CommandSpec> specs_;
};

/// Adds the code of src/multikey, which defines this.
void bind_multikey(CommandSpec& spec);

/// Whether `name` is one of `names`, which have spaces between them.
bool is_among(std::string_view name, std::string_view names);

}  // namespace keyfan
