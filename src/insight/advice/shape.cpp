#include "insight/advice/shape.hpp"

#include <algorithm>
#include <boost/algorithm/string/join.hpp>
#include <boost/algorithm/string/split.hpp>
#include <map>

#include "config/glob.hpp"
#include "config/rules.hpp"
#include "insight/advice/suggestion.hpp"

namespace keyfan::advice {
namespace {

constexpr std::size_t longest_name = 256;
constexpr std::size_t most_segments = 12;
constexpr std::size_t shortest_hex_id = 8;
/// Fewer different words in one place are taken for separate kinds of key.
constexpr std::size_t many_words = 12;

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_letter(char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }
constexpr bool is_hex(char c) { return is_digit(c) || ((c | 0x20) >= 'a' && (c | 0x20) <= 'f'); }

bool starts_with_uuid(std::string_view text) {
  constexpr std::string_view form = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
  return std::ranges::equal(form, text.substr(0, form.size()),
                            [](char wanted, char c) { return wanted == 'x' ? is_hex(c) : c == wanted; });
}

/// Removes a UUID, a run of letters and digits, or one other byte, and gives it.
std::string_view next_token(std::string_view& text) {
  const auto* end = std::ranges::find_if(text, [](char c) { return !is_digit(c) && !is_letter(c); });
  const std::size_t size = starts_with_uuid(text) ? 36 : std::max<std::size_t>(1, end - text.begin());
  const std::string_view token = text.substr(0, size);
  text.remove_prefix(size);
  return token;
}

/// Where the token's id starts; its size if it ends in none.
std::size_t id_start(std::string_view token) {
  if (starts_with_uuid(token) || (token.size() >= shortest_hex_id && std::ranges::all_of(token, is_hex)))
    return 0;
  const std::size_t start = token.find_last_not_of("0123456789") + 1;
  const bool is_version = token.substr(0, start) == "v";
  return is_version ? token.size() : start;
}

/// The shape as far as one name shows it.
Shape own_shape(std::string_view name) {
  if (name.size() > longest_name) return escape_glob(name);
  Shape shape;
  std::string fixed;
  const auto add_wildcard = [&](char wildcard) {
    // The numbers of a date or an IP address are one id.
    const bool goes_on = shape.ends_with('*') && (fixed == "-" || fixed == "." || fixed == "_");
    if (!goes_on) shape += escape_glob(fixed) + wildcard;
    fixed.clear();
  };
  while (!name.empty()) {
    const std::string_view token = next_token(name);
    const std::size_t start = id_start(token);
    fixed += token.substr(0, start);
    if (start < token.size()) add_wildcard('*');
    const std::size_t close = token == "{" ? name.find_first_of(":}") : 0;
    if (close > 0 && close < name.size() && name[close] == '}') {
      add_wildcard('?');
      name.remove_prefix(close);
    }
  }
  return shape + escape_glob(fixed);
}

/// A shape cut at the most telling separator that it has.
struct Segments {
  explicit Segments(const Shape& shape) : Segments(shape, separator_of(shape)) {}
  Segments(const Shape& shape, char cut) : separator(cut) {
    boost::split(parts, shape, [cut](char c) { return c == cut; });
  }

  static char separator_of(const Shape& shape) {
    for (const char c : std::string_view{":/|._-"}) {
      if (shape.find(c) != Shape::npos) return c;
    }
    return ':';
  }

  /// The first segment is a key's kind, and never varies.
  [[nodiscard]] bool may_vary(std::size_t place) const { return place > 0 && parts.size() <= most_segments; }

  [[nodiscard]] Shape varied_at(std::size_t place) const {
    std::vector<std::string> varied = parts;
    varied[place] = "?";
    return boost::join(varied, std::string{separator});
  }

  char separator;
  std::vector<std::string> parts;
};

/// The fixed text before, between and after a shape's wildcards, and the wildcards.
struct Pieces {
  explicit Pieces(const Shape& shape) {
    for (std::size_t at = 0; at < shape.size(); ++at) {
      if (shape[at] == '*' || shape[at] == '?') {
        wildcards += shape[at];
        fixed.emplace_back();
      } else {
        if (shape[at] == '\\') fixed.back() += shape[at++];
        fixed.back() += shape[at];
      }
    }
  }

