#include <iostream>

#include "app/cli/commands.hpp"
#include "config/rules.hpp"
#include "config/values.hpp"
#include "forms/splitting/split_form.hpp"

namespace keyfan::cli {

int check(const config::Loaded& loaded) {
  const config::Settings& settings = loaded.settings;
  std::cout << "listen " << settings.listen.text() << ", threads "
            << (settings.threads == 0 ? "auto" : std::to_string(settings.threads)) << "\nseeds";
  for (const config::Address& seed : settings.cluster.seeds) std::cout << ' ' << seed.text();
  std::cout << ", timeout " << config::duration_text(settings.cluster.timeout) << '\n';
  for (const config::Rule& rule : loaded.all_rules) {
    std::cout << "rule " << config::describe(rule) << '\n';
    const std::string remark = rule.strategy == config::Strategy::none ? "" : form_of(rule).remark_on(rule);
    if (!remark.empty()) std::cout << "  " << remark << '\n';
  }
  std::cout << "ok: " << loaded.all_rules.size() << (loaded.all_rules.size() == 1 ? " rule\n" : " rules\n");
  return 0;
}

}  // namespace keyfan::cli
