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

/// Whether a script may call a command on all of a node's keys, among which are databases'.
enum class Sweep : std::uint8_t { never, perhaps, by_name };

struct Sweeping {
  Sweep note(std::string_view digest, Sweep sweep) {
    constexpr std::size_t most_known = 10'000;
    if (by_digest.size() == most_known) by_digest.clear();
    return by_digest[std::string{digest}] = sweep;
  }

  std::map<std::string, Sweep, std::less<>> by_digest;
};

bool is_sweep(std::string_view word) {
  constexpr std::array<std::string_view, 6> names{"dbsize", "flushall",  "flushdb",
                                                  "keys",   "randomkey", "scan"};
  return std::ranges::any_of(names, [word](std::string_view name) { return resp::is(word, name); });
}

/// Whether some `call` or `pcall` is given anything but a quoted word as its command.
bool computes_command(std::string_view text) {
  constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ._";
  for (std::size_t at = text.find("call"); at != std::string_view::npos; at = text.find("call", at + 1)) {
    std::string_view rest = text.substr(at + 4);
    const auto takes = [&rest](std::string_view any) {
      rest.remove_prefix(std::min(rest.find_first_not_of(" \t\r\n"), rest.size()));
      const bool is_there = !rest.empty() && any.find(rest[0]) != std::string_view::npos;
      if (is_there) rest.remove_prefix(1);
      return is_there;
    };
    if (!takes("(") || !takes("'\"")) return true;
    rest.remove_prefix(std::min(rest.find_first_not_of(letters), rest.size()));
    if (!takes("'\"") || !takes(",)")) return true;
  }
  return false;
}

Sweep sweep_in(std::string_view text) {
  if (quotes_sweep(text)) return Sweep::by_name;
  return computes_command(text) ? Sweep::perhaps : Sweep::never;
}

/// One whose text is unknown here is taken to, so that its text is looked for.
Sweep sweep_of(Worker& worker, const Call& call) {
  if (!is_by_digest(call)) return sweep_in(call.words[1]);
  auto& known = worker.engine().local<Sweeping>();
  if (const auto found = known.by_digest.find(call.words[1]); found != known.by_digest.end())
    return found->second;
  const Body text = worker.shared().scripts.find(call.words[1]);
  return text ? known.note(call.words[1], sweep_in(*text)) : Sweep::by_name;
}

bool may_sweep(Worker& worker, const Call& call) {
  const Sweep sweep = worker.databases() > 1 ? sweep_of(worker, call) : Sweep::never;
  if (sweep != Sweep::perhaps) return sweep == Sweep::by_name;
  return worker.shared().scripts.has_confined_clients ||
         std::ranges::any_of(call.words.subspan(3 + call.keys.size()), is_sweep);
}

}  // namespace

bool quotes_sweep(std::string_view text) {
  for (std::size_t start = 0, at = 0; at < text.size(); ++at) {
    if (text[at] != '\'' && text[at] != '"' && text[at] != '[' && text[at] != ']') continue;
    if (is_sweep(text.substr(start, at - start)) && start > 0 && text[start - 1] != ']' && text[at] != '[')
      return true;
    start = at + 1;
  }
  return false;
}

void note_textless(Worker& worker, std::string_view digest) {
  worker.engine().local<Sweeping>().note(digest, Sweep::never);
}

Confines Confines::of(const std::shared_ptr<const users::User>& its_user, const Call& call) {
  return {!call.keys.empty() && call.key().starts_with(Database::start),
          its_user->is_limited() ? its_user : nullptr};
}

bool functions_need_prelude(const Worker& worker) {
  return worker.shared().scripts.has_confined_clients ||
         std::ranges::any_of(worker.engine().rules()->all(), [](const LiveRule& rule) {
           return form_of(rule).hides_keys() || form_of(rule).copies;
         });
}

bool needs_prelude(Worker& worker, const Call& call, const Confines& confines) {
  if (call.keys.empty() && call.words[2] != "0") return false;
  if (confines.any()) return true;
  const RuleSet& rules = *worker.engine().rules();
  if (is_function(call)) return functions_need_prelude(worker);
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
