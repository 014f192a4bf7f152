#pragma once

#include <memory>

#include "engine/events/announce.hpp"
#include "forms/locking/queue.hpp"
#include "parts/locks/locks.hpp"

namespace keyfan::locking {

/// Whether the command can run under locks on a split key of this kind, as far as its words tell.
bool fits_locks(const Call& call, parts::Kind kind);
/// Whether a command of several keys can be done as commands of one key each.
bool has_steps(const Call& call);

/// One attempt at the members' transactions, under one ticket. After a failure of known outcome nothing of it
/// remains.
class Attempt {
 public:
  Attempt(Engine& engine, std::span<Member* const> members, unsigned rank);

  io::Task<> run();
  /// After io::outdated: renews what this thread knows of the keys.
  io::Task<> look_again(parts::Patience& patience);

  std::map<std::string, std::vector<parts::Lock>> blockers;

 private:
  /// A split key, as the transaction has it.
  struct Split {
    parts::Seen lease;
    parts::Seen seen;  ///< With the locks.
    bool is_described = false;
    bool is_taken = false;
    parts::Seen look;  ///< From under the lock, once a command has needed its expiry.
    std::optional<parts::NodeTime> expires;
    const Call* last_call = nullptr;
  };

  io::Task<> prepare();
  io::Task<> work();
  io::Task<> take_watched(Member& member);
  io::Task<> run_into(const Call& call, resp::Frame& reply);
  io::Task<> finish();

  /// An error that Redis would give is a reply; a failure ends the attempt.
  Reply execute(Call call);
  /// A command on one key, within another.
  Reply step(std::vector<std::string_view> words, resp::Protocol protocol = resp::Protocol::resp2);
  /// A read for `events_`.
  Reply probe(std::vector<std::string> words);
  Reply on_plain(Call call, bool takes_descriptor = false);
  Reply on_buckets(Call call, Split& key);
  Reply on_descriptor(Call call, Split& key);
  Reply on_expiry(Call call, Split& key);
  Reply by_handler(Call call, const Split& key);
  Reply in_steps(Call call);
  Reply key_by_key(Call call);
  Reply set_unless_any(Call call);
  Reply move_element(Call call);
  Reply move_member(Call call);
  /// Fails with needs_whole.
  io::Task<> give_up_on(std::string key);

  Engine& engine_;
  std::shared_ptr<const RuleSet> rules_;
  std::span<Member* const> members_;
  unsigned rank_;
  std::map<std::string_view, std::optional<Split>> keys_;
  std::shared_ptr<parts::Locks> locks_;
  std::optional<events::Withheld> events_;  ///< While keyspace events are on.
  const Call* current_ = nullptr;
  io::Signal progress_;
  std::size_t running_ = 0;
  std::optional<io::Failure> failure_;
  std::optional<Unfit> unfit_;
};

}  // namespace keyfan::locking
