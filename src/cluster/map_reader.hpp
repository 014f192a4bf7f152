#pragma once

#include <cstdint>
#include <list>
#include <optional>
#include <vector>

#include "cluster/sender.hpp"
#include "cluster/timers.hpp"
#include "cluster/topology.hpp"

namespace keyfan::cluster {

/// Keeps a slot map fresh: every few seconds, and soon after `refresh`. A round asks one primary, or else
/// the replicas and the seeds. No round waits for another, and a late answer never replaces a newer one.
/// The map of another cluster is no answer.
class MapReader {
 public:
  class Listener {
   public:
    virtual void on_map(Topology topology) = 0;
    /// Whether asking this node would probably waste a round.
    virtual bool is_suspect(const Address& node) = 0;
    /// No node has given a map for some seconds. It comes again while that lasts.
    virtual void on_silence() = 0;

   protected:
    ~Listener() = default;
  };

  MapReader(Sender& sender, Listener& listener, std::vector<Address> seeds);

  /// Has the map read at once, or as soon as the rate limit allows; from `source`, if one is given.
  void refresh(const Address* source = nullptr);
  [[nodiscard]] bool is_silent() const;

 private:
  struct Question final : Request {
    Question(MapReader& owner, Address asked);
    void finish(io::Bytes reply) override { reader.answered(*this, reply.view()); }

    MapReader& reader;
    Address address;
    std::uint64_t round;
  };

  void schedule(io::Instant when);
  void run_round();
  std::optional<Address> next_primary();
  [[nodiscard]] bool is_asked(const Address& node) const;
  void ask(const Address& node);
  void answered(Question& question, std::string_view reply);

  Sender& sender_;
  Listener& listener_;
  std::vector<Address> seeds_;
  Timers timers_;
  std::list<Question> questions_;
  std::optional<Address> preferred_;
  std::optional<io::Instant> next_round_;
  io::Instant last_round_;
  std::uint64_t round_ = 0;
  std::uint64_t answered_round_ = 0;
  std::size_t turn_ = 0;
  bool wanted_ = true;
};

}  // namespace keyfan::cluster
