#include "forms/replicated/invalidate.hpp"

#include <algorithm>
#include <optional>

#include "cluster/command.hpp"
#include "io/log.hpp"
#include "parts/layout.hpp"
#include "parts/replicas.hpp"

namespace keyfan::replicated {
namespace {

using cluster::Command;
using cluster::Slot;
using parts::Millis;

/// The longest that a client is kept waiting for copies to expire.
constexpr Millis longest_wait{10'000};
constexpr Millis first_pause{10};
constexpr Millis longest_pause{500};

class Invalidation {
 public:
  Invalidation(cluster::Sender& sender, const Copies& copies)
      : sender_(sender), copies_(copies), slots_(copies.slots()), start_(now()) {}

  io::Task<> run() {
    for (Millis pause = first_pause;; pause = std::min(2 * pause, longest_pause)) {
      const auto removed = co_await io::attempt(remove_all());
      if (removed || (expired_at_ && now() >= *expired_at_)) co_return io::Done{};
      const bool worth_waiting = expired_at_ && *expired_at_ - now() <= longest_wait;
      if (!worth_waiting && now() - start_ >= sender_.timeout()) {
        co_await io::fail(io::unknown_outcome("a copy of " + io::quoted(copies_.key) +
                                              " could not be removed, so reads may show its older value "
                                              "for up to max_stale (" +
                                              removed.failure.message + ")"));
      }
      co_await io::sleep(sender_.clock(), pause);
    }
  }

 private:
  [[nodiscard]] io::Instant now() const { return sender_.clock().now(); }

  /// Each command has one key and frees memory, so neither a slot migration nor a full node refuses it.
  io::Task<> remove_all() {
    const parts::ReplicaBarrier barrier{sender_};
    // Tokens go first: until its token is gone, an old copy may still be installed.
    std::vector<Command> tokens;
    std::vector<Command> copies;
    for (const Slot slot : slots_) {
      tokens.emplace_back(slot, "UNLINK", copies_.token(slot)).impatient();
      copies.emplace_back(slot, "UNLINK", copies_.copy(slot)).impatient();
    }
    if (!expired_at_) tokens.push_back(Command::on_key("PTTL", copies_.horizon()).impatient());
    auto replies = co_await cluster::try_all(sender_, std::move(tokens));
    if (!expired_at_) {
      note_horizon(replies.back());
      replies.pop_back();
    }
    co_await cluster::call_all(sender_, std::move(copies));
    for (const resp::Value& reply : replies) {
      if (reply.is_error()) co_await io::fail(reply.text);
    }
    // A replica that is promoted without the removals would bring the old copies back, unless it has
    // been away for longer than any copy lives.
    const Millis life =
        expired_at_ ? std::chrono::ceil<Millis>(*expired_at_ - start_) : parts::replica_written_off;
    const bool replicated = co_await barrier.pass_slots(slots_, life);
    if (!replicated) co_await io::fail("a replica did not confirm the removal");
    co_return io::Done{};
  }

  /// Another proxy may have made copies under a longer `max_stale`. This one's own still counts, as a horizon
  /// can be evicted, or lost in a failover.
  void note_horizon(const resp::Value& ttl) {
    if (!ttl.is_error()) expired_at_ = std::max(start_ + copies_.max_stale, now() + Millis{ttl.integer + 1});
  }

  cluster::Sender& sender_;
  const Copies& copies_;
  std::vector<Slot> slots_;
  io::Instant start_;
  /// When the last of the old copies expires by itself, once that is known.
  std::optional<io::Instant> expired_at_;
};

io::Task<> remove_by_role(cluster::Sender& sender, config::Address node, std::string_view role) {
  const std::string pattern = std::string{parts::reserved_prefix} + "[0-9]*}:" + std::string{role} + ":*";
  for (std::string cursor = "0";;) {
    const resp::Value page = co_await cluster::call(
        sender, Command::on_node(node, "SCAN", cursor, "MATCH", pattern, "COUNT", 1000));
    std::vector<Command> unlinks;
    for (const resp::Value& name : page[1].items) unlinks.push_back(Command::on_key("UNLINK", name.text));
    co_await cluster::call_all(sender, std::move(unlinks));
    cursor = page[0].text;
    if (cursor == "0") co_return io::Done{};
  }
}

}  // namespace

io::Task<> invalidate_all(cluster::Sender& sender, std::vector<config::Address> nodes) {
  for (const config::Address& node : nodes) {
    co_await remove_by_role(sender, node, "token");
    co_await remove_by_role(sender, node, "copy");
  }
  co_return io::Done{};
}

io::Task<> invalidate(cluster::Sender& sender, Copies copies) {
  Invalidation steps{sender, copies};
  co_return co_await steps.run();
}

}  // namespace keyfan::replicated
