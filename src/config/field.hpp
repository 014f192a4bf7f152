#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/document.hpp"

namespace keyfan::config {

/// A value with the key and line that it was written under. It views its node and its file's name.
/// Every accessor throws Error if the value has another shape.
class Field {
 public:
  /// The whole of a file.
  Field(std::string_view file, const Node& root) : Field(file, "the file", root.line, root) {}

  [[nodiscard]] std::string_view key() const { return key_; }
  /// `file:line`.
  [[nodiscard]] std::string origin() const;
  /// The value in quotes as it was written, so without the content of any variable.
  [[nodiscard]] std::string written() const;

  /// Whether it is one value, not a list, a map or none.
  [[nodiscard]] bool is_text() const { return node_->kind == Node::Kind::text; }
  /// The value with its variables expanded. Never empty.
  [[nodiscard]] std::string text() const;
  /// The same, or the bytes of a `!!binary` value as they are, which may be none.
  [[nodiscard]] std::string bytes() const;
  /// A list's items. A single value is a list of one, and no value a list of none.
  [[nodiscard]] std::vector<Field> items() const;
  /// A map's entries, with those merged in by `<<`. Each key is one of `valid` and appears once.
  [[nodiscard]] std::vector<Field> entries(const std::vector<std::string_view>& valid) const;

  [[noreturn]] void fail(const std::string& cause) const;
  /// Fails with `key: "value" complaint`.
  [[noreturn]] void reject(const std::string& complaint) const;

 private:
  Field(std::string_view file, std::string_view key, int line, const Node& node)
      : file_(file), key_(key), line_(line), node_(&node) {}

  [[nodiscard]] std::string variable(std::string_view reference) const;

  std::string_view file_;
  std::string_view key_;
  int line_;
  const Node* node_;
};

/// The entry under `key`, or null.
const Field* find_entry(const std::vector<Field>& entries, std::string_view key);

/// The `key` column of a table.
template <typename Table>
std::vector<std::string_view> keys_of(const Table& table) {
  std::vector<std::string_view> keys;
  keys.reserve(table.size());
  for (const auto& row : table) keys.push_back(row.key);
  return keys;
}

}  // namespace keyfan::config
