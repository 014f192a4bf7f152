#pragma once

#include <chrono>
#include <functional>
#include <string_view>

namespace keyfan::test {

using namespace std::chrono_literals;
using Duration = std::chrono::milliseconds;

/// How long a test waits for something that must happen. Generous, for the sake of loaded machines.
inline constexpr Duration patience = 60s;

/// Polls `condition`, and returns whether it came true in time: `REQUIRE(wait_until([&] { ... }))`.
[[nodiscard]] bool wait_until(const std::function<bool()>& condition, Duration limit = patience);

/// As above, but throws, which fails the test with "timed out waiting until `what`".
void wait_until(std::string_view what, const std::function<bool()>& condition, Duration limit = patience);

}  // namespace keyfan::test
