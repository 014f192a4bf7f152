#include "insight/advice/audit.hpp"

#include <algorithm>

namespace keyfan::advice {

Audit::Audit(const std::vector<Finding>& findings) {
  for (std::size_t number = 0; number < findings.size(); ++number) {
    const Finding& finding = findings[number];
    for (std::size_t place = 0; place < finding.patterns.size(); ++place) {
      entries_.push_back(
          {number, place, finding.shape, finding.big ? finding.type : "", {finding.patterns[place].globs}});
    }
  }
}

bool Audit::needs_type(std::string_view name) const {
  return std::ranges::any_of(entries_, [&](const Entry& entry) {
    return !entry.type.empty() && matches(entry.pattern.globs, name);
  });
}

void Audit::add(std::string_view name, std::string_view type) {
  if (type == "none") return;
  for (Entry& entry : entries_) {
    Pattern& pattern = entry.pattern;
    if (!matches(pattern.globs, name)) continue;
    if ((entry.type.empty() || entry.type == type) && has_shape(name, entry.shape)) {
      ++pattern.members;
    } else if (pattern.strangers++ == 0) {
      pattern.a_stranger = name;
    }
  }
}

void Audit::add_to(std::vector<Finding>& findings) const {
  for (const Entry& entry : entries_) {
    Pattern& total = findings[entry.finding].patterns[entry.place];
    if (total.strangers == 0) total.a_stranger = entry.pattern.a_stranger;
    total.members += entry.pattern.members;
    total.strangers += entry.pattern.strangers;
  }
}

}  // namespace keyfan::advice