  /// `last_id` is for an id at the very end.
  [[nodiscard]] std::string glob(const std::string& id, const std::string& last_id) const {
    std::string text = fixed[0];
    for (std::size_t i = 0; i < wildcards.size(); ++i) {
      const bool is_last = i + 1 == wildcards.size() && fixed.back().empty();
      text += (wildcards[i] == '?' ? "*" : is_last ? last_id : id) + fixed[i + 1];
    }
    return text;
  }

  std::vector<std::string> fixed{""};
  std::string wildcards;
};

}  // namespace

Shapes::Shapes(std::span<const std::string_view> names) {
  std::map<Shape, std::size_t> counts;
  for (const std::string_view name : names) {
    if (name.size() <= longest_name) ++counts[own_shape(name)];
  }
  struct Spread {
    std::size_t words = 0;
    std::size_t names = 0;
  };
  std::map<Shape, Spread> spreads;
  for (const auto& [shape, count] : counts) {
    const Segments segments{shape};
    for (std::size_t place = 0; place < segments.parts.size(); ++place) {
      if (!segments.may_vary(place)) continue;
      Spread& spread = spreads[segments.varied_at(place)];
      ++spread.words;
      spread.names += count;
    }
  }
  // Words that repeat, as `users` and `orders` do in `app:users:17`, name kinds of key however many they are.
  for (const auto& [shape, spread] : spreads) {
    if (spread.words >= many_words && 2 * spread.words > spread.names) varied_.insert(shape);
  }
}

Shape Shapes::of(std::string_view name) const {
  Shape shape = own_shape(name);
  if (name.size() > longest_name) return shape;
  const Segments segments{shape};
  for (std::size_t place = 0; place < segments.parts.size(); ++place) {
    if (segments.may_vary(place) && varied_.contains(segments.varied_at(place)))
      return segments.varied_at(place);
  }
  return shape;
}

bool has_shape(std::string_view name, const Shape& shape) {
  const Shape own = own_shape(name);
  if (own == shape) return true;
  const Segments wanted{shape};
  return std::ranges::equal(
      wanted.parts, Segments{own, wanted.separator}.parts,
      [](const std::string& part, const std::string& found) { return part == "?" || part == found; });
}

std::vector<Globs> globs_of(const Shape& shape, std::span<const std::string_view> examples) {
  const Pieces pieces{shape};
  const auto is_text = [](char c) { return is_letter(c) || static_cast<unsigned char>(c) >= 0x80; };
  if (pieces.wildcards.empty() || std::ranges::none_of(shape, is_text)) return {};

  std::vector<Globs> ways;
  // A bare star needs a separator before it: `item*` would also take `items`.
  const bool is_fenced = std::none_of(pieces.fixed.begin(), pieces.fixed.end() - 1, [&](const auto& before) {
    return before.empty() || is_text(before.back());
  });
  if (is_fenced) ways.push_back({pieces.glob("*", "*")});
  for (const std::string digit : {"[0-9]", "[0-9a-fA-F]"}) {
    if (pieces.wildcards.find('*') == std::string::npos) break;
    Globs narrow{pieces.glob(digit + "*", digit + "*" + digit), pieces.glob(digit + "*", digit)};
    if (narrow[0] == narrow[1]) narrow.pop_back();
    if (!std::ranges::all_of(examples, [&](std::string_view name) { return matches(narrow, name); }))
      continue;
    ways.push_back(std::move(narrow));
    break;
  }
  std::erase_if(ways, [](const Globs& globs) { return globs[0].size() > config::max_glob_size; });
  return ways;
}

bool matches(const Globs& globs, std::string_view name) {
  return std::ranges::any_of(globs, [&](const std::string& glob) { return config::glob_match(glob, name); });
}

}  // namespace keyfan::advice
