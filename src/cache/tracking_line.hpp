#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "cluster/connection.hpp"

namespace keyfan::cache {

/// A connection on which one node names every key that changes and has one of some prefixes. It pings the
/// node, since a node with nothing to say looks like one that cannot be heard.
class TrackingLine final : cluster::Connection::Listener {
 public:
  /// No event may destroy the line.
  class Listener {
   public:
    virtual void on_changed(std::string_view name) = 0;
    /// Any key may have changed: the node was flushed, or tracking has only now begun.
    virtual void on_all_changed() = 0;
    /// `heard_until` has changed.
    virtual void on_heard(const TrackingLine& line) = 0;

   protected:
    ~Listener() = default;
  };

  /// No prefix may start with another.
  TrackingLine(io::Loop& loop, Listener& listener, const config::ClusterSettings& settings,
               const cluster::Topology& map, config::Address address, std::span<const std::string> prefixes);

  /// Pings, and reconnects.
  void tick();

  [[nodiscard]] const config::Address& address() const { return address_; }
  /// Until when the node's silence means that nothing has changed.
  [[nodiscard]] io::Instant heard_until() const { return heard_until_; }
  /// Whether the first attempt to track is still under way.
  [[nodiscard]] bool is_starting() const { return !tracking_ && trouble_.empty(); }

 private:
  void on_ready(cluster::Connection& connection) override;
  void on_reply(cluster::Connection& connection, cluster::Request* request, io::Bytes reply) override;
  void on_unasked(cluster::Connection& connection, io::Bytes frame) override;
  void on_lost(cluster::Connection& connection, const std::string& cause) override;

  void connect();
  void ask(const io::Bytes& request);
  void invalidated(std::string_view push);
  void lose(const std::string& cause, io::Duration rest);

  io::Loop& loop_;
  Listener& listener_;
  const config::ClusterSettings& settings_;
  const cluster::Topology& map_;
  config::Address address_;
  io::Bytes start_;
  std::unique_ptr<cluster::Connection> connection_;
  std::optional<io::Instant> asked_;  ///< Set while the node owes an answer.
  io::Instant heard_until_;
  io::Instant next_attempt_;
  bool tracking_ = false;
  std::string trouble_;  ///< Why the log says that tracking is lost.
};

}  // namespace keyfan::cache
