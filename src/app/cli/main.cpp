#include <CLI/CLI.hpp>
#include <exception>
#include <functional>
#include <iostream>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "app/cli/advise.hpp"
#include "app/cli/commands.hpp"
#include "app/server.hpp"
#include "config/load.hpp"
#include "config/words.hpp"
#include "migrate/migrate.hpp"

namespace keyfan::cli {
namespace {

using Action = std::function<int(const config::Loaded&)>;

/// The subcommands. Each takes `--config FILE` and runs only if that file is valid.
class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "keyfan " KEYFAN_VERSION);
    app_.require_subcommand(1);
  }

  /// Returns the subcommand, for adding options of its own.
  CLI::App& add(std::string_view name, const std::string& summary, Action action) {
    CLI::App* command = app_.add_subcommand(std::string(name), summary);
    command->add_option("-c,--config", path_, "The YAML configuration file")->type_name("FILE")->required();
    names_.push_back(name);
    actions_[command] = std::move(action);
    return *command;
  }

  int run(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::Success& request) {
      return app_.exit(request);
    } catch (const CLI::ParseError& error) {
      std::cerr << "keyfan: " << cause_of(error) << "\nRun `keyfan --help` for usage.\n";
      return exit_mistake;
    }
    const config::Loaded loaded = config::load(path_);
    // A proxy logs them, in the format that the file asks for.
    if (!app_.got_subcommand("serve")) {
      for (const std::string& warning : loaded.warnings) std::cerr << warning << '\n';
    }
    return actions_.at(app_.get_subcommands().front())(loaded);
  }

 private:
  [[nodiscard]] std::string cause_of(const CLI::ParseError& error) const {
    const std::vector<std::string> unknown = app_.remaining();
    if (!app_.get_subcommands().empty() || unknown.empty()) return error.what();
    return config::quote(unknown.front()) + " is not a subcommand; " +
           config::suggest(unknown.front(), names_);
  }

  CLI::App app_{"A Redis Cluster proxy that splits big keys and spreads hot ones.", "keyfan"};
  std::string path_;
  std::vector<std::string_view> names_;
  std::map<const CLI::App*, Action> actions_;
};

int run(int argc, char** argv) {
  if (argc > 1 && argv[1] == std::string_view{"serve"}) server::hold_reloads();
  CommandLine line;
  line.add("serve", "Run the proxy", serve);
  line.add("check", "Check a configuration and list its rules; needs no cluster", check);
  migration::MigrateOptions moves;
  CLI::App& migrating =
      line.add("migrate", "Move stored data to what the file says, under traffic",
               [&](const config::Loaded& loaded) { return migration::migrate(loaded, moves); });
  migrating.add_flag("--dry-run", moves.dry_run, "Print the plan, and write nothing");
  migrating.add_flag("--prune", moves.prune, "Undo and remove the recorded rules that the file lacks");
  migrating.add_flag("--drop-filters", moves.drop_filters, "Delete Bloom filters that lose their rule");
  migrating.add_flag("--drop-hashes", moves.drop_hashes,
                     "Delete the fields of grouped keys that become strings");
  migrating.add_option("--rate", moves.rate, "Keys, and batches of big keys, a second; 0 is no limit")
      ->check(CLI::Range(0, 1'000'000'000))
      ->capture_default_str();
  CLI::App* explaining =
      &line.add("explain", "Show the rule, stored keys, slots and nodes that a command would touch",
                [&](const config::Loaded& loaded) { return explain(loaded, explaining->remaining()); });
  explaining->prefix_command()->footer(
      "The Redis command comes last: keyfan explain --config FILE HGET cart:1 item");
  std::string key;
  line.add("inspect", "Show how a key is stored now: its rule, layout, state, parts and nodes",
           [&](const config::Loaded& loaded) { return inspect(loaded, key); })
      .add_option("KEY", key, "The key's name; put -- before one that starts with a dash")
      ->required();
  AdviseOptions advice;
  CLI::App& advising = line.add("advise", "Find big, hot and tiny keys, and print a rule file for them",
                                [&](const config::Loaded& loaded) { return advise(loaded, advice); });
  advising.add_option("--rate", advice.rate, "Keys a second on each node; 0 is no limit")
      ->check(CLI::Range(0, 1'000'000'000))
      ->capture_default_str();
  advising
      .add_option("--proxy", advice.proxy, "The proxy to ask for hot keys; by default the file's `listen`")
      ->type_name("HOST:PORT");
  return line.run(argc, argv);
}

}  // namespace
}  // namespace keyfan::cli

int main(int argc, char** argv) {
  try {
    return keyfan::cli::run(argc, argv);
  } catch (const keyfan::config::Error& error) {
    std::cerr << error.what() << '\n';
    return keyfan::cli::exit_mistake;
  } catch (const std::exception& error) {
    std::cerr << "keyfan: " << error.what() << '\n';
    return 1;
  }
}
