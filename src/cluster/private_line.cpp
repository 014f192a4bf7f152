#include "cluster/private_line.hpp"

#include <algorithm>

#include "cluster/owner.hpp"
#include "cluster/redirect.hpp"
#include "io/loop.hpp"

namespace keyfan::cluster {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t most_idle = 32;
constexpr io::Duration longest_tick = 100ms;
constexpr io::Duration check_gap = 200ms;
constexpr io::Duration retry_gap = 10ms;
constexpr unsigned retries_without_pause = 2;
constexpr std::string_view nothing_taken = "*-1\r\n";

}  // namespace

PrivateLine::PrivateLine(PrivateLines& pool, config::Address address, resp::Protocol protocol)
    : pool_(pool), address_(std::move(address)), protocol_(protocol), timers_(pool.loop_) {
  Connection::Listener& self = *this;
  connection_ = std::make_unique<Connection>(pool.loop_, self, address_, protocol, pool.settings_,
                                             &pool.sender_.topology());
  Command{Slot{}, "CLIENT", "ID"}.prepare(herald_, true);
}

PrivateLine::~PrivateLine() { pool_.busy_.erase(this); }

io::Task<resp::Frame> PrivateLine::exchange(Command command) {
  return block(std::move(command), {}, nullptr);
}

io::Task<resp::Frame> PrivateLine::block(Command command, io::Duration longest,
                                         std::function<void()> waiting) {
  sent_ = waiting_ = false;
  if (!connection_)
    co_return resp::error(io::not_run("the connection to node " + address_.text() + " was lost"));
  command.prepare(command_, true);
  blocks_for_ = longest;
  on_waiting_ = std::move(waiting);
  io::FanOutCounter::current().charge(1 + command_.preamble + (on_waiting_ ? 1 : 0));
  pool_.busy_.insert(this);
  pool_.keep_ticking();
  if (connection_->is_ready()) on_ready(*connection_);
  const Answer answer{{}, this};
  co_await answer;
  command_.wire = {};
  co_return std::move(reply_);
}

void PrivateLine::on_ready(Connection& connection) {
  if (!pool_.busy_.contains(this)) return;
  sent_ = true;
  if (on_waiting_) connection.send(herald_);
  asking ? connection.send_asking(command_) : connection.send(command_);
}

void PrivateLine::on_reply(Connection& /*connection*/, Request* request, io::Bytes reply) {
  if (request == &herald_) {
    id_ = resp::to_integer(resp::payload(reply.view()));
    waiting_ = true;
    on_waiting_();
    if (interrupted_) ask_to_unblock();
    return;
  }
  reply_ = reply.view();
  pool_.busy_.erase(this);
  std::exchange(awaiting_, {})();
}

void PrivateLine::on_unasked(Connection& /*connection*/, io::Bytes /*frame*/) { lose("it spoke unasked"); }

void PrivateLine::on_lost(Connection& /*connection*/, const std::string& cause) { lose(cause); }

void PrivateLine::interrupt(bool at_once) {
  if (!pool_.busy_.contains(this)) return;
  interrupted_ = true;
  if (!sent_ || (waiting_ && at_once)) return close(resp::Frame{nothing_taken});
  if (waiting_) ask_to_unblock();
}

void PrivateLine::recall() {
  recalled_ = pool_.busy_.contains(this);
  interrupt(false);
}

void PrivateLine::ask_to_unblock() {
  const io::FanOutCounter::Use nobodys{io::FanOutCounter{}};
  if (!std::exchange(unblocking_, true)) pool_.errands_.spawn(unblock(shared_from_this()));
}

io::Task<> PrivateLine::unblock(std::shared_ptr<PrivateLine> line) {
  Command command = Command::on_node(line->address_, "CLIENT", "UNBLOCK", line->id_.value_or(0));
  const resp::Value reply = co_await try_call(line->pool_.sender_, std::move(command));
  line->unblocking_ = false;
  const bool unanswered = reply.fault().is_outage();
  // Where the cluster forbids either command, hanging up is the only way left.
  if (unanswered || (!reply.is_error() && line->id_)) co_return {};
  line->pool_.has_hung_up_ = true;
  if (line->recalled_) {
    line->lose("it forbids CLIENT UNBLOCK, and the key has come under a rule");
  } else {
    line->close(resp::Frame{nothing_taken});
  }
  co_return {};
}

void PrivateLine::tick(io::Duration elapsed) {
  const io::Duration silence = connection_->age(elapsed);
  const io::Duration allowed = waiting_ ? blocks_for_ : io::Duration{};
  if (silence - allowed > pool_.sender_.timeout()) return lose("it did not answer in time");
  if (silence > io::Duration{}) pool_.check(address_);
  if (waiting_ && interrupted_) ask_to_unblock();
}

