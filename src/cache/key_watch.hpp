#pragma once

#include <array>
#include <list>
#include <optional>

#include "cluster/router.hpp"
#include "cluster/timers.hpp"
#include "io/task.hpp"

namespace keyfan::cache {

/// Has nodes tell one thread when single keys change, on a connection to each with CLIENT TRACKING. A node
/// tells of a key once, and must then be asked again.
class KeyWatch {
 public:
  /// If two proofs of a name are equal, it has not changed between them. The node's reply comes behind every
  /// earlier invalidation; it is a redirect once the slot has left; and it shows an expiry, whose
  /// invalidation comes only after it.
  struct Proof {
    bool operator==(const Proof&) const = default;

    std::uint64_t connection = 0;
    std::uint32_t version = 0;
    bool exists = false;
  };

  class Listener {
   public:
    virtual void on_changed(std::string_view name) = 0;
    virtual void on_all_changed() = 0;

   protected:
    ~Listener() = default;
  };

  /// A listener also hears when a node falls silent, or its slots change. No invalidation tells of those.
  KeyWatch(io::Loop& loop, cluster::Sender& sender, const config::ClusterSettings& settings,
           Listener* listener = nullptr);
  ~KeyWatch();

  /// Nothing if the name's node cannot be asked just now. Never fails.
  io::Task<std::optional<Proof>> watch(std::string name);
  /// As in a proof. It may also grow for another name's sake.
  [[nodiscard]] std::uint32_t version(std::size_t name_hash) const {
    return versions_[name_hash % versions_.size()] + flushes_;
  }
  /// Closes the connections, unless a reply is owed on one.
  void close();

 private:
  class Line;

  Line& line_to(const config::Address& node);
  void tick();
  void changed(std::string_view name);
  void all_changed();

  io::Loop& loop_;
  cluster::Sender& sender_;
  const config::ClusterSettings& settings_;
  Listener* listener_;
  std::list<Line> lines_;
  std::uint64_t connections_ = 0;
  std::array<std::uint32_t, 16384> versions_{};
  std::uint32_t flushes_ = 0;
  bool is_ticking_ = false;
  cluster::Timers timers_;
};

}  // namespace keyfan::cache
