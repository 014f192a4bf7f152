#pragma once

#include "engine/client_request.hpp"
#include "insight/metrics/ledger.hpp"
#include "session/pending.hpp"
#include "session/routes.hpp"

namespace keyfan::server {

class Worker;

/// Starts one request as its plan says, and gives it its place in the pipeline. Its words are in the worker's
/// scratch.
class Dispatch final : public ClientRequest {
 public:
  /// `again` is the request's place in the pipeline, if it was turned back.
  Dispatch(Session& its_session, io::Bytes request, Pending* again);

  /// False if the request must wait for an earlier one.
  bool start();
  /// Where the request is counted, once it has started. Null if it got no place in the pipeline.
  [[nodiscard]] metrics::Row* row(metrics::Ledger& ledger) const {
    return is_dropped_ ? nullptr
                       : &ledger.row(ledger.sheet(plan.cache_rule, plan.first_rule),
                                     translated_ != nullptr ? translated_ : call.spec);
  }
  /// As in Redis, they see neither what is turned away at the door, nor administration.
  [[nodiscard]] bool is_for_monitors() const { return is_admitted_ && !call.spec->has("admin"); }

  bool may_start(std::uint64_t way) override;
  [[nodiscard]] std::uint64_t way_ahead() const override;
  bool answer(io::Bytes reply) override;
  bool forward() override;
  bool send(Shortcut& shortcut) override;
  bool run(std::uint64_t way, Job job) override;
  bool run_for_bytes(std::uint64_t way, BytesJob job) override;
  Parked* park(std::uint64_t way) override;
  bool serve_as(resp::Words words) override;

  /// For Footprint: what starts on one event of the loop leaves in one write.
  [[nodiscard]] std::uint32_t batch() const;
  bool answer(const resp::Frame& reply);
  /// With nothing else in flight within its footprint.
  bool run_alone(Reply (*job)(Session& session, Call call));

  Session& session;
  unsigned database;  ///< Inside MULTI, that of the latest SELECT.
  /// For EXEC: it stays with the request, also when that is turned back.
  std::shared_ptr<Transaction> transaction;
  const Sequel* sequel = nullptr;  ///< For `send`.

 private:
  /// The error if the client may not send it.
  std::optional<resp::Frame> denial();
  void translate();
  [[nodiscard]] bool must_read_afresh() const;
  bool unknown();
  bool local(const Local& command);
  bool by_plan();
  bool scatter();
  /// Whether the command, as its plan's footprint now has it, may be sent to a node.
  bool may_send();
  /// Where `read_from` sends a read of the keys, which lie in this slot under their own names. Null for the
  /// primary.
  const config::Address* replica_for(std::span<const cluster::KeyPosition> keys, cluster::Slot slot);
  template <class AnyJob>
  bool spawn(std::uint64_t way, AnyJob job);
  Pending& place();
  void submit(Pending& pending, const Footprint& footprint, const config::Address* replica);

  Worker& worker_;
  Pending* again_;
  const CommandSpec* translated_ = nullptr;  ///< See Pending.
  std::size_t expected_size_ = 0;            ///< Of its reply, if that is known to be large.
  bool is_admitted_ = false;
  bool writes_ = true;
  bool may_use_replicas_ = false;
  bool waits_ = false;
  bool is_dropped_ = false;
};

/// The reply for a plan's refusal.
resp::Frame refuse(Worker& worker, const Call& call, const Refusal& refusal);

}  // namespace keyfan::server
