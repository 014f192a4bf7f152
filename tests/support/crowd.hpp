#pragma once

#include <functional>
#include <future>
#include <stdexcept>
#include <vector>

#include "support/keyfan.hpp"

namespace keyfan::test {

/// Runs `work(client, number)` on so many connections at once, spread over two proxies and both protocols.
inline void on_clients(int count, const Keyfan& one, const Keyfan& other,
                       const std::function<void(Client&, int)>& work) {
  std::vector<std::future<void>> runs;
  runs.reserve(count);
  for (int number = 0; number < count; ++number) {
    runs.push_back(std::async(std::launch::async, [&, number] {
      Client own = (number % 2 == 0 ? one : other).client(number % 4 < 2 ? 2 : 3);
      work(own, number);
    }));
  }
  for (auto& run : runs) run.get();
}

/// A check for those threads, on which Catch's own are not safe.
inline void insist(bool condition, const Reply& reply) {
  if (!condition) throw std::runtime_error("unexpected " + to_string(reply));
}

}  // namespace keyfan::test
