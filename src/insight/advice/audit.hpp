#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "insight/advice/finding.hpp"

namespace keyfan::advice {

/// Counts what the findings' patterns match among the cluster's keys, so that no rule takes in strangers.
class Audit {
 public:
  explicit Audit(const std::vector<Finding>& findings);

  [[nodiscard]] bool is_empty() const { return entries_.empty(); }
  /// Whether `add` needs this key's type.
  [[nodiscard]] bool needs_type(std::string_view name) const;
  void add(std::string_view name, std::string_view type);
  /// Adds the counts to the patterns of the findings that this was made from.
  void add_to(std::vector<Finding>& findings) const;

 private:
  struct Entry {
    std::size_t finding;
    std::size_t place;
    Shape shape;
    std::string type;  ///< Empty if the rule suits every type.
    Pattern pattern;
  };

  std::vector<Entry> entries_;
};

}  // namespace keyfan::advice
