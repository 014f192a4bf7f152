#include "migrate/migrate.hpp"

#include <array>
#include <csignal>
#include <iostream>

#include "cluster/router.hpp"
#include "migrate/stages.hpp"
#include "migrate/summary.hpp"
#include "upkeep/seeds.hpp"
#include "upkeep/survey.hpp"

namespace keyfan::migration {
namespace {

constexpr int exit_interrupted = 130;
constexpr std::array stop_signals{SIGINT, SIGTERM};

/// One run, from the first connection to the exit code.
class Session {
 public:
  Session(const config::Loaded& loaded, const MigrateOptions& options)
      : seeds_(loaded.settings.cluster.seeds),
        router_(loop_, loaded.settings.cluster),
        run_(router_, loaded.all_rules, options) {}

  int run() {
    loop_.on_signals(stop_signals, [this](int) { tasks_.spawn(interrupt()); });
    loop_.post([this] { tasks_.spawn(work_and_report()); });
    loop_.run();
    return status_.value_or(1);
  }

 private:
  io::Task<> work() {
    co_await upkeep::reach_cluster(router_, seeds_);
    upkeep::Survey survey{router_};
    co_await survey.refresh();
    run_.engine.use(survey.commands);
    co_return co_await follow_plan(run_);
  }

  io::Task<> work_and_report() {
    const auto outcome = co_await io::attempt(work());
    if (outcome) {
      end(0);
    } else if (!run_.is_stopping()) {
      std::cerr << "keyfan: " << outcome.failure.message << '\n';
      end(1);
    }
    co_return {};
  }

  /// The first signal lets the moves under way finish or undo themselves. After a second, others undo them,
  /// as after a crash.
  io::Task<> interrupt() {
    const bool is_first = !run_.is_stopping();
    run_.stop();
    run_.progress.reset();
    if (is_first && run_.has_moves_under_way())
      std::cout << "\nending the moves under way; interrupt again to stop at once\n";
    while (is_first && run_.has_moves_under_way()) co_await run_.sleep(retry_gap / 10);
    end(exit_interrupted);
    co_return {};
  }

  void end(int status) {
    if (status_) return;
    status_ = status;
    if (!run_.options.dry_run) {
      print_summary(run_, status == 0);
      if (status == 0) std::cout << "done\n";
      if (status == exit_interrupted)
        std::cout << "stopped; nothing is lost, and running migrate again finishes the job\n";
    }
    loop_.stop();
  }

  io::Loop loop_;
  std::vector<config::Address> seeds_;
  cluster::Router router_;
  Run run_;
  std::optional<int> status_;
  io::Scope tasks_;
};

}  // namespace

int migrate(const config::Loaded& loaded, const MigrateOptions& options) {
  std::cout << std::unitbuf;  // io::Progress shows at once, also through a pipe.
  Session session{loaded, options};
  return session.run();
}

}  // namespace keyfan::migration
