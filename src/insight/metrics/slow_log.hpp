#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "config/settings.hpp"
#include "io/clock.hpp"
#include "resp/words.hpp"

namespace keyfan::metrics {

/// How many of a command's first words cannot be passwords.
std::size_t open_words(resp::Words words);

/// One thread's latest slow commands. Under overload every command is slow, so a short request is only
/// copied, a full log reuses its entries' memory, and threads share only the counter of ids.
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
  void add(const Facts& facts, std::string_view request, std::string_view client_address,
           std::string_view client_name);

  // From any thread.
  /// The newest first. Words are cut as Redis does, and those that may be passwords are hidden.
  [[nodiscard]] std::vector<Entry> latest(std::size_t most) const;
  [[nodiscard]] std::size_t size() const;
  void reset();

 private:
  struct Kept {
    Entry entry;
    std::vector<char> request;  ///< Stands for the entry's words, unless it is empty.
  };

  io::Duration slower_than_ = io::Duration::max();
  std::size_t length_ = 0;
  mutable std::mutex mutex_;
  std::list<Kept> entries_;  ///< The newest first.
};

}  // namespace keyfan::metrics
