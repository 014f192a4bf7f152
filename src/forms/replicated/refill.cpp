#include "forms/replicated/refill.hpp"

#include <algorithm>

#include "cluster/command.hpp"
#include "io/log.hpp"
#include "parts/replicas.hpp"

namespace keyfan::replicated {
namespace {

using cluster::Command;
using cluster::Slot;
using parts::Millis;

const cluster::Script read_primary_script{
    "no-writes",
#include "forms/replicated/read_primary.lua.inc"
};
const cluster::Script extend_horizon_script{
    "",
#include "forms/replicated/extend_horizon.lua.inc"
};
const cluster::Script install_script{
    "",
#include "forms/replicated/install.lua.inc"
};

/// How long a refill may take, and so how long one that died keeps others away.
constexpr Millis token_time{2000};
constexpr std::uint64_t largest_copy = std::uint64_t{4} << 20;
constexpr std::uint64_t largest_total = std::uint64_t{64} << 20;

struct Original {
  bool copyable = false;
  Millis life{};  ///< The longest that a copy may live, counted from before this was read.
  std::string dump;
};

enum class Read : std::uint8_t { size, value };

/// The steps of one refill, in order.
class Refill {
 public:
  Refill(cluster::Sender& sender, const Copies& copies, std::uint64_t token)
      : sender_(sender), copies_(copies), token_(token) {}

  io::Task<Refilled> run() {
    const Original measured = co_await read_primary(Read::size);
    if (!measured.copyable) co_return std::move(result_);
    const bool is_blind = co_await parts::is_any_blind(sender_, copies_.slots());
    if (is_blind) {
      result_.obstacle = "nothing shows that replicas keep up, so a failover could bring back an old copy";
      co_return std::move(result_);
    }
    const auto wanted = co_await survey(measured.life);
    const auto taken = co_await take_tokens(wanted);
    if (taken.empty()) co_return std::move(result_);
    // After the tokens, so that it outlasts the copies; before the read, so that any later write finds it.
    co_await extend_horizon();
    const Original original = co_await read_primary(Read::value);
    if (!original.copyable) {
      result_.ready.clear();
      co_return std::move(result_);
    }
    std::vector<io::Task<>> installs;
    installs.reserve(taken.size());
    for (const Slot slot : taken) installs.push_back(install(slot, original));
    co_await io::all(std::move(installs), cluster::bulk_window);
    co_return std::move(result_);
  }

  /// What it has found so far, given the error that stopped it.
  Refilled stopped_by(std::string_view error) {
    note(error);
    return std::move(result_);
  }

 private:
  void note(std::string_view error) {
    if (io::Fault::of(error).is_outage()) return;
    result_.obstacle = "a node answered " + io::quoted(error);
  }

  io::Task<Original> read_primary(Read what) {
    const std::uint64_t limit = std::min(largest_copy, largest_total / copies_.count);
    auto command = Command::eval(read_primary_script, cluster::slot_of(copies_.key), 1, copies_.key, limit);
    if (what == Read::value) command.add("dump").via(cluster::Line::bulk);
    command.impatient();
    resp::Value reply = co_await cluster::call(sender_, std::move(command));
    Original original;
    if (reply.is_null()) co_return std::move(original);
    const Millis ttl{reply[0].integer};
    original.life = ttl.count() < 0 ? copies_.max_stale : std::min(ttl, copies_.max_stale);
    original.copyable = reply[1].integer == 1;
    if (!original.copyable) result_.obstacle = "it takes more than " + std::to_string(limit) + " bytes";
    if (reply.items.size() > 2) original.dump = std::move(reply.items[2].text);
    co_return std::move(original);
  }

  /// Notes which copies exist, and gives those that want installing.
  io::Task<std::vector<Slot>> survey(Millis life) {
    const std::vector<Slot> slots = copies_.slots();
    std::vector<Command> commands;
    commands.reserve(slots.size());
    for (const Slot slot : slots) commands.emplace_back(slot, "PTTL", copies_.copy(slot)).impatient();
    const auto replies = co_await cluster::try_all(sender_, std::move(commands));
    std::vector<Slot> wanted;
    for (std::size_t i = 0; i < slots.size(); ++i) {
      if (noted_error(replies[i])) continue;
      if (replies[i].integer > 0) result_.ready.push_back(slots[i]);
      if (replies[i].integer < life.count() / 2) wanted.push_back(slots[i]);
    }
    co_return std::move(wanted);
  }

  io::Task<std::vector<Slot>> take_tokens(const std::vector<Slot>& slots) {
    std::vector<Command> commands;
    commands.reserve(slots.size());
    for (const Slot slot : slots) {
      commands.emplace_back(slot, "SET", copies_.token(slot), token_, "NX", "PX", token_time.count())
          .impatient();
    }
    const auto replies = co_await cluster::try_all(sender_, std::move(commands));
    std::vector<Slot> taken;
    for (std::size_t i = 0; i < slots.size(); ++i) {
      if (!noted_error(replies[i]) && !replies[i].is_null()) taken.push_back(slots[i]);
    }
    co_return std::move(taken);
  }

  io::Task<resp::Value> extend_horizon() {
    auto command = Command::eval(extend_horizon_script, cluster::slot_of(copies_.key), 1, copies_.horizon(),
                                 copies_.max_stale.count());
    command.impatient();
    return cluster::call(sender_, std::move(command));
  }

  io::Task<> install(Slot slot, const Original& original) {
    auto command = Command::eval(install_script, slot, 2, copies_.token(slot), copies_.copy(slot), token_,
                                 (original.life - token_time).count(), original.dump);
    command.via(cluster::Line::bulk).impatient();
    const resp::Value reply = co_await cluster::try_call(sender_, std::move(command));
    std::erase(result_.ready, slot);
    if (!noted_error(reply) && reply.integer == 1) result_.ready.push_back(slot);
    co_return io::Done{};
  }

  bool noted_error(const resp::Value& reply) {
    if (!reply.is_error()) return false;
    note(reply.text);
    return true;
  }

  cluster::Sender& sender_;
  const Copies& copies_;
  std::uint64_t token_;
  Refilled result_;
};

}  // namespace

io::Task<Refilled> refill(cluster::Sender& sender, Copies copies, std::uint64_t token) {
  Refill steps{sender, copies, token};
  auto result = co_await io::attempt(steps.run());
  co_return result ? std::move(*result) : steps.stopped_by(result.failure.message);
}

}  // namespace keyfan::replicated
