#include "cache/top/effect.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "engine/scores.hpp"
#include "resp/framer.hpp"

namespace keyfan::cache::top {
namespace {

/// A bulk load is cheaper to follow with a rebuild.
constexpr std::size_t most_words = 2048;

/// Whether Redis keeps the sign of a zero depends on its version and on the key's encoding.
Change scored(std::string_view member, double score, std::string_view text, bool certain) {
  return {std::string{member}, score, std::string{text}, certain && score != 0};
}

std::optional<Effect> added(bool increments, resp::Words words, std::string_view reply) {
  bool conditional = false;
  for (; !words.empty(); words = words.subspan(1)) {
    const auto is = [&](std::string_view option) { return is_option(words[0], option); };
    if (is("incr")) {
      increments = true;
    } else if (is("nx") || is("xx") || is("gt") || is("lt")) {
      conditional = true;
    } else if (!is("ch")) {
      break;
    }
  }
  Effect effect;
  if (resp::is_null(reply)) return effect;
  for (; words.size() >= 2; words = words.subspan(2)) {
    const std::string_view text = increments ? resp::payload(reply) : words[0];
    const auto score = scores::to_score(text);
    if (!score) return std::nullopt;
    // Versions of Redis print other numbers differently.
    const bool prints_as_given = resp::to_integer(text) && std::abs(*score) < 1e15;
    effect.changes.push_back(scored(words[1], *score, text, increments || (!conditional && prints_as_given)));
  }
  return effect;
}

}  // namespace

bool may_have_known_effect(std::string_view name) {
  constexpr std::array<std::string_view, 8> names{"zincrby", "zadd",    "zrem",           "zremrangebyrank",
                                                  "expire",  "pexpire", "zremrangebylex", "zremrangebyscore"};
  return std::ranges::find(names, name) != names.end();
}

std::optional<Effect> Effect::of(std::string_view name, resp::Words words, std::string_view reply) {
  if (resp::is_error(reply) || words.size() > most_words) return std::nullopt;
  if (name == "zadd" || name == "zincrby") return added(name == "zincrby", words.subspan(2), reply);
  Effect effect;
  if (name == "zrem") {
    for (const std::string_view member : words.subspan(2))
      effect.changes.push_back({.member = std::string{member}});
    return effect;
  }
  if (name == "expire" || name == "pexpire") {
    // Longer than any view lasts, and short enough for a Duration.
    constexpr std::int64_t longest = 1'000'000'000;
    const std::int64_t amount = std::clamp<std::int64_t>(resp::to_integer(words[2]).value_or(0), 0, longest);
    effect.ttl = std::chrono::milliseconds{name == "expire" ? amount * 1000 : amount};
    return effect;
  }
  if (name.starts_with("zremrange") && reply == ":0\r\n") return effect;
  return std::nullopt;
}

}  // namespace keyfan::cache::top
