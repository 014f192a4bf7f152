#include "multikey/at_once.hpp"

#include <list>
#include <map>
#include <set>

#include "config/bigness.hpp"
#include "engine/events/announce.hpp"
#include "forms/fields/field_form.hpp"
#include "forms/locking/transaction.hpp"
#include "forms/splitting/split_form.hpp"
#include "forms/stores/hold.hpp"
#include "parts/lifecycle.hpp"
#include "parts/mover.hpp"
#include "resp/framer.hpp"

namespace keyfan {
namespace {

using cluster::Command;
using parts::Seen;

const cluster::Script script{
    "",
#include "multikey/at_once.lua.inc"
};

class AtOnce {
 public:
  AtOnce(Engine& engine, Call call) : engine_(engine), store_(engine.store()), call_(call) {}

  Reply to_end() {
    for (parts::Patience patience{engine_.sender()};;) {
      const parts::ReplicaBarrier barrier{engine_.sender()};
      auto reply = co_await io::attempt(try_once());
      const bool has_run = reply && !resp::is_error(*reply);
      std::vector<io::Task<>> ends;
      for (stores::Hold& hold : holds_)
        ends.push_back(has_run ? parts::free_replaced(store_, hold.seen(), barrier) : hold.release());
      co_await io::attempt(io::all(std::move(ends)));
      holds_.clear();
      if (has_run) follow();
      if (reply) co_return std::move(*reply);
      if (!reply.failure.is_outdated()) co_await io::fail(reply.failure);
      // One that only polled could wait for ever among transactions.
      if (split_.empty() && patience.has_paused() && locking::is_lockable(*engine_.rules(), call_))
        co_return co_await locking::run_alone(engine_, call_);
      co_await patience.wait();
    }
  }

 private:
  Reply try_once() {
    split_.clear();
    values_.clear();
    for (const std::string& key : suspects_) {
      Seen seen = co_await store_.open(key);
      if (seen->descriptor) split_[key] = std::move(seen);
    }
    for (auto& [key, seen] : split_) {
      io::Task<> step = call_.spec->read_only ? read(seen) : hold(seen);
      co_await std::move(step);
    }
    const resp::Frame reply = co_await send();
    if (resp::is_error(reply)) co_return reply;
    const std::vector<std::string_view> parts = resp::elements(reply);
    if (parts[0] == resp::integer(1)) co_return with_split_values(parts[1]);
    for (const std::string_view key : resp::elements(parts[1])) suspects_.emplace(resp::payload(key));
    co_await io::start_over();
    co_return {};
  }

  io::Task<> read(Seen seen) {
    co_await end_if_lapsed(engine_, call_, seen);
    if (call_.spec->scatter->merge != Scatter::Merge::values || seen->type != "string") co_return {};
    std::vector<std::string> get{"GET", seen->key};
    resp::Frame value = co_await engine_.step(std::move(get), call_.protocol);
    if (resp::is_wrong_type(value)) co_await io::start_over();
    if (resp::is_error(value)) co_await io::fail(std::string{resp::payload(value)});
    values_[seen->key] = std::move(value);
    co_return {};
  }

  io::Task<> hold(Seen seen) {
    co_await end_if_lapsed(engine_, call_, seen);
    if (seen->descriptor->state != parts::State::stable) {
      // A split can last long, and its result would be dropped.
      if (seen->descriptor->target) co_await parts::abort_move(store_, seen);
      co_await io::start_over();
    }
    stores::Hold& held = holds_.emplace_back(store_, seen);
    const auto done = co_await io::attempt(shut(held));
    if (!done && done.failure.may_have_run()) co_await io::fail(io::not_run("a node did not answer"));
    if (!done) co_await io::fail(done.failure);
    co_return {};
  }

  io::Task<> shut(stores::Hold& held) {
    co_await held.hold(held.seen());
    co_return co_await parts::end_leases(store_, held.seen());
  }

  [[nodiscard]] Command command() const {
    Command own = Command::eval(script, cluster::slot_of(call_.key()), call_.keys.size());
    for (const cluster::KeyPosition& key : call_.keys) own.add(call_.words[key.word]);
    own.add(
        call_.words[0],
        holds_.empty() ? "" : std::to_string(parts::millis_of(holds_.front().seen()->descriptor->deadline)),
        split_.size());
    for (const stores::Hold& held : holds_) own.add(held.seen()->key, held.seen()->stored);
    for (const auto& [key, seen] : split_) {
      if (call_.spec->read_only) own.add(key, parts::text_of(seen->descriptor->layout.id));
    }
    for (const cluster::KeyPosition& key : call_.keys)
      own.add(call_.words.subspan(key.word + 1, call_.spec->scatter->words - 1));
    return std::move(own.speaking(call_.protocol));
  }

  Reply send() {
    if (!has_key_that(&FormTraits::packs, call_, *engine_.rules()))
      co_return co_await cluster::frame(engine_.sender(), command());
    const std::span<const Call> one{&call_, 1};
    co_await bucket_form().await_permits(engine_, one);
    const std::pair<Command, Command> opening = bucket_form().opening(engine_, one);
    Command exec{opening.first.slot(), "EXEC"};
    exec.after(Command{exec.slot(), "MULTI"}).after(opening.first).after(command()).after(opening.second);
    const resp::Frame reply =
        co_await cluster::frame(engine_.sender(), std::move(exec.speaking(call_.protocol)));
    co_return resp::is_error(reply) ? reply : resp::Frame{resp::elements(reply)[1]};
  }

  [[nodiscard]] resp::Frame with_split_values(std::string_view reply) const {
    if (values_.empty()) return resp::Frame{reply};
    const std::vector<std::string_view> plain = resp::elements(reply);
    resp::Writer all;
    all.array(plain.size());
    for (std::size_t i = 0; i < plain.size(); ++i) {
      const auto value = values_.find(call_.key(i));
      all.raw(value == values_.end() ? plain[i] : value->second);
    }
    return all.take();
  }

  /// A big value is stored whole, and split in the background.
  void follow() {
    events::note(engine_, call_, events::Teller::redis);
    if (call_.spec->scatter->merge != Scatter::Merge::ok) return;
    for (const cluster::KeyPosition& key : call_.keys) {
      const LiveRule* rule = engine_.rules()->find(call_.words[key.word]);
      if (traits_of(rule).splits && config::Bigness{*rule}.of_string(call_.words[key.word + 1].size()) > 1)
        engine_.sample(call_.words[key.word]);
    }
  }

  Engine& engine_;
  parts::Store& store_;
  Call call_;
  /// In one order for all, so that no two wait for each other's holds.
  std::set<std::string> suspects_;
  std::map<std::string, Seen, std::less<>> split_;
  std::map<std::string, resp::Frame, std::less<>> values_;
  std::list<stores::Hold> holds_;
};

}  // namespace

Reply at_once(Engine& engine, Call call) {
  AtOnce steps{engine, call};
  co_return co_await steps.to_end();
}

}  // namespace keyfan
