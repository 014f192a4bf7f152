#include "support/process.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <stdexcept>
#include <system_error>

namespace keyfan::test {
namespace {

void redirect(int target, const char* path, int flags) { dup2(open(path, flags | O_CLOEXEC, 0600), target); }

}  // namespace

Process::Process(const std::vector<std::string>& arguments, const std::vector<std::string>& environment)
    : name_(arguments.at(0)) {
  // env(1) sets the variables, searches PATH and reports a missing program; the child may not allocate.
  std::vector<const char*> argv = {"/usr/bin/env"};
  for (const std::string& entry : environment) argv.push_back(entry.c_str());
  for (const std::string& argument : arguments) argv.push_back(argument.c_str());
  argv.push_back(nullptr);
  const std::string out_path = files_.path("out");
  const std::string err_path = files_.path("err");
  const pid_t parent = getpid();

  pid_ = fork();
  if (pid_ < 0) throw std::system_error(errno, std::generic_category(), "cannot start " + name_);
  if (pid_ > 0) return;

  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() == parent) {
    redirect(STDIN_FILENO, "/dev/null", O_RDONLY);
    redirect(STDOUT_FILENO, out_path.c_str(), O_WRONLY | O_CREAT);
    redirect(STDERR_FILENO, err_path.c_str(), O_WRONLY | O_CREAT);
    execv(argv[0], const_cast<char* const*>(argv.data()));
  }
  _exit(127);
}

Process::~Process() { kill(); }

void Process::signal(int number) {
  if (!status()) ::kill(pid_, number);
}

void Process::freeze() {
  signal(SIGSTOP);
  siginfo_t ignored;
  waitid(P_PID, pid_, &ignored, WSTOPPED | WEXITED | WNOWAIT);
}

void Process::thaw() { signal(SIGCONT); }

void Process::kill() {
  if (status()) return;
  ::kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
  status_ = 128 + SIGKILL;
}

std::optional<int> Process::status() {
  int raw = 0;
  if (!status_ && waitpid(pid_, &raw, WNOHANG) == pid_) {
    status_ = WIFEXITED(raw) ? WEXITSTATUS(raw) : 128 + WTERMSIG(raw);
  }
  return status_;
}

int Process::wait(Duration limit) {
  const auto has_ended = [this] { return status().has_value(); };
  wait_until(name_ + " ends", has_ended, limit);
  return *status_;
}

void Process::wait_until_listening(Port port) {
  if (!wait_until([&] { return status() || is_listening(port); }) || status()) {
    throw std::runtime_error(name_ + " does not listen on port " + std::to_string(port) + ":\n" + out() +
                             err());
  }
}

std::size_t Process::peak_memory() const {
  const std::string report = read_file("/proc/" + std::to_string(pid_) + "/status");
  constexpr std::string_view label = "VmHWM:";
  const std::size_t at = report.find(label);
  if (at == std::string::npos) throw std::runtime_error(name_ + " is not running");
  return std::stoull(report.substr(at + label.size())) * 1024;
}

Outcome run(const std::vector<std::string>& arguments, const std::vector<std::string>& environment) {
  Process process(arguments, environment);
  const int status = process.wait(2 * patience);
  return {status, process.out(), process.err()};
}

}  // namespace keyfan::test
