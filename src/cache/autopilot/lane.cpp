#include "cache/autopilot/lane.hpp"

#include <algorithm>
#include "engine/engine.hpp"
#include "engine/exchange.hpp"
#include "resp/framer.hpp"

namespace keyfan::cache::autopilot {

void Ground::start_soon(Lane& lane) {
  due.push_back(&lane);
  if (due.size() > 1) return;
  loop.post([this] {
    for (Lane* one : std::exchange(due, {})) engine.spawn(one->run_rounds());
  });
}

Lane::Lane(Ground& ground, const Call& call, std::uint64_t serial)
    : key(call.key()),
      command(call.spec->name),
      slot(resolve(call, *ground.engine.rules(), {.has_stored_names = true}).footprint.slot),
      ground_(ground),
      way_(Footprint::absorbed(serial)) {}

bool Lane::is_in_the_way() const {
  constexpr std::uint64_t tolerated = 16;
  constexpr std::uint64_t one_in = 32;
  constexpr std::uint64_t bytes_worth_one = 64 << 10;
  return stalls_ > tolerated + account_.requests / one_in + account_.bytes_saved() / bytes_worth_one;
}

Account Lane::settle() {
  stalls_ = 0;
  return std::exchange(account_, {});
}

bool Lane::enqueue(ClientRequest& request, std::int64_t amount) {
  Parked* parked = request.park(way_);
  if (parked == nullptr) {
    ++stalls_;
    return false;
  }
  waiting_.push_back({parked, amount, ground_.loop.recent()});
  if (!std::exchange(is_busy_, true)) ground_.start_soon(*this);
  return true;
}

io::Task<> Lane::run_rounds() {
  while (!waiting_.empty()) {
    ++waiting_.front().request->fan_out;
    std::vector<Waiter> waiters = std::exchange(waiting_, {});
    co_await run_round(std::move(waiters));
    if (std::exchange(has_met_outage_, false)) give_up_on_late();
  }
  is_busy_ = false;
  co_return {};
}

/// Sent at once, they would have shared the fate of the round before, and not begun their wait only now.
void Lane::give_up_on_late() {
  const io::Instant limit = ground_.loop.recent() - ground_.engine.sender().timeout() / 2;
  const auto end =
      std::ranges::find_if(waiting_, [limit](const Waiter& waiter) { return waiter.arrived > limit; });
  const std::vector<Waiter> late{waiting_.begin(), end};
  waiting_.erase(waiting_.begin(), end);
  const io::Bytes error = io::Bytes::copy(resp::error(io::not_run("its node is away")));
  for (const Waiter& waiter : late) answer(waiter, error);
}

void Lane::answer(const Waiter& waiter, io::Bytes reply) {
  ++account_.requests;
  account_.bytes += reply.size();
  if (waiter.request->has_held_up) ++stalls_;
  waiter.request->finish(std::move(reply));
}

io::Task<io::Bytes> Lane::execute(io::Bytes request, resp::Protocol protocol) {
  Engine& engine = ground_.engine;
  Parsed parsed;
  if (!parsed.read(*engine.commands(), request.view(), protocol))
    co_return io::Bytes::copy(resp::error(engine.commands()->unknown(parsed.request.words)));
  ++account_.commands;
  io::Bytes reply;
  if (resolve(parsed.call, *engine.rules(), {.has_stored_names = true}).action == Action::send) {
    const Shortcut as_it_is{.wire = request, .slot = cluster::slot_of(key), .line = line_for(protocol)};
    Exchange exchange{engine.sender(), as_it_is};
    reply = co_await exchange.reply();
  } else {
    const resp::Frame frame = co_await engine.execute(parsed.call);
    reply = io::Bytes::copy(frame);
  }
  account_.fetched_bytes += reply.size();
  has_met_outage_ = resp::fault_of(reply.view()).is_outage();
  co_return std::move(reply);
}

bool Parsed::read(const Commands& commands, std::string_view text, resp::Protocol protocol) {
  if (resp::RequestParser{}.parse(text, request) != resp::RequestParser::Status::command) return false;
  const CommandSpec* spec = commands.find(request.words);
  if (spec == nullptr || !spec->accepts(request.words.size())) return false;
  spec->find_keys(request.words, keys);
  call = {spec, request.words, keys, protocol};
  return keys.size() == 1;
}

}  // namespace keyfan::cache::autopilot
