#include "insight/refusals.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "io/log.hpp"
#include "resp/words.hpp"

namespace keyfan::insight {
namespace {

constexpr std::size_t most_causes = 500;
constexpr std::size_t longest_text = 512;
constexpr std::string_view aborted = "EXECABORT Transaction discarded because of: ";
constexpr std::string_view in_script = "ERR ACL failure in script: ";

/// The error without its numbers and its quoted names, but for those of rules.
std::string gist_of(std::string_view error) {
  if (error.starts_with(in_script)) return std::string{in_script};
  std::string gist;
  for (std::size_t at = 0; at < error.size(); ++at) {
    if (error[at] != '"') {
      if (error[at] < '0' || error[at] > '9') gist += error[at];
      continue;
    }
    const std::size_t start = at;
    for (++at; at < error.size() && error[at] != '"'; ++at) at += error[at] == '\\' ? 1 : 0;
    if (gist.ends_with("rule ")) gist += error.substr(start, at - start);
  }
  return gist;
}

bool is_about_slots(std::string_view error) {
  return error.starts_with("CROSSSLOT") || error.find("several slots") != std::string_view::npos ||
         error.find("another slot") != std::string_view::npos;
}

}  // namespace

bool Refusals::include(std::string_view error) {
  constexpr auto starts = std::to_array<std::string_view>(
      {"ERR keyfan refuses", "ERR keyfan does not serve", "ERR keyfan cannot make",
       "ERR keyfan cannot honour", "ERR keyfan stopped", "ERR key \"", "ERR DB index", "CROSSSLOT", "NOPERM",
       in_script});
  if (error.starts_with(aborted)) error.remove_prefix(aborted.size());
  return std::ranges::any_of(starts, [error](std::string_view start) { return error.starts_with(start); });
}

void Refusals::note(std::string_view command, std::optional<std::string_view> key, std::string_view error,
                    bool has_databases) {
  error = error.substr(0, longest_text);
  std::string name = gist_of(error) + ' ' + std::string{command};
  const std::scoped_lock lock{mutex_};
  if (causes_.size() == most_causes && !causes_.contains(name)) return;
  Cause& cause = causes_[std::move(name)];
  cause.latest = std::chrono::steady_clock::now();
  if (cause.count++ > 0) return;
  cause.command = resp::upper_case(command);
  if (key) cause.key = key->substr(0, longest_text);
  cause.error = error;
  // A script's error may hold any bytes.
  std::ranges::replace_if(
      cause.error, [](unsigned char c) { return c < ' ' || c == 127; }, '?');
  const bool advises = has_databases && is_about_slots(error) && !std::exchange(has_advised_, true);
  io::log_warning("refused " + cause.command + (key ? " on key " + io::quoted(*key) : "") + ": " +
                  cause.error +
                  (advises ? "; a numbered database would serve it, as in redis://HOST/1" : ""));
}

std::vector<Refusals::Cause> Refusals::causes() const {
  std::vector<Cause> all;
  {
    const std::scoped_lock lock{mutex_};
    for (const auto& [name, cause] : causes_) all.push_back(cause);
  }
  std::ranges::sort(all, std::greater{}, &Cause::latest);
  return all;
}

}  // namespace keyfan::insight
