#include "config/document.hpp"

#include <yaml-cpp/binary.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <map>
#include <sstream>
#include <string_view>
#include <system_error>
#include <utility>

#include "config/error.hpp"
#include "config/words.hpp"

namespace keyfan::config {
namespace {

constexpr std::size_t max_file_size = std::size_t{2} << 20;
constexpr std::size_t max_text_size = 4096;
constexpr std::size_t max_depth = 16;
constexpr std::size_t max_weight = 500'000;

constexpr std::string_view no_break_space = "\u00a0";
constexpr const char* no_break_advice = "replace the no-break space (U+00A0) with an ordinary one";

std::string read_file(const std::string& path, const std::string& unreadable) {
  std::ifstream file(path, std::ios::binary);
  std::string bytes;
  std::array<char, 16384> block{};
  while (file && bytes.size() <= max_file_size) {
    file.read(block.data(), block.size());
    bytes.append(block.data(), file.gcount());
  }
  if (bytes.size() > max_file_size)
    throw Error(unreadable + ": it is over 2 MiB; split it up with `include`");
  if (!file.eof()) throw Error(unreadable + ": " + std::generic_category().message(errno));
  // YAML allows lines that end in CR alone, but the parser would take them all for one comment.
  if (bytes.find('\n') == std::string::npos && bytes.find('\0') == std::string::npos) {
    std::ranges::replace(bytes, '\r', '\n');
  }
  return bytes;
}

/// Braces are syntax inside `[...]` and `{...}`, so the parser sees those of `${NAME}` as other bytes.
constexpr std::string_view braces = "{}";
constexpr std::string_view masks = "\x02\x03";

std::string swap_variable_braces(std::string text, std::string_view from, std::string_view to) {
  const std::string ends = std::string(from) + " \t\r\n\"'$";
  for (std::size_t at = text.find('$'); at != std::string::npos; at = text.find('$', at + 1)) {
    const std::size_t open = text.find_first_not_of('\0', at + 1);  // UTF-16 pads ASCII with zeros.
    if (open == std::string::npos || text[open] != from[0]) continue;
    const std::size_t close = text.find_first_of(ends, open + 1);
    if (close == std::string::npos || text[close] != from[1]) continue;
    text[open] = to[0];
    text[close] = to[1];
  }
  return text;
}

/// Builds the tree from the parser's events, and stops the parser at the first limit that is passed.
class TreeBuilder final : public YAML::EventHandler {
 public:
  explicit TreeBuilder(std::string path) : path_(std::move(path)) {}

  [[nodiscard]] Node::Ptr root() const { return root_; }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // The parser reports empty documents for ever at a token that cannot start one.
    if (std::exchange(document_start_, mark.pos) == mark.pos)
      fail(mark.line + 1, "stray punctuation; remove it");
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    add({.line = mark.line + 1}, anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) fail(mark.line + 1, "an alias cannot stand inside its own anchor");
    attach(found->second, mark.line + 1);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    const int line = mark.line + 1;
    if (tag.size() > 1 && tag.front() == '!') {
      fail(line, "unknown YAML tag " + quote(tag) + "; put a value that starts with ! in quotes");
    }
    const bool unquoted = tag == "?";
    if (unquoted && value.find(no_break_space) != std::string::npos) fail(line, no_break_advice);
    if (value.size() > max_text_size)
      fail(line, "this value is over 4096 bytes; is a closing quote missing?");
    if (tag == "tag:yaml.org,2002:binary") {
      add({.kind = Node::Kind::text, .line = line, .text = decode(value, line), .binary = true}, anchor);
      return;
    }
    add({.kind = Node::Kind::text, .line = line, .text = swap_variable_braces(value, masks, braces)}, anchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(Node::Kind::list, mark.line + 1, anchor);
  }
  void OnSequenceEnd() override { close(); }

  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(Node::Kind::map, mark.line + 1, anchor);
  }
  void OnMapEnd() override { close(); }

 private:
  [[noreturn]] void fail(int line, const std::string& cause) const {
    throw Error(path_ + ":" + std::to_string(line) + ": " + cause);
  }

