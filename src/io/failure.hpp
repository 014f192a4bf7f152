#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace keyfan::io {

/// What an error means for whoever must decide on it. Errors travel between nodes, steps and clients as RESP
/// text, and `of` is the one place that reads their wording.
struct Fault {
  enum class Kind : std::uint8_t {
    none,
    other,            ///< A verdict on the command, which would only come again.
    outdated,         ///< It did not run, since its key has changed its form: look again, and start over.
    not_run,          ///< It did not run, since something is out of service.
    migrating,        ///< It did not run, since it needs the keys of a migrating slot on one node.
    unknown_outcome,  ///< It may have run, whole or in part.
    full,             ///< A node is out of memory.
    wrong_type,
    forbidden,    ///< The node forbids the command, or has renamed it away.
    refused,      ///< keyfan does.
    overtaken,    ///< A move is no longer its owner's.
    lost_record,  ///< The cluster holds data that no rule accounts for.
    needs_locks,  ///< It did not run, since it is atomic only under locks.
    needs_whole,  ///< It did not run, since a key would have to be whole.
  };

  /// For an error reply's text.
  static Fault of(std::string_view error);

  [[nodiscard]] bool is_outdated() const { return kind == Kind::outdated; }
  [[nodiscard]] bool did_not_run() const {
    return kind == Kind::outdated || kind == Kind::not_run || is_migrating();
  }
  [[nodiscard]] bool is_migrating() const { return kind == Kind::migrating; }
  [[nodiscard]] bool may_have_run() const { return kind == Kind::unknown_outcome; }
  /// It is no verdict on the command.
  [[nodiscard]] bool is_outage() const { return did_not_run() || may_have_run(); }
  [[nodiscard]] bool is_full() const { return kind == Kind::full; }
  [[nodiscard]] bool is_wrong_type() const { return kind == Kind::wrong_type; }
  [[nodiscard]] bool is_forbidden() const { return kind == Kind::forbidden; }

  Kind kind = Kind::none;
};

/// Why a task stopped.
struct Failure : Fault {
  Failure() = default;
  explicit Failure(std::string error) : Fault(of(error)), message(std::move(error)) {}
  Failure(Kind its_kind, std::string error) : Fault{its_kind}, message(std::move(error)) {}

  /// What it amounts to once another step of its command has taken effect.
  [[nodiscard]] Failure after_effect() const;

  std::string message;  ///< Worded as an error reply: a code, a space, a sentence.
};

/// The errors of those kinds.
constexpr std::string_view outdated = "TRYAGAIN keyfan did not run the command: its key is being moved";
std::string not_run(std::string_view cause);
std::string migrating(std::size_t slot);
std::string unknown_outcome(std::string_view cause);

}  // namespace keyfan::io