void PrivateLine::lose(const std::string& cause) {
  const std::string named = "node " + address_.text() + ": " + cause;
  close(resp::error(sent_ ? io::unknown_outcome(named) : io::not_run(named)));
}

void PrivateLine::close(resp::Frame reply) {
  if (connection_ && connection_->owes_reply()) connection_->discard_on_close();
  connection_.reset();
  if (pool_.busy_.erase(this) == 0) return;
  reply_ = std::move(reply);
  timers_.after({}, [this] { std::exchange(awaiting_, {})(); });
}

PrivateLines::PrivateLines(io::Loop& loop, Sender& sender, const config::ClusterSettings& settings)
    : loop_(loop), sender_(sender), settings_(settings), timers_(loop) {}

std::shared_ptr<PrivateLine> PrivateLines::take(const config::Address& node, resp::Protocol protocol) {
  std::erase_if(idle_, [](const auto& line) { return !line->connection_; });
  const auto found = std::ranges::find_if(
      idle_, [&](const auto& line) { return line->protocol_ == protocol && line->address_ == node; });
  if (found == idle_.end()) return std::make_shared<PrivateLine>(*this, node, protocol);
  std::shared_ptr<PrivateLine> line = std::move(*found);
  idle_.erase(found);
  return line;
}

void PrivateLines::give(std::shared_ptr<PrivateLine> line) {
  // A CLIENT UNBLOCK that is still on its way must not meet the next client's command.
  if (!line->connection_ || line->interrupted_) return;
  if (idle_.size() == most_idle) idle_.erase(idle_.begin());
  idle_.push_back(std::move(line));
}

void PrivateLines::check(const config::Address& node) {
  if (std::ranges::find(checked_, node) != checked_.end()) return;
  checked_.push_back(node);
  const io::FanOutCounter::Use nobodys{io::FanOutCounter{}};
  errands_.spawn(ping(node));
}

io::Task<> PrivateLines::ping(config::Address node) {
  Command command = Command::on_node(node, "PING");
  const resp::Value reply = co_await try_call(sender_, std::move(command));
  if (reply.fault().is_outage()) {
    for (PrivateLine* line : std::vector(busy_.begin(), busy_.end())) {
      if (line->address_ == node) line->lose("it does not answer");
    }
  }
  timers_.after(check_gap, [this, node] { std::erase(checked_, node); });
  co_return {};
}

void PrivateLines::keep_ticking() {
  if (busy_.empty() || std::exchange(ticking_, true)) return;
  // Counting ticks leaves out the time for which this process did not run.
  const io::Duration gap = std::min(longest_tick, sender_.timeout() / 16);
  timers_.after(gap, [this, gap] {
    ticking_ = false;
    for (PrivateLine* line : std::vector(busy_.begin(), busy_.end())) line->tick(gap);
    keep_ticking();
  });
}

io::Task<std::shared_ptr<PrivateLine>> Pursuit::line() {
  while (!target_) {
    if (const Address* owner = owner_address(lines_.sender().topology(), slot_)) {
      target_ = *owner;
    } else {
      co_await pause("CLUSTERDOWN keyfan knows no owner of slot " + std::to_string(number_of(slot_)));
    }
  }
  std::shared_ptr<PrivateLine> next = lines_.take(*target_, protocol_);
  next->asking = asking_;
  co_return std::move(next);
}

io::Task<bool> Pursuit::goes_on(const PrivateLine& line, std::string_view reply) {
  if (!resp::is_error(reply)) co_return false;
  std::string error = io::not_run("slot " + std::to_string(number_of(slot_)) + " did not settle in time");
  const auto redirect = redirect_in(reply, slot_, line.address());
  if (!line.has_sent()) {
    lines_.check(line.address());
    error = resp::payload(reply);
  } else if (is_split_by_migration(reply)) {
    error = io::migrating(number_of(slot_));
  } else if (!redirect && !reply.starts_with("-UNBLOCKED force unblock")) {
    co_return false;
  }
  target_.reset();
  if (redirect) {
    Traffic::with(line.address()).note_redirect(redirect->moved);
    target_ = redirect->target;
  }
  asking_ = redirect && !redirect->moved;
  co_await pause(std::move(error));
  co_return true;
}

io::Task<> Pursuit::pause(std::string error) {
  io::Clock& clock = lines_.sender().clock();
  if (pauses_++ == 0) troubled_since_ = clock.now();
  if (pauses_ <= retries_without_pause) co_return {};
  if (clock.now() - troubled_since_ > lines_.sender().timeout()) co_await io::fail(std::move(error));
  co_await io::sleep(clock, retry_gap);
  co_return {};
}

}  // namespace keyfan::cluster