  [[nodiscard]] std::string decode(std::string base64, int line) const {
    std::erase_if(base64, [](char c) { return c == ' ' || c == '\n'; });
    const bool ascii = std::ranges::all_of(base64, [](unsigned char c) { return c < 0x80; });
    const std::vector<unsigned char> bytes = YAML::DecodeBase64(ascii ? base64 : "");
    // The decoder drops what it cannot read.
    if (YAML::EncodeBase64(bytes.data(), bytes.size()) != base64)
      fail(line, "this !!binary value is not base64; encode it again, with its padding");
    return {bytes.begin(), bytes.end()};
  }

  void open(Node::Kind kind, int line, YAML::anchor_t anchor) {
    if (open_.size() == max_depth) fail(line, "lists and maps are nested more than 16 deep");
    open_.emplace_back(Node{.kind = kind, .line = line}, anchor);
  }

  void close() {
    auto [node, anchor] = std::move(open_.back());
    open_.pop_back();
    add(std::move(node), anchor);
  }

  void add(Node node, YAML::anchor_t anchor) {
    const auto shared = std::make_shared<const Node>(std::move(node));
    if (anchor != YAML::NullAnchor) anchors_[anchor] = shared;
    attach(shared, shared->line);
  }

  void attach(const Node::Ptr& node, int line) {
    if (!open_.empty()) {
      Node& parent = open_.back().first;
      parent.children.push_back(node);
      parent.weight += node->weight;
      if (parent.weight > max_weight)
        fail(line, "the file holds over 500,000 values, counting aliases in full");
    } else if (node->kind != Node::Kind::nothing) {
      if (root_->kind != Node::Kind::nothing) {
        fail(line, "a second YAML document starts here; remove the `---` above, or check the indentation");
      }
      root_ = node;
    }
  }

  std::string path_;
  int document_start_ = -1;
  Node::Ptr root_ = std::make_shared<const Node>();
  std::vector<std::pair<Node, YAML::anchor_t>> open_;
  std::map<YAML::anchor_t, Node::Ptr> anchors_;
};

/// What to do about a syntax error. It never repeats the line, which may hold a secret.
std::string_view advice_for(const YAML::Exception& error, const std::string& bytes) {
  std::istringstream lines(bytes);
  std::string line;
  std::string above;
  for (int number = 0; number <= error.mark.line; ++number) {
    above = line;
    std::getline(lines, line);
  }
  std::erase(line, '\0');
  if (line.find('\t') < line.find_first_not_of(" \t")) return "indent with spaces, not tabs";
  if (line.find(no_break_space) != std::string::npos) return no_break_advice;
  // After a colon it makes the key part of a text, and the parser objects only to the next key.
  if (above.find(":" + std::string{no_break_space}) != std::string::npos)
    return "replace the no-break space (U+00A0) in the line above with an ordinary one";
  if (line.starts_with("```")) return "remove the Markdown fence";
  if (error.msg.starts_with(YAML::ErrorMsg::INVALID_UNICODE))
    return "write the character itself, not its \\u escape";
  if (error.msg.find("alias") != std::string::npos || error.msg.find("anchor") != std::string::npos) {
    return "put a value that starts with * or & in quotes";
  }
  if (error.msg.starts_with(YAML::ErrorMsg::INVALID_ESCAPE))
    return "put a value with a backslash in single quotes";
  return "check the indentation, brackets and quotes up to here, and quote any value that holds [ ] { } or "
         "\": \"";
}

}  // namespace

Node::Ptr read_document(const std::string& path, const std::string& unreadable) {
  const std::string bytes = read_file(path, unreadable);
  std::istringstream stream(swap_variable_braces(bytes, braces, masks));
  TreeBuilder builder(path);
  try {
    YAML::Parser parser(stream);
    // Bare text at the top is a mistyped first line, which the caller explains better than what follows it.
    while (parser.HandleNextDocument(builder) && builder.root()->kind != Node::Kind::text) {
    }
  } catch (const YAML::Exception& error) {
    throw Error(path + ":" + std::to_string(std::max(error.mark.line, 0) + 1) + ": not valid YAML, " +
                quote(error.msg) + "; " + std::string(advice_for(error, bytes)));
  }
  return builder.root();
}

}  // namespace keyfan::config
