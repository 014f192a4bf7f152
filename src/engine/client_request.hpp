#pragma once

#include <functional>

#include "engine/plan.hpp"

namespace keyfan {

/// A request that is not sent. Whoever has parked it calls `finish`, though not from inside `respond`.
struct Parked : cluster::Request {
  std::uint32_t fan_out = 0;  ///< The Redis commands sent for it.
  bool has_held_up = false;   ///< A later command of its client has had to wait for it.

 protected:
  ~Parked() = default;
};

/// A client's command that has its plan, and the ways to start it. Each gives false, having done nothing, if
/// the request must wait for an earlier one of its client; it is then offered again from the start.
class ClientRequest {
 public:
  /// A job gets a call that lives as long as it does.
  using Job = std::function<Reply(Call call)>;
  using BytesJob = std::function<io::Task<io::Bytes>(Call call)>;

  ClientRequest(Engine& its_engine, io::Bytes its_wire) : engine(its_engine), wire(std::move(its_wire)) {}

  /// Whether it could start now with this way; see Footprint.
  virtual bool may_start(std::uint64_t way) = 0;
  /// The way of its client's latest command, if that is on the same key and still in flight; otherwise 0.
  [[nodiscard]] virtual std::uint64_t way_ahead() const = 0;
  /// It never waits.
  virtual bool answer(io::Bytes reply) = 0;
  /// Sends it on as it is, or key by key if the plan says so.
  virtual bool forward() = 0;
  virtual bool send(Shortcut& shortcut) = 0;
  virtual bool run(std::uint64_t way, Job job) = 0;
  virtual bool run_for_bytes(std::uint64_t way, BytesJob job) = 0;
  /// Null in place of false.
  virtual Parked* park(std::uint64_t way) = 0;
  /// Serves another command in its place.
  virtual bool serve_as(resp::Words words) = 0;
  /// Has Engine::execute run it.
  bool run_in_engine();

  Engine& engine;
  io::Bytes wire;
  Call call;
  Plan plan;
  const void* origin = nullptr;  ///< The same for all requests of one client.
  bool is_followed = false;      ///< More has arrived from that client.
  /// The way of a shortcut that has turned it back, which is not to be taken again.
  std::optional<std::uint64_t> failed_way;

  // What a cache says of it.
  bool is_cached_read = false;  ///< It counts as a hit or a miss.
  bool changes_nothing_cached = false;
  io::Instant followed;  ///< If it is a write whose reply a cache learns from: when it was first sent.

 protected:
  ~ClientRequest() = default;
};

/// Starts requests. A form is one, and so is each cache, which wraps another and passes on what it cannot
/// serve.
class Responder {
 public:
  /// As ClientRequest's ways to start.
  virtual bool respond(ClientRequest& request) const = 0;

 protected:
  ~Responder() = default;
};

/// The innermost: for a plan that is to send, scatter or run, or that names a form.
const Responder& as_planned();

}  // namespace keyfan
