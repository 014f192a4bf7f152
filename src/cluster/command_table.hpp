#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "resp/words.hpp"

namespace keyfan::cluster {

/// What an ACL must allow on a key.
struct Rights {
  bool read = true;
  bool write = true;
};

/// Where a run of keys lies among a command's words, as COMMAND gives it.
struct KeySpec {
  std::int64_t start =
      0;  ///< The first word, or where the search for `keyword` begins (negative: from the end).
  std::string keyword;
  bool counted = false;  ///< A word says how many keys there are.
  std::int64_t count_at = 0;
  std::int64_t first = 0;
  std::int64_t last = 0;
  std::int64_t step = 1;
  std::int64_t limit = 0;
  bool writes = false;
  Rights needs;
};

struct KeyPosition {
  std::size_t word;
  bool written;  ///< The command may change this key.
  Rights needs{};
};

struct CommandInfo {
  /// Replaces `keys` with the command's keys. None if its words are such that Redis will refuse it.
  void find_keys(resp::Words words, std::vector<KeyPosition>& keys) const;
  [[nodiscard]] bool accepts(std::size_t words) const {
    const auto count = static_cast<std::int64_t>(words);
    return arity >= 0 ? count == arity : count >= -arity;
  }
  /// A flag such as `blocking`, an ACL category such as `@hash`, or a tip.
  [[nodiscard]] bool has(std::string_view trait) const;

  std::string name;       ///< In lower case; `object|encoding` for a subcommand.
  std::size_t index = 0;  ///< Its place in CommandTable::all().
  std::int64_t arity = 0;
  bool read_only = false;
  bool writes_nothing = false;  ///< As `read_only`, but for a read that may store what it has found.
  bool has_subcommands = false;
  bool one_key = false;  ///< Word 1 is the only key.
  std::vector<std::string> traits;
  std::vector<KeySpec> key_specs;
};

/// The commands that the cluster's servers know.
class CommandTable {
 public:
  /// From a RESP2 reply to COMMAND. Nothing if it is not one from Redis 7.0 or later.
  static std::optional<CommandTable> parse(std::string_view frame);

  /// The command or subcommand that `words` name, or null. A container given alone is itself.
  [[nodiscard]] const CommandInfo* find(resp::Words words) const;
  [[nodiscard]] const CommandInfo* named(std::string_view name) const;
  /// Redis's error for words that `find` does not know.
  [[nodiscard]] std::string unknown(resp::Words words) const;
  [[nodiscard]] const std::vector<CommandInfo>& all() const { return commands_; }

 private:
  struct Place {
    std::uint64_t key = 0;  ///< 0 if it is free.
    std::uint32_t index = 0;
    bool is_subcommand = false;
  };

  [[nodiscard]] const Place* place_of(std::string_view name) const;
  [[nodiscard, gnu::noinline]] const CommandInfo* subcommand(const CommandInfo& container,
                                                             std::string_view name) const;

  std::vector<CommandInfo> commands_;
  std::vector<Place> places_;  ///< Open addressing.
};

}  // namespace keyfan::cluster
