#include "insight/advice/suggestion.hpp"

#include <yaml-cpp/binary.h>

#include <boost/locale/utf.hpp>
#include <cctype>
#include <cstddef>

#include "config/near_miss.hpp"
#include "config/rules.hpp"
#include "config/values.hpp"
#include "io/sha1.hpp"

namespace keyfan::advice {
namespace {

using config::Strategy;

constexpr std::size_t longest_name = 48;

/// A double-quoted scalar. Bytes that are no UTF-8 have no such form, and go into a `!!binary` one.
std::string yaml_text(std::string_view text) {
  namespace utf = boost::locale::utf;
  const auto binary = [&] {
    const auto* bytes = reinterpret_cast<const unsigned char*>(text.data());
    return "!!binary \"" + YAML::EncodeBase64(bytes, text.size()) + "\"";
  };
  if (text.empty()) return binary();  // The loader takes other empty text for a mistake.
  std::string quoted = "\"";
  for (const auto* at = text.begin(); at != text.end();) {
    const auto* start = at;
    const utf::code_point c = utf::utf_traits<char>::decode(at, text.end());
    if (c == utf::illegal || c == utf::incomplete) return binary();
    const bool unprintable = c < 0x20 || (c >= 0x7f && c <= 0xa0) || (c >= 0x2028 && c <= 0x202f) ||
                             (c >= 0x2060 && c <= 0x206f) || c == 0xfeff || c == 0xfffe || c == 0xffff;
    if (unprintable) {
      quoted += "\\u";
      for (int shift = 12; shift >= 0; shift -= 4) quoted += "0123456789abcdef"[(c >> shift) % 16];
    } else {
      if (c == '"' || c == '\\') quoted += '\\';
      quoted.append(start, at);
    }
  }
  return quoted + '"';
}

bool continues_character(char c) { return (static_cast<unsigned char>(c) & 0xc0) == 0x80; }

}  // namespace

config::Rule suggest_rule(std::string_view key, Problem problem) {
  config::Rule rule;
  rule.name = rule_name(problem < Problem::hot_reads ? "big" : "hot", alias_of(key));
  rule.match = {literal_glob(key)};
  add_remedy(rule, problem);
  return rule;
}

void add_remedy(config::Rule& rule, Problem problem) {
  const auto use = [&](Strategy strategy) {
    rule.strategy = strategy;
    rule.layout = config::default_rule(strategy).layout;
  };
  switch (problem) {
    case Problem::big_hash:
      return use(Strategy::bucketed_hash);
    case Problem::big_set:
      return use(Strategy::bucketed_set);
    case Problem::big_zset:
      return use(Strategy::bucketed_zset);
    case Problem::big_list:
      return use(Strategy::segmented_list);
    case Problem::big_string:
      return use(Strategy::chunked_string);
    case Problem::big_bitmap:
      return use(Strategy::sharded_bitmap);
    case Problem::hot_bytes:
      return use(Strategy::replicated);
    case Problem::hot_reads:
      rule.cache = config::Cache{};
      return;
    case Problem::hot_ranking:
      rule.top = config::Top{};
      return;
    case Problem::hot_writes:
      rule.split_at = 0;
      return;
  }
}

std::string rule_name(std::string_view prefix, std::string_view text) {
  std::string name(prefix);
  bool gap = true;
  for (const char c : text) {
    if (name.size() >= longest_name) break;
    const bool kept = std::isalnum(static_cast<unsigned char>(c)) != 0;
    if (kept) name.append(gap ? "-" : "").push_back(c);
    gap = !kept;
  }
  return name;
}

std::string alias_of(std::string_view key) { return io::sha1_hex(key).substr(0, 8); }

std::string escape_glob(std::string_view text) {
  std::string glob;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    const char before = i == 0 ? '\0' : text[i - 1];
    // Besides wildcards, the loader minds "${", white space at the end and curly quotes at the start.
    const bool wildcard = c == '*' || c == '?' || c == '[' || c == '\\';
    const bool variable = before == '$' && (c == '{' || std::iscntrl(static_cast<unsigned char>(c)) != 0);
    const bool quote = i == 0 && (c == '\xe2' || c == '\xc2');
    if (i + 1 == text.size() && (c == ' ' || c == '\n')) {
      glob += {'[', c, ']'};
    } else {
      if (wildcard || variable || quote) glob += '\\';
      glob += c;
    }
  }
  return glob;
}

std::string literal_glob(std::string_view key) {
  if (key.size() <= config::max_glob_size) {
    std::string glob = config::unmistakable(escape_glob(key));
    if (glob.size() <= config::max_glob_size) return glob;
  }
  // Escapes at most double a text, and add one byte at its end.
  constexpr std::size_t kept = config::max_glob_size / 4 - 8;
  std::size_t head = kept;
  std::size_t tail = key.size() - kept;
  while (head > kept - 3 && continues_character(key[head])) --head;
  while (key.size() - tail > kept - 3 && continues_character(key[tail])) ++tail;
  return escape_glob(key.substr(0, head)) + "*" + escape_glob(key.substr(tail));
}

std::string rule_line(const config::Rule& rule) {
  std::string globs;
  for (const std::string& glob : rule.match)
    globs += (globs.empty() ? "" : ", ") + yaml_text(config::unmistakable(glob));
  std::string line =
      "{name: " + rule.name + ", match: " + (rule.match.size() == 1 ? globs : "[" + globs + "]");
  if (rule.strategy != Strategy::none) line.append(", strategy: ").append(config::name_of(rule.strategy));
  if (rule.split_at == 0) line += ", split_at: 0";
  if (rule.layout.expected_keys != 0) line += ", expected_keys: " + std::to_string(rule.layout.expected_keys);
  if (rule.cache) line += ", cache: {ttl: " + config::duration_text(rule.cache->ttl) + "}";
  if (rule.top) {
    line += ", top: {size: " + std::to_string(rule.top->size) +
            ", refresh: " + config::duration_text(rule.top->refresh) + "}";
  }
  return line + "}";
}

}  // namespace keyfan::advice
