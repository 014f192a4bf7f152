#include "config/near_miss.hpp"

#include <algorithm>
#include <cctype>

namespace keyfan::config {
namespace {

constexpr auto npos = std::string_view::npos;

bool is_lower(unsigned char c) { return std::islower(c) != 0; }
bool is_upper(unsigned char c) { return std::isupper(c) != 0; }
bool is_letter(char c) { return is_lower(c) || is_upper(c); }
bool is_digit(unsigned char c) { return std::isdigit(c) != 0; }
bool is_among(char c, std::string_view some) { return some.find(c) != npos; }

/// The name of a variable with which `text` starts; empty if there is none.
std::string_view leading_name(std::string_view text) {
  const auto is_name_byte = [](char c) { return is_letter(c) || is_digit(c) || c == '_'; };
  const std::string_view name{text.begin(), std::ranges::find_if_not(text, is_name_byte)};
  return name.size() < 2 || is_digit(name[0]) ? "" : name;
}

bool is_name_between(std::string_view text, std::string_view open, std::string_view close) {
  if (!text.starts_with(open)) return false;
  text.remove_prefix(open.size());
  const std::string_view name = leading_name(text);
  return !name.empty() && text.substr(name.size()) == close;
}

constexpr std::string_view regular_expression =
    R"(looks like a regular expression; write a glob, such as "cart:*" or "cart:[0-9]*")";
constexpr std::string_view several = R"(looks like several globs; list them as ["a:*", "b:*"])";

struct Miss {
  std::size_t at;
  std::string_view complaint;
  bool may_be_meant = true;  ///< A backslash at `at` then says so.
};

/// Just past the `]` that ends the class which opens at `at`.
std::size_t end_of_class(std::string_view glob, std::size_t at) {
  for (++at; at < glob.size(); ++at) {
    if (glob[at] == ']') return at + 1;
    if (glob[at] == '\\') ++at;
  }
  return npos;
}

std::optional<Miss> miss_in_class(std::string_view glob, std::size_t at, std::size_t end) {
  if (end == npos) return Miss{at, "has a [ that is never closed; add the ]"};
  const std::string_view inside = glob.substr(at + 1, end - at - 2);
  if (inside.empty()) return Miss{at, "has an empty [], which matches nothing; list characters in it"};
  if (inside.starts_with('!')) return Miss{at + 1, "has [!...]; write [^...] for any other character"};
  if (inside.starts_with("[:")) return Miss{at + 1, "has a named class; write its range, such as [0-9]"};
  const std::string_view rest = glob.substr(end);
  const bool counts = rest.starts_with('{') && rest.find_first_not_of("0123456789,", 1) == rest.find('}');
  if (rest.starts_with('+') || counts) return Miss{end, regular_expression};
  return std::nullopt;
}

/// For a character that is neither escaped nor in a class.
std::string_view complaint_at(std::string_view glob, std::size_t at) {
  const char c = glob[at];
  const char before = at == 0 ? ':' : glob[at - 1];
  const std::string_view rest = glob.substr(at + 1);
  const std::string_view next_item = rest.substr(0, rest.find(c));

  const bool is_any_text =
      c == '.' && (rest.starts_with('*') || rest.starts_with('+')) && is_among(before, ":/_-(");
  if ((c == '^' && (at == 0 || (at == 1 && before == '/'))) || (c == '$' && rest.empty()) ||
      (c == '+' && before == '.' && rest.empty()) || is_any_text ||
      (c == '(' && rest.find(')') != npos && rest.find('|') < rest.find(')'))) {
    return regular_expression;
  }
  if (c == ',' && (rest.empty() || std::ranges::any_of(next_item, is_letter) || next_item.find(":*") != npos))
    return several;
  if (is_among(c, "|; ") && before == '*' && glob.find(c) == at && rest.find('*') != npos &&
      std::ranges::any_of(rest, is_letter)) {
    return several;
  }
  if (c == '|' && before == '*' && glob.find(c) == at && !rest.empty() &&
      std::ranges::all_of(rest, is_letter))
    return several;
  if (c == '-' && at == 0 && !rest.empty() && (is_letter(rest[0]) || is_among(rest[0], "\"'")))
    return "starts with a dash; put a space after the dash of a list's item";
  if (is_among(c, "\"'`") && at == 0 && rest.ends_with(c))
    return "has quotes within its quotes; remove one pair";
  if (c == '%' && before == ':' && rest.empty()) return "ends in %; write * for any text";
  if (c == ':' && rest.empty() && glob.find_first_of("*?[") == npos)
    return "matches only that very name; end it in * to match every name that starts so";
  return {};
}

std::optional<Miss> first_miss(std::string_view glob) {
  for (std::size_t at = 0; at < glob.size();) {
    if (glob[at] == '\\') {
      if (at + 1 < glob.size() && is_among(glob[at + 1], "dwsDWS"))
        return Miss{at, regular_expression, false};
      at += 2;
    } else if (glob[at] == '[') {
      const std::size_t end = end_of_class(glob, at);
      if (const auto miss = miss_in_class(glob, at, end)) return miss;
      at = end;
    } else {
      if (const std::string_view complaint = complaint_at(glob, at); !complaint.empty())
        return Miss{at, complaint};
      ++at;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::size_t> foreign_variable(std::string_view text) {
  if (is_name_between(text, "$", "") || is_name_between(text, "$(", ")") || is_name_between(text, "%", "%") ||
      (text.starts_with("{{") && text.ends_with("}}"))) {
    return 0;
  }
  // Within other text, only a name in capitals that is a whole piece of an address, a path or a key.
  constexpr std::string_view joints = ":/,.*";
  for (std::size_t at = text.find('$'); at != npos; at = text.find('$', at + 1)) {
    const std::string_view name = leading_name(text.substr(at + 1));
    const std::size_t end = at + 1 + name.size();
    if (!name.empty() && std::ranges::none_of(name, is_lower) &&
        (at == 0 || is_among(text[at - 1], joints)) && (end == text.size() || is_among(text[end], joints))) {
      return at;
    }
  }
  return std::nullopt;
}

std::string glob_complaint(std::string_view glob) {
  const auto miss = first_miss(glob);
  if (!miss) return {};
  std::string complaint{miss->complaint};
  if (!miss->may_be_meant) return complaint;
  return complaint + ". For a real `" + glob[miss->at] +
         "`, put a \\ before it and the glob in single quotes";
}

std::string unmistakable(std::string glob) {
  while (const auto at = foreign_variable(glob)) glob.insert(*at, 1, '\\');
  for (auto miss = first_miss(glob); miss && miss->may_be_meant; miss = first_miss(glob))
    glob.insert(miss->at, 1, '\\');
  return glob;
}

}  // namespace keyfan::config
