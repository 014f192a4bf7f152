#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cache/top/effect.hpp"
#include "cache/top/query.hpp"
#include "config/settings.hpp"
#include "resp/writer.hpp"

namespace keyfan::cache::top {

/// One end of one sorted set: every member from that end up to an edge, which only a rebuild moves outwards.
///
/// A write patches the view where its result is known to be the member's latest state. Otherwise, if it could
/// matter, the member is in doubt until a look at Redis settles it. A read is judged by when it arrived: it
/// waits only for what was acknowledged before that, so no stream of writes can starve it.
class View {
 public:
  enum class Verdict : std::uint8_t {
    answered,
    too_deep,  ///< The full set must answer.
    needs_repair,
    needs_rebuild,
  };
  static bool needs_look(Verdict verdict) { return verdict >= Verdict::needs_repair; }
  /// What to ask Redis: the scores of `members`, or if there are none, the TTL and the first `count` members.
  struct Look {
    std::vector<std::string> members;
    std::size_t count = 0;
  };

  View(End end, const config::Top& settings) : end_(end), settings_(settings) {}

  Verdict read(const Query& query, io::Instant arrived, resp::Protocol protocol, resp::Frame& reply) const;

  /// Takes note of a write, before it is acknowledged. `is_latest`: it ran after every write to that member
  /// that was noted earlier.
  void change(const Change& change, bool is_latest, io::Instant sent, io::Instant now);
  /// The view serves no read that arrives after `at`, even if it is being rebuilt now.
  void expire(io::Instant at);

  /// One look is under way at a time, and `end_look` follows each.
  Look begin_look(Verdict need, io::Instant now);
  /// Takes RESP2 replies, errors too: to ZMSCORE, or to the range with scores and to PTTL.
  void end_look(std::string_view reply, std::string_view ttl, io::Instant now);
  [[nodiscard]] bool is_looking() const { return look_.has_value(); }

  /// An estimate of the memory that it holds, apart from a look.
  [[nodiscard]] std::size_t bytes() const;

 private:
  struct Place {
    double distance = 0;
    std::string member;
  };
  struct Entry : Place {
    std::string text;
    std::size_t hash = 0;
    io::Instant seen;  ///< When a look at it last ended. A write sent before then may be older than that.
  };
  struct Doubt {
    io::Instant first;
    io::Instant last;
  };
  struct Underway {
    io::Instant began;
    std::vector<std::string> members;
    /// For a rebuild, which may or may not see the writes that end meanwhile.
    std::vector<std::pair<Change, io::Instant>> missed;
    std::size_t missed_bytes = 0;
    io::Instant until = io::Instant::max();
  };

  [[nodiscard]] std::size_t capacity() const;
  [[nodiscard]] bool is_nearer(const Place& a, const Place& b) const;
  [[nodiscard]] bool is_inside(const Place& place) const { return !edge_ || !is_nearer(*edge_, place); }
  std::vector<Entry>::iterator find(std::string_view member);
  void put(const Change& change, io::Instant seen);
  void doubt(const std::string& member, io::Instant now);
  void rebuild(const Underway& look, std::string_view reply, std::string_view ttl, io::Instant now);
  void repair(const Underway& look, std::string_view reply, io::Instant now);
  void give_up(io::Instant until);
  void clear();

  End end_;
  config::Top settings_;
  std::vector<Entry> entries_;  ///< Nearest first.
  std::optional<Place> edge_;   ///< Nothing: the view holds the whole set.
  std::map<std::string, Doubt> doubts_;
  std::size_t member_bytes_ = 0;  ///< Of the entries and doubts.
  io::Instant until_ = io::Instant::min();
  io::Instant looked_ = io::Instant::min();
  bool usable_ = true;
  std::optional<Underway> look_;
};

}  // namespace keyfan::cache::top
