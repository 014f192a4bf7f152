#include "engine/score_range.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>

namespace keyfan::scores {
namespace {

// Redis reads bounds up to their first NUL, and scores among them more leniently than elsewhere.
bool is_score_bound(std::string_view text) {
  const std::string number{text.substr(text.starts_with('(') ? 1 : 0)};
  char* end = nullptr;
  return !std::isnan(std::strtod(number.c_str(), &end)) && *end == '\0';
}

bool is_lex_bound(std::string_view text) {
  const std::string_view seen = text.substr(0, text.find('\0'));
  return seen == "-" || seen == "+" || seen.starts_with('(') || seen.starts_with('[');
}

}  // namespace

std::string_view Window::fault() const {
  if (by_lex)
    return is_lex_bound(min) && is_lex_bound(max) ? "" : "ERR min or max not valid string range item";
  return is_score_bound(min) && is_score_bound(max) ? "" : "ERR min or max is not a float";
}

io::Task<> Window::check_dialect(cluster::Sender& sender, std::string_view key) const {
  if (by_lex || (is_portable(min) && is_portable(max))) co_return {};
  std::vector<std::string_view> question{"ZCOUNT", absent_key, min, max};
  co_return co_await ask_server(sender, key, std::move(question));
}

Window Window::past(std::string_view member, std::string_view score, bool reverse) const {
  Window rest = *this;
  (reverse ? rest.upper : rest.lower) = Cut{!reverse, std::string{score}, std::string{member}};
  return rest;
}

std::vector<std::string> Window::arguments() const {
  std::vector<std::string> words{by_lex ? "BYLEX" : "BYSCORE", std::string{min}, std::string{max}};
  for (const std::optional<Cut>& cut : {lower, upper}) {
    if (cut) {
      words.insert(words.end(), {cut->after ? "after" : "before", cut->score, cut->member});
    } else {
      words.resize(words.size() + 3);
    }
  }
  return words;
}

std::string_view Range::parse(std::string_view name, resp::Words words) {
  const bool stores = name == "zrangestore";
  const bool takes_modes = stores || name == "zrange";
  reverse = name.starts_with("zrev");
  window.by_lex = name.ends_with("bylex");
  by_rank = !window.by_lex && !name.ends_with("byscore");
  for (std::size_t at = 2; at < words.size(); ++at) {
    const std::string_view word = words[at];
    if (!stores && is_option(word, "withscores")) {
      with_scores = true;
    } else if (is_option(word, "limit") && at + 2 < words.size()) {
      const auto first = resp::to_integer(words[++at]);
      const auto count = resp::to_integer(words[++at]);
      if (!first || !count) return resp::not_an_integer;
      offset = *first;
      limit = *count;
    } else if (takes_modes && !reverse && is_option(word, "rev")) {
      reverse = true;
    } else if (takes_modes && by_rank && (is_option(word, "bylex") || is_option(word, "byscore"))) {
      by_rank = false;
      window.by_lex = is_option(word, "bylex");
    } else {
      return resp::syntax_error;
    }
  }
  if (by_rank && limit != -1) {
    return "ERR syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX";
  }
  if (with_scores && window.by_lex)
    return "ERR syntax error, WITHSCORES not supported in combination with BYLEX";
  if (!by_rank) {
    window.min = words[reverse ? 1 : 0];
    window.max = words[reverse ? 0 : 1];
    return window.fault();
  }
  const auto first = resp::to_integer(words[0]);
  const auto last = resp::to_integer(words[1]);
  if (!first || !last) return resp::not_an_integer;
  // No key is so long that this matters, and sums of two now stay in range.
  constexpr std::int64_t far = std::int64_t{1} << 60;
  start = std::clamp(*first, -far, far);
  stop = std::clamp(*last, -far, far);
  return {};
}

}  // namespace keyfan::scores
