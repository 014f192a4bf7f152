#pragma once

#include <cstdint>
#include <string>

namespace keyfan::cache::autopilot {

/// What some requests would have cost Redis, and what they did.
struct Account {
  Account& operator+=(const Account& other) {
    requests += other.requests;
    commands += other.commands;
    bytes += other.bytes;
    fetched_bytes += other.fetched_bytes;
    return *this;
  }
  [[nodiscard]] std::uint64_t commands_saved() const { return requests > commands ? requests - commands : 0; }
  [[nodiscard]] std::uint64_t bytes_saved() const {
    return bytes > fetched_bytes ? bytes - fetched_bytes : 0;
  }

  [[nodiscard]] bool pays() const { return 5 * commands_saved() > requests || 5 * bytes_saved() > bytes; }

  std::uint64_t requests = 0;
  std::uint64_t commands = 0;  ///< One for each that was run for them, whatever steps it took.
  std::uint64_t bytes = 0;     ///< Of their replies.
  std::uint64_t fetched_bytes = 0;
};

/// A key whose requests were absorbed lately.
struct Absorbed {
  /// What is saved, with a kilobyte counted as a command.
  [[nodiscard]] std::uint64_t worth() const {
    return each_second.commands_saved() + (each_second.bytes_saved() >> 10);
  }

  std::string key;  ///< As it is stored.
  std::string command;
  std::string way;  ///< `shared reads`, `checked copy`, `cached copy` or `combined counter`.
  Account each_second;
};

}  // namespace keyfan::cache::autopilot
