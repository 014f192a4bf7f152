#pragma once

#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/engine.hpp"
#include "session/scripts/confines.hpp"

/// A client's script runs behind a prelude, which sees each of its calls; see on_plain.lua,
/// on_element.lua and in_database.lua.
namespace keyfan::server::scripts {

/// One script with each prelude, and what this thread has learned of it. For a function, the text of either
/// is the name of its twin; see on_function.lua.
struct Wrapped {
  std::string sha;           ///< The client's.
  cluster::Script on_plain;  ///< Or in a database.
  cluster::Script on_element;
  /// Which of its words names the element, when it runs on a split key.
  std::optional<std::size_t> element_at;
  bool needs_whole = false;
  std::string rules;                     ///< Only for a function, whose library does not hold them.
  std::optional<std::string> unchecked;  ///< Its code, until `find_fault` has passed it.
};

/// One thread's wrapped scripts, for its rules. A few megabytes are kept.
class Preludes {
 public:
  static Preludes& of(Engine& engine);

  /// The digest is in lower case.
  [[nodiscard]] std::shared_ptr<Wrapped> find(const std::string& sha, const Confines& confines) const;
  std::shared_ptr<Wrapped> wrap(std::string_view text, const Confines& confines);
  /// The digests that it has behind any prelude; unless `also_confined`, only those for no confines.
  std::vector<std::string> digests_of(std::string_view text, bool also_confined);
  std::shared_ptr<Wrapped> function(std::string_view name);

 private:
  std::shared_ptr<Wrapped> wrap(std::string_view text, const std::string& sha, bool is_in_database,
                                bool is_limited);
  std::shared_ptr<Wrapped> keep(const std::string& id, std::shared_ptr<Wrapped> script);

  std::shared_ptr<const RuleSet> rules_;
  std::shared_ptr<const Commands> commands_;
  std::string rule_facts_;
  std::unordered_map<std::string, std::shared_ptr<Wrapped>> by_sha_;
  std::size_t bytes_ = 0;
};

std::string twin_of(std::string_view function);
/// Also if it is another release's.
bool is_twin(std::string_view function);
/// A library's code as nodes have it, and as its client sent it. Each takes either.
std::string with_prelude(std::string_view library);
std::string without_prelude(std::string_view library);

/// The words that run the script behind on_plain.lua in `slot`, in full or by its digest. A script without
/// keys may be led there by a key, and has no slot otherwise unless it is given one.
std::vector<std::string> plain_call(const RuleSet& rules, const Call& call, const Wrapped& script,
                                    const Confines& confines, bool in_full, std::optional<cluster::Slot> slot,
                                    const std::optional<std::string>& leading_key = std::nullopt);

/// What a prelude says in place of the script's reply; see frame.lua.
struct Report {
  enum class Verdict : std::uint8_t { again, part, done };
  static bool is(std::string_view reply) { return reply.starts_with("*4\r\n+KEYFAN "); }
  static std::optional<Report> in(std::string_view reply, resp::Protocol protocol);

  Verdict verdict = Verdict::done;
  std::string why;
  std::string name;
  std::vector<std::string> copied;
  resp::Frame reply;
};

}  // namespace keyfan::server::scripts
