#include "insight/metrics/ledger.hpp"

namespace keyfan::metrics {

Ledger::Ledger() { no_rule_ = &sheet_named(""); }

void Ledger::use(const RuleSet& rules) {
  for (auto& [name, sheet] : sheets_) sheet.by_index.clear();
  keepers_ = rules.file().data();
  recorded_ = rules.all();
  of_keepers_.clear();
  for (const config::Rule& rule : rules.file()) of_keepers_.push_back(&sheet_named(rule.name));
  of_recorded_.clear();
  for (const LiveRule& rule : recorded_) of_recorded_.push_back(&sheet_named(rule.name));
}

void Ledger::for_each(const std::function<void(const std::string&, const Row&)>& visit) const {
  // Visiting takes too long to make the owner wait for it.
  std::vector<const std::pair<const std::string, Row>*> rows;
  {
    const std::scoped_lock lock{mutex_};
    for (const auto& [name, sheet] : sheets_) {
      for (const auto& row : sheet.rows) rows.push_back(&row);
    }
  }
  for (const auto* row : rows) visit(row->first, row->second);
}

Ledger::Sheet& Ledger::sheet_named(const std::string& rule) {
  const std::scoped_lock lock{mutex_};
  auto& [name, sheet] = *sheets_.try_emplace(rule).first;
  sheet.rule = name;
  return sheet;
}

Row& Ledger::row_by_name(Sheet& sheet, const cluster::CommandInfo* command) {
  const std::string_view name = command != nullptr ? std::string_view{command->name} : "unknown";
  auto found = sheet.rows.find(name);
  if (found == sheet.rows.end()) {
    const std::scoped_lock lock{mutex_};
    found = sheet.rows.try_emplace(std::string{name}).first;
    found->second.rule = sheet.rule;
  }
  if (command != nullptr) {
    if (command->index >= sheet.by_index.size()) sheet.by_index.resize(command->index + 1);
    sheet.by_index[command->index] = &found->second;
  }
  return found->second;
}

}  // namespace keyfan::metrics
