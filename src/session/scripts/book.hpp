#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

namespace keyfan::server::scripts {

using Body = std::shared_ptr<const std::string>;

/// The scripts that a proxy's clients have sent, for a node that lacks one. Any thread may use it.
class Book {
 public:
  /// Each has a shelf of its own, so that a stream of one-off EVALs cannot push out a loaded script.
  enum class Source : std::uint8_t { loaded, evaluated };

  /// False if it knew the script from that source already.
  bool learn(std::string_view body, Source source);
  /// Null if it is unknown or was dropped. The digest may be in either case.
  Body find(std::string_view sha);
  void clear();
  /// Set for good once a numbered database is in use on the cluster, or a user is limited.
  std::atomic<bool> needs_preludes = false;

 private:
  static std::uint64_t next_edition();

  /// Drops the least recently used scripts beyond a limit on their bytes.
  struct Shelf {
    Body find(std::string_view sha);
    /// For a script that it lacks. True if others have had to go, or it is time to learn which are in use.
    bool add(std::string sha, std::string_view body);

    std::list<std::pair<std::string, Body>> recent;
    std::unordered_map<std::string_view, decltype(recent)::iterator> places;
    std::size_t bytes = 0;
  };

  /// What one thread has lately found in a book, so that it need not take the lock again.
  struct Notes;
  /// The thread's notes, emptied if the edition has changed since they were made.
  Notes& notes();

  std::atomic<std::uint64_t> edition_ = next_edition();
  std::mutex mutex_;
  Shelf loaded_;
  Shelf evaluated_;
};

}  // namespace keyfan::server::scripts
