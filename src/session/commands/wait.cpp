#include "cluster/node.hpp"
#include "cluster/private_line.hpp"
#include "cluster/redirect.hpp"
#include "parts/marker.hpp"
#include "resp/framer.hpp"
#include "session/commands/common.hpp"
#include "session/session.hpp"
#include "session/worker.hpp"

namespace keyfan::server {
namespace {

using cluster::Command;
using parts::Millis;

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

/// A wait goes in slices, after each of which the client may have been unblocked.
constexpr Millis slice{100};

/// What WAIT or WAITAOF asks for, or has found. WAIT has only the second.
struct Counts {
  std::int64_t local = 0;
  std::int64_t replicas = 0;
};

struct Terms {
  bool is_for_aof = false;
  Counts wanted;
  io::Instant deadline;
};

Command command_for(const Terms& terms, std::int64_t replicas, Millis limit) {
  Command command{cluster::Slot{}, terms.is_for_aof ? "WAITAOF" : "WAIT"};
  if (terms.is_for_aof) command.add(terms.wanted.local);
  return std::move(command.add(replicas, limit.count()));
}

/// Waits on a line of the client's own, for a marker that is written on it.
io::Task<Counts> wait_at(Session& session, config::Address node, Terms terms) {
  cluster::Sender& sender = session.worker().router();
  const parts::marker::Links links = co_await parts::marker::read_links(sender, node, true);
  const std::int64_t online = std::ssize(links.online);
  if (!terms.is_for_aof && online == 0 && terms.wanted.replicas <= 0) co_return Counts{};

  const std::shared_ptr<cluster::PrivateLine> line =
      session.worker().private_lines().take(node, resp::Protocol::resp2);
  line->asking = false;
  resp::Frame reply = resp::error("ERR it owns no slot any more");
  for (const std::string& name : parts::marker::names_on(sender.topology(), node)) {
    reply = co_await line->exchange(parts::marker::write(name));
    if (!cluster::redirect_in(reply, cluster::slot_of(name), node)) break;
  }
  if (resp::is_error(reply))
    co_await io::fail("ERR node " + node.text() +
                      " cannot wait for its replicas: " + std::string{resp::payload(reply)});

  // WAIT for no replica would count none, as the marker is only on its way.
  const std::int64_t asked = terms.wanted.replicas > 0 || terms.is_for_aof ? terms.wanted.replicas : online;
  for (;;) {
    const auto left = std::chrono::ceil<Millis>(terms.deadline - sender.clock().now());
    const Millis limit =
        std::max(Millis{1}, std::min({slice, std::chrono::ceil<Millis>(sender.timeout() / 4), left}));
    reply = co_await line->exchange(command_for(terms, asked, limit));
    const resp::Value found = resp::Value::parse(reply);
    if (found.is_error()) co_await io::fail(found.text);
    const Counts counts =
        terms.is_for_aof ? Counts{found[0].integer, found[1].integer} : Counts{0, found.integer};
    const bool is_met = counts.local >= terms.wanted.local && counts.replicas >= terms.wanted.replicas;
    if (is_met || left <= limit || session.is_leaving() || session.client.wait != Client::Wait::waiting) {
      session.worker().private_lines().give(line);
      co_return counts;
    }
  }
}

io::Task<Counts> wait_or_end_all(Session& session, config::Address node, Terms terms) {
  auto counts = co_await io::attempt(wait_at(session, std::move(node), terms));
  if (counts) co_return *counts;
  session.client.wait = Client::Wait::unblocked;
  co_await io::fail(counts.failure);
  co_return Counts{};
}

/// The error, if the words are amiss.
std::string_view read_terms(resp::Words words, io::Instant now, Terms& terms) {
  terms.is_for_aof = words.size() == 4;
  const auto local = terms.is_for_aof ? resp::to_integer(words[1]) : 0;
  const auto replicas = resp::to_integer(words[words.size() - 2]);
  const auto timeout = resp::to_integer(words.back());
  if (!local) return resp::not_an_integer;
  if (*local < 0 || *local > 1) return "ERR value is out of range, value must between 0 and 1";
  if (terms.is_for_aof && replicas && *replicas < 0) return "ERR value is out of range, must be positive";
  if (!replicas) return resp::not_an_integer;
  if (!timeout) return "ERR timeout is not an integer or out of range";
  if (*timeout < 0) return "ERR timeout is negative";
  terms.wanted = {*local, *replicas};
  terms.deadline = now + (*timeout == 0 ? longest_wait : std::min(Millis{*timeout}, longest_wait));
  return {};
}

}  // namespace

Reply wait(Session& session, Call call) {
  Terms terms;
  if (const std::string_view error = read_terms(call.words, session.worker().loop().now(), terms);
      !error.empty())
    co_return resp::error(error);

  const std::vector<config::Address> nodes = co_await nodes_to_ask(session);
  std::vector<io::Task<Counts>> waits;
  waits.reserve(nodes.size());
  for (const config::Address& node : nodes) waits.push_back(wait_or_end_all(session, node, terms));
  session.client.wait = Client::Wait::waiting;
  auto counts = co_await io::attempt(io::all(std::move(waits), nodes.size()));
  if (std::exchange(session.client.wait, Client::Wait::none) == Client::Wait::unblocked_with_error)
    co_return resp::error("UNBLOCKED client unblocked via CLIENT UNBLOCK");
  if (!counts) co_return resp::error(counts.failure.message);
  resp::Writer reply;
  if (terms.is_for_aof) reply.array(2).integer(std::ranges::min(*counts, {}, &Counts::local).local);
  co_return reply.integer(std::ranges::min(*counts, {}, &Counts::replicas).replicas).take();
}

}  // namespace keyfan::server
