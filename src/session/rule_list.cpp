#include "session/rule_list.hpp"

#include <map>
#include <set>

#include "insight/observe/trial.hpp"
#include "rules/record.hpp"
#include "upkeep/housekeeper.hpp"

namespace keyfan::server {

std::vector<ListedRule> rule_list(const upkeep::Knowledge& known) {
  std::vector<ListedRule> list;
  if (!known.record) return list;
  std::map<std::string_view, const config::Rule*> file;
  for (const config::Rule& rule : known.file->settings.rules) file.emplace(rule.name, &rule);

  std::set<std::string_view> recorded;
  for (const rules::RecordedRule& rule : known.record->rules) {
    recorded.insert(rule.name);
    const auto own = file.find(rule.name);
    list.push_back({rule.name, name_of(rule.state), rule.strategy, &rule.match,
                    own != file.end() ? own->second : nullptr});
  }
  std::size_t observers = 0;
  for (const config::Rule& rule : known.file->all_rules) {
    if (rule.observe) {
      const observe::Findings* findings = known.trial->candidates()[observers++].findings.get();
      list.push_back({rule.name, "observing", rule.strategy, &rule.match, &rule, findings});
    } else if (!recorded.contains(rule.name)) {
      const std::string_view state = rule.strategy == config::Strategy::none ? "active" : "pending";
      list.push_back({rule.name, state, rule.strategy, &rule.match, &rule});
    }
  }
  return list;
}

}  // namespace keyfan::server
