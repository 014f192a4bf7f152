#pragma once

#include <array>
#include <functional>
#include <map>
#include <shared_mutex>

#include "cache/changes.hpp"
#include "cache/top/view.hpp"

namespace keyfan::cache::top {

/// The views of a proxy. All threads share them, so that one thread's write patches what another reads.
/// A write that `Changes` has counted and `follow` has not seen ends its key's views.
class Boards {
 public:
  struct Read {
    std::string_view key;
    config::Top settings;
    Query query;
    resp::Protocol protocol = resp::Protocol::resp2;
    io::Instant arrived;
  };
  struct Outcome {
    View::Verdict verdict = View::Verdict::too_deep;
    resp::Frame reply;
    std::optional<View::Look> look;  ///< The caller must make it, and call `end_look`.
  };
  /// Who sent a write, and a time before it could run.
  struct Origin {
    std::int64_t client = 0;
    io::Instant sent;
  };

  /// A key that is not read for this long loses its views.
  static constexpr std::chrono::seconds idle_time{10};

  explicit Boards(Changes& changes, std::size_t memory = std::size_t{64} << 20)
      : changes_(changes), shard_memory_(memory / shard_count) {}

  /// Given `wake`, a read that needs a look either gets that look to make, or is woken once the one under way
  /// has ended, on the thread that ends it.
  Outcome read(const Read& read, std::function<void()> wake = nullptr);
  void end_look(const Read& read, std::string_view reply, std::string_view ttl);
  /// Patches the key's views and counts the write in `Changes`.
  void follow(std::string_view key, const Effect& effect, Origin origin);

  /// Drops the views that are idle at `now`.
  void sweep(io::Instant now);

 private:
  static constexpr std::size_t shard_count = 16;

  struct Board {
    Board(std::string_view key, const config::Top& top)
        : settings(top), place(Changes::place_of(key)), views{View{End::low, top}, View{End::high, top}} {}
    [[nodiscard]] bool is_looking() const { return views[0].is_looking() || views[1].is_looking(); }

    [[nodiscard]] bool is_for(const config::Top& top) const {
      return settings.size == top.size && settings.refresh == top.refresh;
    }

    config::Top settings;
    Changes::Place place;
    std::array<View, 2> views;
    std::array<std::vector<std::function<void()>>, 2> waiting;
    std::uint32_t count = 0;  ///< The key's count if no write but those followed has come since `checked`.
    io::Instant checked;
    io::Instant last_read;
    std::size_t bytes = 0;
  };
  /// The latest write to any of the members that share this stamp.
  struct Stamp {
    /// Whether this write surely ran after all that were entered before.
    bool enter(Origin next, io::Instant now);

    std::optional<Origin> origin;  ///< Set if that was so for the latest.
    io::Instant ended;
  };
  using Table = std::map<std::string, Board, std::less<>>;
  struct Shard {
    std::shared_mutex mutex;
    Table boards;
    std::size_t bytes = 0;
    std::array<Stamp, 1024> stamps;
  };

  Shard& shard_of(std::string_view key) { return shards_[Changes::stripe_of(key) % shard_count]; }
  /// Nothing unless the board can answer as it is.
  std::optional<Outcome> glance(const Read& read);
  void catch_up(Board& board, io::Instant now) const;
  /// May drop the board.
  void weigh(Shard& shard, Table::iterator board) const;
  static Table::iterator drop(Shard& shard, Table::iterator board);

  Changes& changes_;
  std::size_t shard_memory_;
  std::array<Shard, shard_count> shards_;
};

}  // namespace keyfan::cache::top
