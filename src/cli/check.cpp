#include <iostream>

#include "cli/commands.hpp"
#include "config/rules.hpp"
#include "config/values.hpp"
#include "strategies/bloom/shape.hpp"

namespace keyfan::cli {

int check(const config::Loaded& loaded) {
  const config::Settings& settings = loaded.settings;
  std::cout << "listen " << settings.listen.text() << ", threads "
            << (settings.threads == 0 ? "auto" : std::to_string(settings.threads)) << "\nseeds";
  for (const config::Address& seed : settings.cluster.seeds) std::cout << ' ' << seed.text();
  std::cout << ", timeout " << config::duration_text(settings.cluster.timeout) << '\n';
  for (const config::Rule& rule : loaded.all_rules) {
    std::cout << "rule " << config::describe(rule) << '\n';
    if (rule.strategy == config::Strategy::sharded_bloom)
      std::cout << "  each filter that is not reserved: " << strategies::bloom::Shape::of(rule).summary()
                << '\n';
  }
  std::cout << "ok: " << loaded.all_rules.size() << (loaded.all_rules.size() == 1 ? " rule\n" : " rules\n");
  return 0;
}

}  // namespace keyfan::cli
