#include "session/scripts/confines.hpp"

#include <map>

#include "resp/framer.hpp"
#include "rules/database.hpp"
#include "session/scripts/runs.hpp"
#include "session/users/user.hpp"
#include "session/worker.hpp"

namespace keyfan::server::scripts {
namespace {

const cluster::Script compile_script{
    "no-writes",
#include "session/scripts/compile.lua.inc"
};

/// By digest, what `quotes_sweep` says of a script.
struct Sweeping {
  std::map<std::string, bool, std::less<>> scripts;
};

bool is_sweep(std::string_view word) {
  constexpr std::array<std::string_view, 6> names{"dbsize", "flushall",  "flushdb",
                                                  "keys",   "randomkey", "scan"};
  return std::ranges::any_of(names, [word](std::string_view name) { return resp::is(word, name); });
}

bool quotes_sweep(std::string_view text) {
  for (std::size_t start = 0, at = 0; at < text.size(); ++at) {
    if (text[at] != '\'' && text[at] != '"' && text[at] != '[' && text[at] != ']') continue;
    if (is_sweep(text.substr(start, at - start)) && start > 0 && text[start - 1] != ']' && text[at] != '[')
      return true;
    start = at + 1;
  }
  return false;
}

/// Whether the script or its arguments name a command on all of a node's keys, among which are databases'.
bool may_sweep(Worker& worker, const Call& call) {
  if (std::ranges::any_of(call.words.subspan(3 + call.keys.size()), is_sweep)) return true;
  if (!is_by_digest(call)) return quotes_sweep(call.words[1]);
  auto& known = worker.engine().local<Sweeping>().scripts;
  if (const auto found = known.find(call.words[1]); found != known.end()) return found->second;
  const Body text = worker.shared().scripts.find(call.words[1]);
  if (!text) return false;
  constexpr std::size_t most_known = 10'000;
  if (known.size() == most_known) known.clear();
  return known[std::string{call.words[1]}] = quotes_sweep(*text);
}

}  // namespace

Confines Confines::of(const std::shared_ptr<const users::User>& its_user, const Call& call) {
  return {!call.keys.empty() && call.key().starts_with(Database::start),
          its_user->is_limited() ? its_user : nullptr};
}

bool functions_need_prelude(const RuleSet& rules) {
  return std::ranges::any_of(
      rules.all(), [](const LiveRule& rule) { return form_of(rule).hides_keys() || form_of(rule).copies; });
}

bool needs_prelude(Worker& worker, const Call& call, const Confines& confines) {
  if (call.keys.empty() && call.words[2] != "0") return false;
  if (confines.any()) return true;
  const RuleSet& rules = *worker.engine().rules();
  if (is_function(call)) return functions_need_prelude(rules);
  return call.keys.empty() || !rules.all().empty() || may_sweep(worker, call);
}

io::Task<std::string> find_fault(Worker& worker, std::shared_ptr<Wrapped> script, cluster::Slot slot) {
  if (!script->unchecked) co_return std::string{};
  cluster::Command trial =
      cluster::Command::eval(compile_script, slot, 1, parts::never_key(slot), *script->unchecked);
  const resp::Value fault = co_await cluster::try_call(worker.router(), std::move(trial));
  if (fault.fault().is_outage()) co_return io::not_run("a node did not compile the script");
  if (fault.is_null()) script->unchecked.reset();
  if (fault.is_null() || fault.is_error()) co_return fault.text;
  co_return "ERR Error compiling script (new function): " + fault.text;
}

}  // namespace keyfan::server::scripts
