#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace keyfan::config {

/// A YAML value as it was written: variables are not expanded yet. Aliases share their anchor's node.
struct Node {
  enum class Kind : std::uint8_t { nothing, text, list, map };
  using Ptr = std::shared_ptr<const Node>;

  Kind kind = Kind::nothing;
  int line = 1;
  std::string text;
  bool binary = false;        ///< `text` was decoded from `!!binary`.
  std::vector<Ptr> children;  ///< A list's items, or a map's keys and values in turn.
  std::size_t weight = 1;     ///< The nodes in and under this one, an alias counting in full.
};

/// Parses the one YAML document in a file of bounded size, depth and weight. Never null.
/// Throws Error; if the file cannot be read, the message starts with `unreadable`.
Node::Ptr read_document(const std::string& path, const std::string& unreadable);

}  // namespace keyfan::config
