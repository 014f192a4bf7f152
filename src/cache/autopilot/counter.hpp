#pragma once

#include "cache/autopilot/lane.hpp"

namespace keyfan::cache::autopilot {

/// What INCR, INCRBY, DECR, DECRBY or HINCRBY asks for.
struct Increment {
  /// Nothing for any other call, and for an amount so large that a sum of them could overflow.
  static std::optional<Increment> of(const Call& call);
  [[nodiscard]] std::uint64_t hash() const;

  std::string_view key;
  std::optional<std::string_view> field;
  std::int64_t amount = 0;
};

/// Increments of one counter in one direction, so that their sum overflows only if one of them would. A
/// round is one command, and each waiter's number is worked out from its reply.
class Counter final : public Lane {
 public:
  Counter(Ground& ground, const Call& call, const Increment& increment, std::uint64_t serial)
      : Lane(ground, call, serial), field_(increment.field), falls_(increment.amount < 0) {}

  [[nodiscard]] bool serves(const ClientRequest& request) const override;
  bool take(ClientRequest& request) override;
  [[nodiscard]] std::string_view way() const override { return "combined counter"; }
  [[nodiscard]] bool is_counter() const override { return true; }

 private:
  io::Task<> run_round(std::vector<Waiter> waiters) override;
  io::Task<io::Bytes> add(std::int64_t amount);

  std::optional<std::string> field_;
  bool falls_;
};

}  // namespace keyfan::cache::autopilot
