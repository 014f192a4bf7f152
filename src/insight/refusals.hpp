#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

namespace keyfan::insight {

/// What the proxy has refused its clients, by cause. Any thread may use it.
class Refusals {
 public:
  struct Cause {
    std::string command;  ///< These three are of the first refusal.
    std::optional<std::string> key;
    std::string error;
    std::int64_t count = 0;
    std::chrono::steady_clock::time_point latest;
  };

  /// Whether an error reply is a refusal, as opposed to Redis's verdict on a command, or an outage.
  static bool include(std::string_view error);

  /// Logs the first of each cause. `has_databases`: the client could have chosen a numbered one.
  void note(std::string_view command, std::optional<std::string_view> key, std::string_view error,
            bool has_databases);
  /// The latest first.
  [[nodiscard]] std::vector<Cause> causes() const;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, Cause> causes_;
  bool has_advised_ = false;
};

}  // namespace keyfan::insight
