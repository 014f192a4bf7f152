#include "io/progress.hpp"

#include <spdlog/fmt/fmt.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <utility>

namespace keyfan::io {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t bar_width = 20;

std::string time_text(std::chrono::duration<double> time) {
  if (time < 100s) return fmt::format("{:.0f} s", time / 1s);
  return time < 100min ? fmt::format("{:.0f} min", time / 1min) : fmt::format("{:.1f} h", time / 1h);
}

}  // namespace

Progress::Progress(Clock& clock, std::string label, std::uint64_t total)
    : clock_(clock), label_(std::move(label)), total_(total), on_terminal_(isatty(STDERR_FILENO) == 1) {}

Progress::~Progress() { erase_bar(); }

void Progress::advance(std::uint64_t keys) {
  done_ += keys;
  const Instant now = clock_.now();
  if (now - shown_ < (on_terminal_ ? 200ms : 10'000ms)) return;
  shown_ = now;
  const double share = static_cast<double>(done_) / static_cast<double>(std::max(total_, done_ + 1));
  std::string state = fmt::format("{}%, {} keys", static_cast<int>(100 * share), fmt::group_digits(done_));
  if (done_ > 0 && done_ < total_)
    state += fmt::format(", {} left", time_text((now - start_) * (1 / share - 1)));
  if (!on_terminal_) return say(label_ + ": " + state);
  const std::string filled(static_cast<std::size_t>(share * bar_width), '#');
  // The cursor goes back, so that a line of the log replaces the bar instead of following it.
  std::cerr << fmt::format("\r{} [{:<{}}] {}\x1b[K\r", label_, filled, bar_width, state);
  has_bar_ = true;
}

void Progress::say(std::string_view line) {
  erase_bar();
  std::cerr << line << '\n';
}

void Progress::finish() {
  say(fmt::format("{}: done, {} keys in {}", label_, fmt::group_digits(done_),
                  time_text(clock_.now() - start_)));
}

void Progress::erase_bar() {
  if (std::exchange(has_bar_, false)) std::cerr << "\r\x1b[K";
}

}  // namespace keyfan::io
