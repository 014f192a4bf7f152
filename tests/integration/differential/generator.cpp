#include "integration/differential/generator.hpp"

#include <algorithm>
#include <cctype>
#include <stdexcept>
#include <utility>

namespace keyfan::test::differential {
namespace {

const Terms common_terms = {
    {"$value", {"v0..99", "v0..99", "-20..20", "$integer", "$float", "$bytes", "$empty"}},
    {"$integer",
     {"-5..5", "-5..5", "-1000..1000",
      "9223372036854775807|-9223372036854775808|9007199254740993|4294967296"}},
    {"$float", {"-5..5", "0.5|-0.25|0.1|3.0e3|1e17|1e-9|inf|-inf|nan"}},
};

// None is an integer to Redis, so spoiling never makes a short TTL, which would make replies depend on
// timing.
const std::vector<std::string> nonsense = {"x", "", "1.5", "-", " 1", "01", "+1", "9223372036854775808"};

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size());
    pieces.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return pieces;
}

/// The index of the bracket that closes the one at `open`.
std::size_t group_end(std::span<const std::string_view> tokens, std::size_t open) {
  int depth = 0;
  for (std::size_t i = open; i < tokens.size(); ++i) {
    if (tokens[i] == "[" || tokens[i] == "{") ++depth;
    if (tokens[i] == "]" || tokens[i] == "}") --depth;
    if (depth == 0) return i;
  }
  throw std::logic_error("a pattern has an unclosed bracket");
}

}  // namespace

Generator::Generator(std::uint64_t seed, std::vector<std::string> keys)
    : engine_(seed), keys_(std::move(keys)) {}

Step Generator::draw(const Family& family, bool may_spoil) {
  std::vector<const Form*> lots;
  for (const Form& form : family.forms) lots.insert(lots.end(), form.weight, &form);
  Step step{{}, one_of(lots)};
  expand(split(step.form->pattern, ' '), family.terms, step.words);

  if (may_spoil && step.form->check == Check::exact && chance(6)) spoil(step.words);
  if (chance(10)) {
    for (char& letter : step.words[0]) letter = static_cast<char>(std::tolower(letter));
  }
  return step;
}

void Generator::expand(std::span<const std::string_view> tokens, const Terms& terms, Command& words) {
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    if (tokens[i] != "[" && tokens[i] != "{") {
      expand_token(one_of(split(tokens[i], '|')), terms, words);
      continue;
    }
    const std::size_t end = group_end(tokens, i);
    for (std::size_t times = tokens[i] == "[" ? below(2) : 1 + below(4); times > 0; --times) {
      expand(tokens.subspan(i + 1, end - i - 1), terms, words);
    }
    i = end;
  }
}

void Generator::expand_token(std::string_view token, const Terms& terms, Command& words) {
  if (token == "$key") return append(words, one_of(keys_));
  if (token == "$bytes") return append(words, random_bytes());
  if (token == "$empty") return append(words, "");
  if (token == "$seconds") return append(words, next_ttl());
  if (token == "$millis") return append(words, next_ttl() * 1000);
  if (token.starts_with('$')) {
    const Terms& scope = terms.contains(token) ? terms : common_terms;
    if (!scope.contains(token))
      throw std::logic_error("a pattern uses the unknown term " + std::string(token));
    return expand(split(one_of(scope.at(token)), ' '), terms, words);
  }

  const std::size_t dots = token.find("..");
  if (dots == std::string_view::npos) return append(words, token);
  const std::size_t digits = token.find_first_of("-0123456789");
  const std::int64_t low = std::stoll(std::string(token.substr(digits, dots - digits)));
  const std::int64_t high = std::stoll(std::string(token.substr(dots + 2)));
  const std::int64_t number = low + static_cast<std::int64_t>(below(high - low + 1));
  words.push_back(std::string(token.substr(0, digits)) + std::to_string(number));
}

/// Runs of zeros, of ones and of noise, so that searches for a bit have something to cross.
std::string Generator::random_bytes() {
  std::string bytes;
  for (std::size_t runs = 1 + below(2); runs > 0; --runs) {
    const std::size_t style = below(3);
    for (std::size_t length = below(101); length > 0; --length) {
      bytes += static_cast<char>(style == 0 ? 0 : (style == 1 ? 255 : below(256)));
    }
  }
  return bytes;
}

/// Steps through the residues of a prime: TTLs come in no order, yet are never close enough for the outcome
/// of GT or LT to depend on timing.
std::int64_t Generator::next_ttl() { return (1 + ++ttls_drawn_ * 3889 % 10007) * 10000; }

void Generator::spoil(Command& words) {
  const std::size_t way = below(3);
  if (way == 0 && words.size() > 1) {
    words.pop_back();
  } else if (way == 1 && words.size() > 2) {
    const std::size_t index = 2 + below(words.size() - 2);
    const std::string replacement{one_of(nonsense)};
    // Another key would lie in another slot.
    if (std::ranges::count(keys_, words[index]) == 0) words[index] = replacement;
  } else {
    words.push_back(one_of(nonsense));
  }
}

}  // namespace keyfan::test::differential
