#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "config/settings.hpp"
#include "parts/layout.hpp"

namespace keyfan {
struct Call;
struct CommandSpec;
}  // namespace keyfan

namespace keyfan::cluster {
struct KeyPosition;
}

// Which commands would keep a split key whole. The adviser, observing rules and `explain` all ask here.
namespace keyfan::insight {

/// Whether a command needs its key whole. Of two, the later says more.
enum class Need : std::uint8_t {
  none,
  by_script,  ///< Unless the script names a single element, which only running it shows.
  in_multi,   ///< Only because it is inside MULTI.
  always,
};
constexpr std::array<std::string_view, 4> need_names{"none", "by-script", "in-multi", "always"};

/// The type of a key that no command has given away.
constexpr parts::Kind likeliest_kind = parts::Kind::hash;
/// The same under a splitting rule.
parts::Kind likely_kind(const config::Rule& rule);
/// The type of key that the command works on, if it has one that can be split.
std::optional<parts::Kind> kind_of(const CommandSpec& spec);

/// What the call needs of one of its keys, if that is split and of this kind. `queued`: it is inside MULTI,
/// whose other keys are taken to be under splitting rules too.
Need need_of(const Call& call, const cluster::KeyPosition& key, parts::Kind kind, bool queued);
/// What EVAL and EVALSHA need of such a key.
Need need_of_script(parts::Kind kind);

/// What is left of a need under a rule, which may not split the kind, refuse scripts, or relax transactions.
/// `transactions` is the proxy's setting.
Need need_under(const config::Rule& rule, config::Transactions transactions, const CommandSpec& spec,
                parts::Kind kind, Need need);

/// A command that a key gets, with its need.
struct WholeUse {
  [[nodiscard]] bool is_sure() const { return need >= Need::in_multi; }
  /// `WATCH`, or `DEL inside MULTI`.
  [[nodiscard]] std::string text() const;
  /// What that means for a key under a splitting rule, as a sentence; empty if nothing.
  [[nodiscard]] std::string consequence() const;

  Need need = Need::none;
  std::string command;  ///< As COMMAND names it.
};

}  // namespace keyfan::insight
