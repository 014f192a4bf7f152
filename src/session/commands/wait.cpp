#include "cluster/node.hpp"
#include "parts/replicas.hpp"
#include "session/commands/common.hpp"
#include "session/session.hpp"
#include "session/worker.hpp"

namespace keyfan::server {
namespace {

using parts::Millis;

/// A slice blocks a connection that the thread's clients share, so it starts short. Each awaits a new marker,
/// so it grows to let a distant replica answer within one.
constexpr Millis first_slice{50};
constexpr Millis rest_between_slices{20};
/// Later deadlines would overflow the clock.
constexpr Millis longest_wait = std::chrono::hours{24 * 365 * 100};

/// The primaries that the client's writes ran on; all, if that is not known or there were none.
io::Task<std::vector<config::Address>> nodes_to_ask(Session& session) {
  std::vector<config::Address> primaries = co_await cluster::known_primaries(session.worker().router());
  Client& client = session.client;
  std::vector<config::Address> written;
  written.reserve(client.wrote_on.size());
  for (const cluster::Node* node : client.wrote_on) written.push_back(node->address());
  for (const config::Address& node : written) {
    if (std::ranges::find(primaries, node) != primaries.end()) continue;
    client.wrote_on.clear();
    client.wrote_anywhere = true;
    co_await io::fail("ERR keyfan cannot tell whether the earlier writes were replicated: node " +
                      node.text() + " took some, and is no longer a primary");
  }
  co_return std::move(client.wrote_anywhere || written.empty() ? primaries : written);
}

/// How many replicas of `node` have all that it held when this began.
io::Task<std::int64_t> replicas_with_writes(Session& session, config::Address node, std::int64_t wanted,
                                            io::Instant deadline) {
  cluster::Sender& sender = session.worker().router();
  const auto longest_slice = std::chrono::ceil<Millis>(sender.timeout() / 4);
  const auto left = [&] { return std::chrono::ceil<Millis>(deadline - sender.clock().now()); };
  std::int64_t best = 0;
  std::optional<std::int64_t> asked;  // None: every replica that is online.
  if (wanted > 0) asked = wanted;
  for (Millis slice = first_slice;; slice = std::min(2 * slice, longest_slice)) {
    const Millis limit = std::max(Millis{1}, std::min({slice, longest_slice, left()}));
    const parts::Replication counts = co_await parts::wait_for_replicas(sender, node, asked, limit);
    best = std::max(best, counts.acknowledged);
    if (best >= wanted || left() <= Millis{0}) co_return best;
    asked = wanted;
    if (counts.online < wanted) {
      asked.reset();
      co_await io::sleep(sender.clock(), std::min(rest_between_slices, left()));
    }
    if (session.is_leaving() || session.client.wait != Client::Wait::waiting) co_return best;
  }
}

}  // namespace

Reply wait(Session& session, Call call) {
  const auto wanted = resp::to_integer(call.words[1]);
  if (!wanted) co_return resp::error(resp::not_an_integer);
  const auto timeout = resp::to_integer(call.words[2]);
  if (!timeout) co_return resp::error("ERR timeout is not an integer or out of range");
  if (*timeout < 0) co_return resp::error("ERR timeout is negative");
  const io::Instant deadline = session.worker().loop().now() +
                               (*timeout == 0 ? longest_wait : std::min(Millis{*timeout}, longest_wait));

  const std::vector<config::Address> nodes = co_await nodes_to_ask(session);
  const auto on_node = [&](config::Address node) -> io::Task<std::int64_t> {
    auto count = co_await io::attempt(replicas_with_writes(session, std::move(node), *wanted, deadline));
    if (count) co_return *count;
    session.client.wait = Client::Wait::unblocked;  // The other nodes need not be waited for.
    co_await io::fail(count.failure);
    co_return 0;
  };
  std::vector<io::Task<std::int64_t>> waits;
  waits.reserve(nodes.size());
  for (const config::Address& node : nodes) waits.push_back(on_node(node));
  session.client.wait = Client::Wait::waiting;
  auto counts = co_await io::attempt(io::all(std::move(waits), nodes.size()));
  if (std::exchange(session.client.wait, Client::Wait::none) == Client::Wait::unblocked_with_error)
    co_return resp::error("UNBLOCKED client unblocked via CLIENT UNBLOCK");
  co_return counts ? resp::integer(std::ranges::min(*counts)) : resp::error(counts.failure.message);
}

}  // namespace keyfan::server
