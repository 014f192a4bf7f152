#include "cache/autopilot/counter.hpp"

#include "resp/framer.hpp"

namespace keyfan::cache::autopilot {

std::optional<Increment> Increment::of(const Call& call) {
  constexpr std::int64_t largest = std::int64_t{1} << 31;
  if (!call.spec->is(Trait::increments)) return std::nullopt;
  const std::int64_t amount =
      call.words.size() == 2 ? 1 : resp::to_integer(call.words.back()).value_or(largest);
  if (amount >= largest || amount <= -largest) return std::nullopt;
  Increment increment{.key = call.words[1], .amount = call.spec->name.starts_with("decr") ? -amount : amount};
  if (call.words.size() == 4) increment.field = call.words[2];
  return increment;
}

std::uint64_t Increment::hash() const {
  const std::hash<std::string_view> of;
  return of(key) * 31 + (field ? of(*field) : 0) + (amount < 0 ? 1 : 0);
}

bool Counter::serves(const ClientRequest& request) const {
  const auto increment = Increment::of(request.call);
  // Each increment must have an event of its own.
  return increment && increment->key == key && increment->field == field_ &&
         (increment->amount < 0) == falls_ && ground_.loop.recent() < ground_.events_known_until &&
         !ground_.event_classes.has_one_of(field_ ? "h" : "$");
}

bool Counter::take(ClientRequest& request) {
  return enqueue(request, Increment::of(request.call).value_or(Increment{}).amount);
}

io::Task<io::Bytes> Counter::add(std::int64_t amount) {
  const std::string text = std::to_string(amount);
  std::vector<std::string_view> words{"INCRBY", key, text};
  if (field_) words = {"HINCRBY", key, *field_, text};
  return execute(resp::request(words), resp::Protocol::resp2);
}

io::Task<> Counter::run_round(std::vector<Waiter> waiters) {
  std::int64_t sum = 0;
  for (const Waiter& waiter : waiters) sum += waiter.amount;
  io::Bytes reply = co_await add(sum);
  if (reply.view().starts_with(':')) {
    std::int64_t number = resp::to_integer(resp::payload(reply.view())).value_or(0) - sum;
    for (const Waiter& waiter : waiters)
      answer(waiter, io::Bytes::copy(resp::integer(number += waiter.amount)));
    co_return {};
  }
  // After a verdict on the sum, each gets its own.
  bool is_final = waiters.size() == 1 || resp::fault_of(reply.view()).is_outage();
  if (!is_final) stalls_ += waiters.size();
  for (const Waiter& waiter : waiters) {
    if (is_final) {
      answer(waiter, reply);
      continue;
    }
    io::Bytes own = co_await add(waiter.amount);
    is_final = resp::fault_of(own.view()).is_outage();
    if (is_final) reply = io::Bytes::copy(resp::error(io::not_run("its node is away")));
    answer(waiter, std::move(own));
  }
  co_return {};
}

}  // namespace keyfan::cache::autopilot
