#include "config/matcher.hpp"

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "config/glob.hpp"

namespace keyfan::config {
namespace {

constexpr std::size_t no_rule = Matcher::no_rule;

/// What a glob still asks of a key after its fixed prefix.
struct Tail {
  std::size_t rule;
  std::string glob;
};

/// The globs whose fixed prefix is the labels from the root to here.
struct Node {
  std::string label;
  std::string first_bytes;  ///< Of each child's label, in the order of `children`.
  std::vector<Node> children;
  std::size_t exact = no_rule;     ///< The first rule with nothing after the prefix.
  std::size_t any_tail = no_rule;  ///< The first rule with only `*` after it.
  std::vector<Tail> tails;         ///< The others, in rule order.
  std::vector<Tail> qualified;     ///< Instead of those, the whole globs of rules that have an `except`.
};

/// The node for `prefix`, made if need be by cutting a label in two.
Node& node_for(Node& root, std::string_view prefix) {
  Node* node = &root;
  while (!prefix.empty()) {
    const std::size_t branch = node->first_bytes.find(prefix.front());
    if (branch == std::string::npos) {
      node->first_bytes += prefix.front();
      return node->children.emplace_back(Node{.label = std::string(prefix)});
    }
    node = &node->children[branch];
    const auto shared =
        static_cast<std::size_t>(std::ranges::mismatch(prefix, node->label).in1 - prefix.begin());
    if (shared < node->label.size()) {
      Node lower = std::exchange(*node, Node{.label = std::string(prefix.substr(0, shared))});
      lower.label.erase(0, shared);
      node->first_bytes += lower.label.front();
      node->children.push_back(std::move(lower));
    }
    prefix.remove_prefix(shared);
  }
  return *node;
}

/// The child whose label starts `key`, which is not empty.
const Node* child_for(const Node& node, std::string_view key) {
  const auto branch = std::ranges::find(node.first_bytes, key.front());
  if (branch == node.first_bytes.end()) return nullptr;
  const Node& child = node.children[branch - node.first_bytes.begin()];
  return std::ranges::mismatch(child.label, key).in1 == child.label.end() ? &child : nullptr;
}

}  // namespace

/// A radix tree of fixed prefixes: a key meets only the globs whose prefix it starts with.
struct Matcher::Index {
  Node root;
  std::map<std::size_t, Matcher> exceptions;  ///< By rule.
};

Matcher::Matcher(std::span<const Rule> rules) {
  auto index = std::make_shared<Index>();
  for (std::size_t rule = 0; rule < rules.size(); ++rule) {
    if (!rules[rule].except.empty()) {
      const Rule exempt{.match = rules[rule].except};
      index->exceptions.try_emplace(rule, std::span{&exempt, 1});
    }
    for (const std::string& glob : rules[rule].match) {
      const auto [prefix, rest] = split_glob(glob);
      Node& node = node_for(index->root, prefix);
      if (!rules[rule].except.empty()) {
        node.qualified.push_back({rule, glob});
      } else if (rest.empty()) {
        node.exact = std::min(node.exact, rule);
      } else if (rest.find_first_not_of('*') == std::string_view::npos) {
        node.any_tail = std::min(node.any_tail, rule);
      } else {
        node.tails.push_back({rule, std::string(rest)});
      }
    }
  }
  index_ = std::move(index);
}

std::size_t Matcher::first_match(std::string_view key) const {
  const std::string_view whole = key;
  std::size_t first = no_rule;
  for (const Node* node = &index_->root; node != nullptr; node = child_for(*node, key)) {
    key.remove_prefix(node->label.size());
    first = std::min(first, node->any_tail);
    for (const auto& [rule, glob] : node->qualified) {
      if (rule < first && (glob == "*" || glob_match(glob, whole)) &&
          !index_->exceptions.at(rule).find(whole))
        first = rule;
    }
    if (key.empty()) {
      first = std::min(first, node->exact);
      break;
    }
    for (const Tail& tail : node->tails) {
      if (tail.rule >= first) break;
      if (glob_match(tail.glob, key)) first = tail.rule;
    }
  }
  return first;
}

}  // namespace keyfan::config
