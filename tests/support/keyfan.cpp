#include "support/keyfan.hpp"

#include <catch2/catch.hpp>
#include <csignal>
#include <cstdio>
#include <stdexcept>
#include <utility>

#include "config/load.hpp"
#include "rules/record.hpp"
#include "support/paths.hpp"

namespace keyfan::test {
namespace {

constexpr std::size_t log_bytes_shown = 4000;

// ASan keeps 256 MB of freed memory by default, which would drown what `peak_memory` is meant to show.
Command with_sanitizer_options(const std::vector<std::string>& environment) {
  return command("ASAN_OPTIONS=quarantine_size_mb=16", "UBSAN_OPTIONS=print_stacktrace=1", environment);
}

bool has_sanitizer_report(const std::string& output) {
  return output.find("Sanitizer:") != std::string::npos || output.find("runtime error:") != std::string::npos;
}

void record_as_active(const config::Settings& settings) {
  rules::Record record{.version = 1};
  record.add_new(settings.rules, rules::RuleState::active);
  if (record.rules.empty()) return;
  for (const config::Address& seed : settings.cluster.seeds) {
    if (!is_listening(seed.port)) continue;
    if (!Client(seed.port)("SET", rules::record_key, record.text(), "NX").is_error()) return;
  }
}

}  // namespace

Outcome run_keyfan(const std::vector<std::string>& arguments, const std::vector<std::string>& environment) {
  Outcome outcome = run(command(keyfan_binary(), arguments), with_sanitizer_options(environment));
  if (has_sanitizer_report(outcome.err)) FAIL_CHECK(outcome.err);
  return outcome;
}

Keyfan::Keyfan(const Cluster& cluster, std::string_view yaml, std::vector<std::string> environment)
    : seeds_(cluster.seeds()), environment_(std::move(environment)) {
  write_config(yaml);
  // Variables are for the proxy's process to expand.
  if (environment_.empty()) record_as_active(config::load(config_path()).settings);
  restart();
}

Keyfan::Keyfan(std::string seeds, std::string_view yaml, std::vector<std::string> environment)
    : seeds_(std::move(seeds)), environment_(std::move(environment)) {
  write_config(yaml);
  restart();
}

Keyfan::~Keyfan() { stop(); }

void Keyfan::write_config(std::string_view yaml) const {
  std::string text = "listen: 127.0.0.1:" + std::to_string(port_) + "\n" + std::string(yaml) + "\n";
  if (text.find("\nthreads:") == std::string::npos) text += "threads: 2\n";
  constexpr std::string_view block = "\ncluster:\n";
  if (text.find(block) == std::string::npos) text += block;
  text.insert(text.find(block) + block.size(), "  seeds: " + seeds_ + "\n");
  directory_.write("keyfan.yaml", text);
}

Outcome Keyfan::run(std::string_view subcommand, const std::vector<std::string>& arguments) const {
  return run_keyfan(command(subcommand, "--config", config_path(), arguments), environment_);
}

void Keyfan::wait_for_log(std::string_view text) const {
  wait_until("the log says " + quote(text), [&] { return log().find(text) != std::string::npos; });
}

void Keyfan::kill() {
  if (process_->status()) return;  // It died by itself, which `stop` reports.
  process_->kill();
  ended_ = true;
  if (has_sanitizer_report(log())) FAIL_CHECK(log());
}

void Keyfan::stop() {
  if (std::exchange(ended_, true)) return;
  thaw();
  signal(SIGTERM);
  if (!wait_until([this] { return process_->status().has_value(); })) process_->kill();

  const int exit_status = *process_->status();
  const std::string output = log();
  if (exit_status != 0 || has_sanitizer_report(output)) {
    FAIL_CHECK("keyfan ended with status " << exit_status << ":\n" << output);
  } else {
    // CTest shows this only if the test fails.
    const std::size_t start = output.size() - std::min(output.size(), log_bytes_shown);
    std::fprintf(stderr, "The log of keyfan on port %d ends:\n%s", port_, output.c_str() + start);
  }
}

void Keyfan::restart() {
  stop();
  process_.emplace(command(keyfan_binary(), "serve", "--config", config_path()),
                   with_sanitizer_options(environment_));
  process_->wait_until_listening(port_);
  ended_ = false;
}

}  // namespace keyfan::test
