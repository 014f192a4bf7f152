#pragma once

#include <optional>

#include "server/metrics/ledger.hpp"
#include "server/pending.hpp"
#include "server/routes.hpp"

namespace keyfan::server {

class Worker;

/// Decides how one request is served, and starts that. Its words are in the worker's scratch.
class Dispatch {
 public:
  /// `again` is the request's place in the pipeline, if it was turned back.
  Dispatch(Session& session, io::Bytes request, Pending* again);

  /// False if the request must wait for an earlier one.
  bool run();
  /// Where the request is counted, once it has run. Null if it got no place in the pipeline.
  [[nodiscard]] metrics::Row* row(metrics::Ledger& ledger) const {
    return is_dropped_ ? nullptr : &ledger.row(sheet_, call_.info);
  }

 private:
  bool unknown();
  bool local(const Local& command);
  bool script();
  [[nodiscard]] bool may_erase_object() const;
  bool one_key();
  bool several_keys();
  /// For a command on one key, outside any transaction, whose rule has `cache`, `top` or `touch_every`.
  /// Nothing if it is to go the usual way; otherwise as `run`.
  std::optional<bool> divert(const config::Rule& keeper, Claim claim);
  /// The same for a command on several keys, under any rules.
  std::optional<bool> divert_several();
  bool from_cache(Claim claim, std::optional<io::Duration> ttl);
  /// Marks the request as a read that the proxy serves, if it has `started`, and gives that back.
  bool as_kept(bool started);
  bool forward(const Claim& claim);
  std::optional<bool> from_top(const config::Rule& keeper, Claim claim);
  std::optional<bool> touch(const config::Rule& keeper, Claim claim);
  bool take_shortcut(strategies::Shortcut& shortcut, Claim claim);
  bool scatter(const strategies::Scatter& how);
  bool run_alone(Claim claim, Reply (*job)(Session&, Call));
  bool answer(const resp::Frame& reply);

  /// Null if the command goes to the key itself, as under no rule.
  [[nodiscard]] const parts::LiveRule* rule_for(std::string_view key) const;
  /// Has the request counted under the rule of its first key that has one.
  void find_sheet();
  /// Starts a job that closes the current tab as its last step.
  void spawn(io::Task<> job);
  Pending& place();
  void submit(Pending& pending, const Claim& claim);

  Session& session_;
  Worker& worker_;
  io::Bytes request_;
  Pending* again_;
  Call call_;
  io::Instant followed_;  ///< See Pending::followed.
  metrics::Ledger::Sheet* sheet_ = nullptr;
  bool is_dropped_ = false;
};

}  // namespace keyfan::server
