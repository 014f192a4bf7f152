#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "config/settings.hpp"
#include "io/clock.hpp"
#include "resp/request_parser.hpp"

namespace keyfan::server::metrics {

/// One thread's latest slow commands. Under overload every command is slow, so a full log reuses its entries'
/// memory, and threads share only the counter of ids.
class SlowLog {
 public:
  struct Facts {
    io::Instant started;
    io::Duration took{};
    std::string_view rule;  ///< Lives as long as the log. Empty: none.
    std::uint32_t fan_out = 0;
  };
  struct Entry {
    std::int64_t id = 0;  ///< Rises over all threads.
    Facts facts;
    std::vector<std::string> words;
    std::string client_address;
    std::string client_name;
  };

  void use(const config::SlowLog& settings);
  [[nodiscard]] bool wants(io::Duration took) const { return took > slower_than_; }
  /// Cuts the request's words as Redis does, and hides those that may be passwords.
  void add(const Facts& facts, std::string_view request, std::string_view client_address,
           std::string_view client_name);

  // From any thread.
  /// The newest first.
  [[nodiscard]] std::vector<Entry> latest(std::size_t most) const;
  [[nodiscard]] std::size_t size() const;
  void reset();

 private:
  io::Duration slower_than_ = io::Duration::max();
  std::size_t length_ = 0;
  resp::RequestParser::Parsed parsed_;
  mutable std::mutex mutex_;
  std::deque<Entry> entries_;  ///< The newest first.
};

}  // namespace keyfan::server::metrics
