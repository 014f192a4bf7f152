#include "config/field.hpp"

#include <algorithm>
#include <array>
#include <boost/locale/encoding_utf.hpp>
#include <cctype>
#include <cstddef>
#include <cstdlib>

#include "config/error.hpp"
#include "config/near_miss.hpp"
#include "config/words.hpp"

namespace keyfan::config {
namespace {

constexpr std::size_t max_expanded_size = 65536;

/// Refuses text that YAML accepts, but that would silently mean something else than it seems to.
void check_typing(const Field& field, std::string_view text) {
  constexpr std::array<std::string_view, 6> curly_quotes{"“", "”", "‘", "’", "„", "«"};
  if (boost::locale::conv::utf_to_utf<char>(text.data(), text.data() + text.size()) != text) {
    field.fail("this line is not UTF-8; save the file as UTF-8");
  }
  if (std::ranges::any_of(curly_quotes, [&](std::string_view mark) { return text.starts_with(mark); })) {
    field.fail("this line has curly quotes; type straight ones (\")");
  }
  // The parser lets a quote that is never closed swallow the rest of the file.
  if (text.ends_with(' ') || text.ends_with('\n')) {
    field.fail("the value here ends in white space; remove that, or add the missing closing quote");
  }
}

bool is_name_byte(unsigned char c) { return std::isalnum(c) != 0 || c == '_'; }

/// A key that belongs elsewhere, or is another program's word.
struct Stray {
  std::string_view key;
  std::string_view instead;  ///< It counts in a map that takes this key.
  std::string_view example;
};

constexpr std::array strays{
    Stray{"seeds", "cluster", "cluster: {seeds: [127.0.0.1:7000]}"},
    Stray{"timeout", "cluster", "cluster: {timeout: 2s}"},
    Stray{"username", "cluster", "cluster: {username: keyfan}"},
    Stray{"port", "listen", "listen: 127.0.0.1:6380"},
    Stray{"bind", "listen", "listen: 127.0.0.1:6380"},
    Stray{"host", "listen", "listen: 127.0.0.1:6380"},
    Stray{"requirepass", "password", "password: ${KEYFAN_PASSWORD}"},
    Stray{"port", "seeds", "seeds: [127.0.0.1:7000]"},
    Stray{"host", "seeds", "seeds: [127.0.0.1:7000]"},
    Stray{"nodes", "seeds", "seeds: [127.0.0.1:7000]"},
    Stray{"ssl", "tls", "tls: {certificate: proxy.pem, key: proxy.key}"},
    Stray{"pattern", "match", R"(match: "cart:*")"},
    Stray{"prefix", "match", R"(match: "cart:*")"},
    Stray{"keys", "match", R"(match: "cart:*")"},
    Stray{"ttl", "cache", "cache: {ttl: 1s}"},
    Stray{"refresh", "top", "top: {refresh: 1s}"},
};

std::string advice_for_key(const std::string& key, const std::vector<std::string_view>& valid) {
  if (key.find(':') != std::string::npos) return "put a space after the colon";
  if (!key.empty() && key.find_first_not_of("0123456789") == std::string::npos) {
    return "inside { } a comma ends the value, so write numbers like 5000 or 5_000";
  }
  for (const Stray& stray : strays) {
    if (stray.key == key && std::ranges::find(valid, stray.instead) != valid.end())
      return "write it as in `" + std::string(stray.example) + "`";
  }
  return suggest(key, valid);
}

}  // namespace

std::string Field::origin() const { return std::string(file_) + ":" + std::to_string(line_); }

std::string Field::written() const { return quote(node_->text); }

void Field::fail(const std::string& cause) const { throw Error(origin() + ": " + cause); }

void Field::reject(const std::string& complaint) const {
  fail(std::string(key_) + ": " + written() + " " + complaint);
}

/// The content of the variable whose `${NAME}` starts `reference`.
std::string Field::variable(std::string_view reference) const {
  const std::size_t close = reference.find('}');
  const std::string name(reference.substr(2, close - 2));
  if (close == std::string_view::npos || name.empty() || !std::ranges::all_of(name, is_name_byte)) {
    fail(std::string(key_) + ": write a variable as ${NAME}, and a literal ${ as $${");
  }
  const char* content = std::getenv(name.c_str());  // NOLINT(concurrency-mt-unsafe): keyfan sets none.
  if (content == nullptr) fail(std::string(key_) + ": the environment variable " + name + " is not set");
  return content;
}

std::string Field::text() const {
  if (node_->kind == Node::Kind::nothing) fail(std::string(key_) + " has no value");
  if (node_->kind != Node::Kind::text) {
    fail(std::string(key_) +
         ": expected one value, not a list or map; quote text that holds [ ] { } or \": \"");
  }
  if (node_->binary) fail(std::string(key_) + ": only a glob can be !!binary; write this value as text");
  check_typing(*this, node_->text);
  // The value is not quoted, since it may be a password after all.
  if (foreign_variable(node_->text)) {
    fail(std::string(key_) +
         " seems to name a variable; write that as ${NAME}. If the text is meant as it is, " +
         (key_ == "match" ? "put a \\ before its $, % or {" : "pass it in a variable"));
  }
  std::string expanded;
  for (std::string_view rest = node_->text; !rest.empty();) {
    if (rest.starts_with("$${")) {
      expanded += "${";
      rest.remove_prefix(3);
    } else if (rest.starts_with("${")) {
      expanded += variable(rest);
      rest.remove_prefix(rest.find('}') + 1);
    } else {
      expanded += rest.front();
      rest.remove_prefix(1);
    }
    if (expanded.size() > max_expanded_size) reject("expands to over 64 KiB");
  }
  if (expanded.empty()) reject("is empty");
  return expanded;
}

std::string Field::bytes() const { return node_->binary ? node_->text : text(); }

std::vector<Field> Field::items() const {
  if (node_->kind == Node::Kind::nothing) return {};
  if (node_->kind == Node::Kind::text) return {*this};
  if (node_->kind == Node::Kind::map) {
    fail(std::string(key_) + ": expected a list; start each item with \"- \", and quote text that holds { }");
  }
  std::vector<Field> fields;
  fields.reserve(node_->children.size());
  for (const Node::Ptr& item : node_->children) fields.push_back({file_, key_, item->line, *item});
  return fields;
}

std::vector<Field> Field::entries(const std::vector<std::string_view>& valid) const {
  if (node_->kind != Node::Kind::map && node_->kind != Node::Kind::nothing) {
    fail(std::string(key_) + " must hold `key: value` lines, such as `" + std::string(valid.front()) +
         ": ...`, with a space after the colon");
  }
  std::vector<Field> fields;
  // Breadth first, so that a map's own keys win over the ones that it merges in.
  std::vector<const Node*> maps{node_};
  for (std::size_t next = 0; next < maps.size(); ++next) {
    const std::vector<Node::Ptr>& children = maps[next]->children;
    std::vector<Field> own;
    for (std::size_t i = 0; i + 1 < children.size(); i += 2) {
      const std::string& key = children[i]->text;
      const Field field(file_, key, children[i]->line, *children[i + 1]);
      if (const Field* first = find_entry(own, key)) {
        field.fail(quote(key) + " is repeated; it is already on line " + std::to_string(first->line_));
      }
      own.push_back(field);
      if (key == "<<") {
        if (field.node_->kind != Node::Kind::map) field.fail("<< takes the alias of one map");
        maps.push_back(field.node_);
      } else if (std::ranges::find(valid, key) == valid.end()) {
        check_typing(field, key);
        field.fail("unknown key " + quote(key) + "; " + advice_for_key(key, valid));
      } else if (find_entry(fields, key) == nullptr) {
        fields.push_back(field);
      }
    }
  }
  return fields;
}

const Field* find_entry(const std::vector<Field>& entries, std::string_view key) {
  const auto found = std::ranges::find(entries, key, &Field::key);
  return found == entries.end() ? nullptr : &*found;
}

}  // namespace keyfan::config
