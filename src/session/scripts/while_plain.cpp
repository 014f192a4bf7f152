#include "session/scripts/while_plain.hpp"

#include "cluster/private_line.hpp"
#include "io/log.hpp"
#include "resp/framer.hpp"
#include "session/worker.hpp"

namespace keyfan::server::scripts {
namespace {

using cluster::Command;

const cluster::Script plain_keys_script{
    "allow-oom",
#include "session/scripts/plain_keys.lua.inc"
};

class Guard {
 public:
  Guard(Worker& worker, Call call)
      : worker_(worker), call_(call), slot_(cluster::slot_of(call.key())), rules_(worker.engine().rules()) {
    keys_.reserve(call.keys.size());
    for (const cluster::KeyPosition& key : call.keys) {
      keys_.push_back(call.words[key.word]);
      const LiveRule* rule = rules_->find(keys_.back());
      if (rule != nullptr && form_of(*rule).splits) places_.push_back(keys_.size());
    }
  }

  Reply run(std::vector<Command> commands) {
    parts::Patience patience{worker_.router()};
    for (cluster::Pursuit pursuit{worker_.private_lines(), slot_, call_.protocol};;) {
      std::shared_ptr<cluster::PrivateLine> line = co_await pursuit.line();
      resp::Frame reply = co_await line->exchange(rehearsal());
      if (reply == ":0\r\n") reply = co_await line->exchange(transaction(commands));
      const bool redirected = co_await pursuit.goes_on(*line, reply);
      worker_.private_lines().give(std::move(line));
      if (redirected) continue;
      if (reply.starts_with(':')) {
        co_await refuse_if_split(keys_.at(resp::Value::parse(reply).integer - 1));
      } else if (!resp::is_null(reply)) {
        sample();
        co_return std::move(reply);
      }
      co_await patience.wait();
    }
  }

 private:
  [[nodiscard]] Command look(bool breaks_watch) const {
    return Command::eval(plain_keys_script, slot_, keys_.size(), keys_, breaks_watch ? 1 : 0, places_);
  }

  /// Shows that the node allows WATCH and the look: the transaction behind them would run without.
  [[nodiscard]] Command rehearsal() const {
    return std::move(look(false).after(Command{slot_, "WATCH", keys_}).after(Command{slot_, "UNWATCH"}));
  }

  [[nodiscard]] Command transaction(const std::vector<Command>& commands) const {
    Command exec{slot_, "EXEC"};
    exec.after(Command{slot_, "WATCH", keys_}).after(look(true)).after(Command{slot_, "MULTI"});
    // A node that turns back the look turns back this too, and so the transaction, even if it has changed its
    // mind by the time that it has read a long script.
    exec.after(Command{slot_, "EXISTS", keys_});
    for (const Command& command : commands) exec.after(command);
    return exec;
  }

  /// A descriptor may also be that of a key that has expired, or is being deleted or overwritten.
  io::Task<> refuse_if_split(std::string_view key) {
    const parts::Seen seen = co_await worker_.engine().store().open(std::string{key});
    if (!seen->descriptor) co_return {};
    const LiveRule& rule = *rules_->find(key);
    if (worker_.shared().scripts.is_first_refusal(rule.number)) {
      io::log_warning("refused a script on key " + io::quoted(key) + ": rule " + io::quoted(rule.name) +
                      " has split it; narrow the rule, or use commands on such keys");
    }
    co_await io::fail("ERR keyfan refuses " + resp::upper_case(call_.spec->name) + " on " + io::quoted(key) +
                      ": rule " + io::quoted(rule.name) + " (" + std::string{config::name_of(rule.strategy)} +
                      ") has split it, and runs scripts only while their keys are plain");
    co_return {};
  }

  void sample() {
    if (call_.spec->name.ends_with("_ro")) return;
    for (const std::size_t place : places_) {
      const std::string_view key = keys_[place - 1];
      if (worker_.engine().should_sample(call_, *rules_->find(key))) worker_.engine().sample(key);
    }
  }

  Worker& worker_;
  Call call_;
  cluster::Slot slot_;
  std::shared_ptr<const RuleSet> rules_;
  std::vector<std::string_view> keys_;
  /// Of the keys that may be split, from 1.
  std::vector<std::size_t> places_;
};

}  // namespace

Reply run_while_plain(Worker& worker, Call call, std::vector<Command> commands) {
  Guard guard{worker, call};
  co_return co_await guard.run(std::move(commands));
}

}  // namespace keyfan::server::scripts
