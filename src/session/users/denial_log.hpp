#pragma once

#include <cstdint>
#include <deque>
#include <mutex>
#include <string>

#include "resp/writer.hpp"

namespace keyfan::server::users {

/// What ACL LOG shows. Any thread may use it.
class DenialLog {
 public:
  struct Entry {
    std::string_view reason;
    std::string_view context;
    std::string object;
    std::string user;
    std::string client;
    std::int64_t count = 1;
    std::int64_t id = 0;
    std::int64_t created_ms = 0;
    std::int64_t updated_ms = 0;
  };

  /// As in Redis, it counts towards a like entry of the last minute.
  void add(Entry entry);
  [[nodiscard]] resp::Frame latest(std::size_t most, resp::Protocol protocol) const;
  void reset();

 private:
  mutable std::mutex mutex_;
  std::deque<Entry> entries_;  ///< The newest first.
  std::int64_t next_id_ = 0;
};

}  // namespace keyfan::server::users
