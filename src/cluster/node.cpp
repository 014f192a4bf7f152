#include "cluster/node.hpp"

#include <algorithm>
#include <mutex>
#include <set>

#include "io/log.hpp"

namespace keyfan::cluster {
namespace {

using namespace std::chrono_literals;

constexpr io::Duration retry_gap = 50ms;
constexpr io::Duration slow_after = 100ms;
/// A deposed primary that still runs redirects what it was sent well within this time.
constexpr io::Duration deposed_grace = 200ms;

/// How long a stalled connection may stay silent before it is given up for a new one.
io::Duration longest_stall(io::Duration timeout) { return std::max<io::Duration>(5 * timeout, 10s); }

/// Whether this is news. Every thread sees the same loss, and one line in the log is enough.
bool record_lost(const config::Address& address, bool lost) {
  static std::mutex mutex;
  static std::set<std::string> nodes;
  const std::scoped_lock lock{mutex};
  return lost ? nodes.insert(address.text()).second : nodes.erase(address.text()) > 0;
}

}  // namespace

Node::Node(io::Loop& loop, Listener& listener, const Patience& patience,
           const config::ClusterSettings& settings, const Topology& map, config::Address address)
    : loop_(loop),
      listener_(listener),
      patience_(patience),
      settings_(settings),
      map_(map),
      address_(std::move(address)),
      traffic_(Traffic::with(address_)) {}

Node::~Node() {
  end_trouble();
  if (in_map_) traffic_.in_map.add(-1);
}

Connection* Node::open(Line line) {
  auto& connection = connections_[static_cast<std::size_t>(line)];
  if (!connection && patience_.now >= retry_at_ && !is_stalled()) {
    Connection::Listener& self = *this;
    connection = std::make_unique<Connection>(
        loop_, self, address_, line == Line::resp3 ? resp::Protocol::resp3 : resp::Protocol::resp2, settings_,
        &map_);
  }
  return usable(line);
}

void Node::enter_map() {
  if (!std::exchange(in_map_, true)) traffic_.in_map.add(1);
  deposed_.reset();
}

void Node::leave_map(bool deposed) {
  if (std::exchange(in_map_, false)) traffic_.in_map.add(-1);
  if (deposed) deposed_ = patience_.now;
  for (auto& connection : connections_) {
    if (connection && !connection->owes_reply()) connection.reset();
  }
  update_usable();
}

void Node::drop_strangers() {
  for (auto& connection : connections_) {
    const std::string cause = connection ? connection->objection() : "";
    if (!cause.empty()) close(*connection, named("was disconnected (" + cause + ")"));
  }
}

void Node::list_unanswered(std::vector<const Request*>& requests) const {
  for (const auto& connection : connections_) {
    if (connection) connection->list_unanswered(requests);
  }
}

bool Node::tick(io::Duration elapsed) {
  slow_ = false;
  for (std::size_t line = 0; line < line_count; ++line) {
    if (!connections_[line]) continue;
    const io::Duration silence = connections_[line]->age(elapsed);
    if (silence > slow_after && static_cast<Line>(line) != Line::wait) slow_ = true;
    watch(*connections_[line], silence);
  }
  const bool owes = std::ranges::any_of(connections_, [](auto& c) { return c && c->owes_reply(); });
  if (!owes) deposed_.reset();
  if (trouble_ && !is_stalled() && patience_.now >= retry_at_) {
    if (in_map_) {
      // With that line open it was another that failed, and its next request will try it afresh.
      if (open(Line::resp2) != nullptr && !owes) end_trouble();
    } else if (!owes && patience_.now >= retry_at_ + retry_gap) {
      end_trouble();  // Nobody keeps trying, so the verdict would outlive the fault.
    }
  }
  return owes || trouble_;
}

void Node::watch(Connection& connection, io::Duration silence) {
  const bool given_up = deposed_ && std::min(silence, patience_.now - *deposed_) > deposed_grace;
  if (!given_up && silence <= patience_.timeout) return;
  const auto waited = std::chrono::duration_cast<std::chrono::milliseconds>(patience_.timeout);
  const std::string cause =
      named(given_up ? "was replaced in a failover and does not answer"
                     : "did not answer within " + std::to_string(waited.count()) + " ms");
  note_trouble(cause);
  if (given_up || !connection.is_ready() || silence > longest_stall(patience_.timeout)) {
    connection.discard_on_close();
    return close(connection, cause);
  }
  const std::vector<Request*> requests = connection.abandon(patience_.now - patience_.timeout);
  update_usable();
  for (Request* request : requests) listener_.on_unanswered(*request, cause);
}

void Node::on_ready(Connection& /*connection*/) { note_answer(); }

void Node::on_reply(Connection& connection, Request* request, io::Bytes reply) {
  if (request != nullptr) return listener_.on_reply(*this, *request, std::move(reply));
  if (!connection.has_abandoned()) note_answer();
}

void Node::on_unasked(Connection& connection, io::Bytes frame) {
  if (!frame.view().starts_with('>')) on_lost(connection, "it sent a reply to no request");
}

void Node::on_lost(Connection& connection, const std::string& cause) {
  // A node may close a connection and be well: only the next attempt tells.
  if (connection.is_ready()) return close(connection, named("was disconnected (" + cause + ")"));
  const std::string unreachable = named("is unreachable (" + cause + ")");
  note_trouble(unreachable);
  retry_at_ = patience_.now + retry_gap;
  close(connection, unreachable);
}

void Node::close(Connection& connection, const std::string& cause) {
  const std::vector<Request*> requests = connection.abandon();
  std::ranges::find(connections_, &connection, &std::unique_ptr<Connection>::get)->reset();
  update_usable();
  for (Request* request : requests) listener_.on_unanswered(*request, cause);
  listener_.on_change(*this);
}

void Node::note_trouble(const std::string& cause) {
  if (!trouble_ && in_map_ && record_lost(address_, true)) io::log_warning(cause);
  if (!trouble_) traffic_.in_trouble.add(1);
  trouble_ = {trouble_ ? trouble_->since : patience_.now, cause};
}

void Node::end_trouble() {
  if (trouble_) traffic_.in_trouble.add(-1);
  trouble_.reset();
}

void Node::note_answer() {
  if (is_stalled()) return;
  if (record_lost(address_, false)) io::log_info(named("answers again"));
  end_trouble();
  slow_ = false;
  update_usable();
  listener_.on_change(*this);
}

void Node::update_usable() {
  const bool stalled = is_stalled();
  for (std::size_t line = 0; line < line_count; ++line) {
    Connection* connection = connections_[line].get();
    usable_[line] = !stalled && connection != nullptr && connection->is_ready() ? connection : nullptr;
  }
}

bool Node::is_stalled() const {
  return std::ranges::any_of(connections_, [](auto& c) { return c && c->has_abandoned(); });
}

std::string Node::named(const std::string& cause) const { return "node " + address_.text() + " " + cause; }

}  // namespace keyfan::cluster
