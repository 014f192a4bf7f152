#pragma once

#include "cache/autopilot/lane.hpp"

namespace keyfan::cache::autopilot {

/// Equal reads. A round is one fetch, or for a large reply only a check that its copy still holds. Under
/// `only_hot`, any reply is kept, and served for a while after each check.
class Reads final : public Lane {
 public:
  Reads(Ground& ground, const Call& call, std::string_view request, std::uint64_t serial);

  [[nodiscard]] bool serves(const ClientRequest& request) const override {
    return request.call.protocol == protocol_ && request.wire.view() == request_;
  }
  bool take(ClientRequest& request) override;
  [[nodiscard]] std::string_view way() const override;

 private:
  struct Copy {
    io::Bytes reply;
    KeyWatch::Proof proof;
    io::Instant until;
    io::Instant checked;        ///< When the latest check was sent.
    std::uint32_t written = 0;  ///< The proxy's own writes by then.
  };

  io::Task<> run_round(std::vector<Waiter> waiters) override;
  io::Task<io::Bytes> check_or_fetch();
  io::Task<io::Bytes> fetch();
  /// How long a reply that is fetched next may be kept; 0 if its key's name does not hold the value.
  io::Task<io::Duration> life();
  [[nodiscard]] bool is_worth_a_copy() const;
  [[nodiscard]] const io::Bytes* unchecked_copy(const config::Cache* only_hot) const;
  [[nodiscard]] const config::Cache* only_hot() const;

  std::string request_;
  resp::Protocol protocol_;
  Changes::Place place_;
  std::size_t key_hash_;
  std::size_t latest_size_ = 0;
  std::optional<Copy> copy_;
  unsigned wasted_ = 0;  ///< Grows with each check that spares no fetch, and shrinks with each that does.
  io::Instant next_copy_;
};

/// The rule's cache if it has `only_hot`, and otherwise null. `rule` may be null.
inline const config::Cache* only_hot_of(const config::Rule* rule) {
  return rule != nullptr && rule->cache && rule->cache->only_hot ? &*rule->cache : nullptr;
}

}  // namespace keyfan::cache::autopilot
