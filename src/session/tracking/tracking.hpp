#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/call.hpp"

namespace keyfan::server {

class Session;
class Worker;

namespace tracking {

class Hub;

/// As CLIENT TRACKING ON gives them.
struct Options {
  std::int64_t redirect = 0;
  Worker* redirect_worker = nullptr;
  bool broadcasts = false;
  bool opts_in = false;
  bool opts_out = false;
  bool skips_own = false;  ///< NOLOOP.
  std::vector<std::string> prefixes;
};

/// One client's CLIENT TRACKING. A read starts only once the nodes watch what it will read, and an
/// invalidation goes out behind every reply that is under way, so none overtakes the value that it ends.
class Tracking {
 public:
  explicit Tracking(Session& session);
  Tracking(const Tracking&) = delete;
  Tracking& operator=(const Tracking&) = delete;
  ~Tracking();

  /// Before each offer of a request, in the client's names. If false, the session is advanced later.
  bool is_ready(const Call& call, unsigned database);
  /// Once that request has its place in the pipeline.
  void started(bool is_refused);
  /// Once one of the client's writes has failed.
  void failed();

  void invalidate(std::string_view key);
  /// Has the client drop all that it keeps.
  void flush();
  /// Call it now and then.
  void catch_up();

  Session& session;
  Options options;
  bool has_chosen = false;  ///< CLIENT CACHING holds for the next command.
  bool is_redirect_broken = false;
  std::size_t keys_read = 0;
  bool has_keys = false;          ///< It may keep something.
  bool needs_broadcasts = false;  ///< Its invalidations depend on the hub's.

 private:
  /// The keys, in stored names, that a request reads and writes.
  struct Keys {
    std::vector<std::string> read;
    std::vector<std::string> written;
    std::vector<std::string> overwritten;
  };

  void add_keys(const Call& call, unsigned database, Keys& keys) const;
  void look_ahead(unsigned database);
  void send(std::optional<std::string_view> shown);

  Hub& hub_;
  Keys offered_;
  Keys queued_;  ///< Of the transaction so far.
  bool is_queued_ = false;
  bool chooses_next_ = false;
  bool has_asked_ = false;
  bool owes_flush_ = false;
};

}  // namespace tracking
}  // namespace keyfan::server
