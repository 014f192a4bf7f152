#include "support/wait.hpp"

#include <algorithm>
#include <stdexcept>
#include <string>
#include <thread>

namespace keyfan::test {

bool wait_until(const std::function<bool()>& condition, Duration limit) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  for (Duration pause = 1ms; !condition(); pause = std::min(pause * 2, 50ms)) {
    if (std::chrono::steady_clock::now() >= deadline) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

void wait_until(std::string_view what, const std::function<bool()>& condition, Duration limit) {
  if (!wait_until(condition, limit)) throw std::runtime_error("timed out waiting until " + std::string(what));
}

}  // namespace keyfan::test
