// An attempt from its first look to its commit.

#include "forms/locking/steps.hpp"
#include "forms/splitting/keyspace.hpp"
#include "forms/splitting/split_form.hpp"
#include "parts/failures.hpp"
#include "parts/move_number.hpp"
#include "parts/through.hpp"
#include "resp/framer.hpp"

namespace keyfan::locking {
namespace {

using cluster::Command;
using parts::Seen;

/// A lease on a key whose parts may be locked, if it is split in that way.
io::Task<Seen> lease_for_locks(parts::Store& store, std::string key) {
  Seen seen = co_await store.lease(key);
  for (parts::Patience patience{store.sender()}; seen->descriptor && seen->descriptor->move == 0;) {
    const SplitForm::Locking locking = split_form(seen->descriptor->layout.kind).locking();
    if (locking != SplitForm::Locking::parts && locking != SplitForm::Locking::both) break;
    parts::Descriptor gated = *seen->descriptor;
    gated.move = parts::next_move(*seen);
    co_await patience.wait();
    co_await store.swap(seen, std::move(gated));
    seen = co_await store.open(key);
  }
  co_return seen;
}

io::Task<> tidy(std::shared_ptr<parts::Locks> locks) { co_return co_await locks->tidy(); }

Reply in_watched_exec(Watch& watch, cluster::Slot slot, resp::Protocol protocol, Command lock) {
  Command exec{slot, "EXEC"};
  exec.speaking(protocol).after(Command{slot, "MULTI"}).after(lock);
  const resp::Frame reply = co_await watch.send(std::move(exec));
  co_return resp::is_error(reply) || resp::is_null(reply) ? reply
                                                          : resp::Frame{resp::open_collection(reply).body};
}

}  // namespace

Attempt::Attempt(Engine& engine, std::span<Member* const> members, unsigned rank)
    : engine_(engine), rules_(engine.rules()), members_(members), rank_(rank) {
  for (const Member* member : members) {
    for (const Call& call : member->calls) {
      for (const cluster::KeyPosition& key : call.keys) keys_[call.words[key.word]];
    }
    for (const auto& [slot, watch] : *member->watches) {
      for (const std::string& key : watch.keys) keys_[key];
    }
  }
}

io::Task<> Attempt::run() {
  const auto prepared = co_await io::attempt(prepare());
  if (!prepared && prepared.failure.may_have_run()) co_await io::fail(io::not_run("a node did not answer"));
  if (!prepared) co_await io::fail(prepared.failure);
  const auto done = co_await io::attempt(work());
  blockers = std::move(locks_->blockers);
  if (!done) co_await locks_->release();
  engine_.spawn(tidy(locks_));
  if (!done) co_await io::fail(done.failure);
  if (events_) co_await events_->publish();
  co_return {};
}

io::Task<> Attempt::prepare() {
  parts::Store& store = engine_.store();
  for (auto& [key, split] : keys_) {
    // The rules may have changed since the way was chosen.
    if (!traits_of(rules_->find(key)).is_lockable())
      co_await io::fail(io::not_run("the rule of a key has changed"));
    store.note_contention(key);
    if (store.leases().find(key) == nullptr) continue;
    const Seen lease = co_await lease_for_locks(store, std::string{key});
    if (!lease->descriptor) continue;
    const SplitForm& form = split_form(lease->descriptor->layout.kind);
    co_await form.settle(engine_, lease);
    split = Split{.lease = lease, .is_described = form.locking() != SplitForm::Locking::parts};
  }
  // The commit itself can change the expiry of a key in the ticket's slot.
  std::optional<cluster::Slot> slot;
  std::set<std::pair<std::string_view, const CommandSpec*>> checked;
  for (const Member* member : members_) {
    for (const Call& call : member->calls) {
      for (const cluster::KeyPosition& key : call.keys) {
        if (std::optional<Split>& named = keys_[call.words[key.word]]) named->last_call = &call;
      }
      const std::optional<Split>& split = keys_[call.key()];
      if (!split && member->needs_split_key) co_await io::fail(parts::needs_whole());
      if (!split || split->is_described) continue;
      if (checked.emplace(call.key(), call.spec).second) co_await end_if_lapsed(engine_, call, split->lease);
      if (!slot && call.spec->access == Access::keyspace && !call.spec->read_only)
        slot = cluster::slot_of(call.key());
    }
  }
  locks_ = std::make_shared<parts::Locks>(store, slot.value_or(cluster::slot_of(keys_.begin()->first)), rank_,
                                          members_[0]->protocol);
  for (const Member* member : members_) locks_->command_count += member->calls.size();
  locks_->is_quiet = events::are_on(engine_);
  if (locks_->is_quiet) events_.emplace(engine_, std::bind_front(&Attempt::probe, this));
  for (auto& [key, split] : keys_) {
    if (!split) continue;
    auto seen = std::make_shared<parts::Sighting>(*split->lease);
    seen->locks = locks_.get();
    split->seen = std::move(seen);
  }
  co_return {};
}

io::Task<> Attempt::take_watched(Member& member) {
  // In the order of the slots, so that of two rivals the second fails before it has broken the first's watch.
  for (auto& [slot, watch] : *member.watches) {
    std::vector<std::string> keys{watch.keys.begin(), watch.keys.end()};
    const std::function<Reply(Command)> send = [&own = watch, at = slot, &member](Command lock) {
      return in_watched_exec(own, at, member.protocol, std::move(lock));
    };
    const bool taken = co_await locks_->take_by(std::move(keys), send);
    if (!taken) co_await io::start_over();
  }
  co_return {};
}

io::Task<> Attempt::run_into(const Call& call, resp::Frame& reply) {
  Reply steps = execute(call);
  if (events_ && !call.spec->read_only) {
    // The reads around it must see its work alone.
    locks_->deferring = nullptr;
    steps = events_->watch(call, std::move(steps));
  }
  auto result = co_await io::attempt(std::move(steps));
  const io::Failure& failure = result.failure;
  if (result) {
    reply = std::move(*result);
  } else if (failure.kind == io::Fault::Kind::other || failure.kind == io::Fault::Kind::refused) {
    reply = resp::error(failure.message);
  } else if (!failure_) {
    // Whatever it has done will be undone.
    failure_ = failure.may_have_run() ? io::Failure{io::not_run("a step of it failed")} : failure;
    if (failure.kind == io::Fault::Kind::needs_whole && !unfit_) unfit_ = {&call, std::string{call.key()}};
  }
  --running_;
  progress_.give_later(engine_.sender().clock());
  co_return {};
}

/// A command starts once the one before it has ended, or has only its last work to wait for. So all that need
/// no answer to go on leave together.
io::Task<> Attempt::work() {
  co_await take_watched(*members_[0]);
  std::vector<std::vector<resp::Frame>> replies;
  replies.reserve(members_.size());
  io::Scope steps;
  for (Member* member : members_) {
    replies.emplace_back(member->calls.size());
    for (std::size_t i = 0; i < member->calls.size() && !failure_ && !locks_->failure(); ++i) {
      current_ = &member->calls[i];
      locks_->deferring = &progress_;
      ++running_;
      steps.spawn(run_into(*current_, replies.back()[i]));
      while (running_ > locks_->deferred()) co_await progress_.wait();
    }
  }
  locks_->deferring = nullptr;
  co_await io::attempt(locks_->flush());
  while (running_ > 0) co_await progress_.wait();
  members_[0]->unfit = unfit_;
  if (locks_->failure()) co_await io::fail(*locks_->failure());
  if (failure_) co_await io::fail(*failure_);

  const auto finished = co_await io::attempt(finish());
  members_[0]->unfit = unfit_;
  if (!finished) co_await io::fail(finished.failure);
  for (std::size_t i = 0; i < members_.size(); ++i) {
    resp::Writer reply;
    reply.array(replies[i].size());
    for (const resp::Frame& each : replies[i]) reply.raw(each);
    members_[i]->reply = reply.take();
  }
  co_return {};
}

io::Task<> Attempt::finish() {
  parts::Store& store = engine_.store();
  const bool is_one_command = members_.size() == 1 && members_[0]->calls.size() == 1;
  std::vector<Seen> emptied;
  std::optional<parts::Locks::NewExpiry> change;
  std::vector<parts::Locks::NewExpiry> extensions;
  for (auto& [key, split] : keys_) {
    if (!split || split->is_described) continue;
    current_ = split->last_call;
    const bool was_emptied = co_await locks_->was_emptied(*split->seen);
    // The key has ended then, with its TTL, and later commands have made a new one.
    if (was_emptied && !is_one_command) co_await give_up_on(std::string{key});
    if (was_emptied) emptied.push_back(split->lease);
    const Seen& known = split->look ? split->look : split->lease;
    if (known->expires && store.node_now(*known) >= *known->expires) co_await io::start_over();
    if (store.now() - split->lease->asked >= parts::reply_limit) co_await io::start_over();
    if (!split->look || split->expires == split->look->expires) continue;
    parts::Locks::NewExpiry own{split->look, parts::Expiry::set(split->expires)};
    own.expiry.is_quiet = locks_->is_quiet;
    if (!change && cluster::slot_of(key) == locks_->slot()) {
      change = own;
    } else if (split->expires && split->look->expires && split->expires > split->look->expires) {
      extensions.push_back(own);
    } else {
      co_await give_up_on(std::string{key});
    }
  }
  for (const auto& [seen, expiry] : extensions) {
    auto extended = co_await io::attempt(store.swap(seen, *seen->descriptor, expiry));
    if (!extended || !*extended) co_await io::start_over();
  }
  co_await locks_->commit(change);

  if (change) co_await io::attempt(keyspace::follow_expiry(engine_, change->seen));
  for (const Seen& seen : emptied)
    co_await io::attempt(split_form(seen->descriptor->layout.kind).tidy(engine_, seen));
  for (const auto& [key, split] : keys_) {
    if (!split || split->is_described) continue;
    const auto written = locks_->writes_to(*split->lease);
    co_await parts::wait_for_mover(store, split->lease, written.first, written.second);
  }
  co_return {};
}

io::Task<> Attempt::give_up_on(std::string key) {
  if (!unfit_) unfit_ = {current_, std::move(key)};
  co_await io::fail(parts::needs_whole());
  co_return {};
}

io::Task<> Attempt::look_again(parts::Patience& patience) {
  for (const auto& [key, split] : keys_) {
    const Seen now = co_await engine_.store().open(std::string{key});
    // A part that stays turned back may have a gate that a failover left closed.
    if (split && now->descriptor && patience.is_wearing())
      co_await parts::reopen(engine_.store(), split->lease, patience);
  }
  co_return {};
}

}  // namespace keyfan::locking
