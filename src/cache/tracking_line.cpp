#include "cache/tracking_line.hpp"

#include "io/log.hpp"
#include "io/loop.hpp"

namespace keyfan::cache {
namespace {

using namespace std::chrono_literals;

/// How long an answer vouches for its node, from when the question was sent.
constexpr io::Duration trust = 750ms;
constexpr io::Duration rest_after_refusal = 2s;
/// Unlike PING, its reply has the node's role.
constexpr std::string_view ping = "*2\r\n$5\r\nHELLO\r\n$1\r\n3\r\n";
constexpr std::string_view role_of_replica = "$4\r\nrole\r\n$7\r\nreplica\r\n";

}  // namespace

TrackingLine::TrackingLine(io::Loop& loop, Listener& listener, const config::ClusterSettings& settings,
                           const cluster::Topology& map, config::Address address,
                           std::span<const std::string> prefixes)
    : loop_(loop), listener_(listener), settings_(settings), map_(map), address_(std::move(address)) {
  std::vector<std::string_view> words{"CLIENT", "TRACKING", "ON", "BCAST"};
  for (const std::string& prefix : prefixes) {
    words.emplace_back("PREFIX");
    words.emplace_back(prefix);
  }
  start_ = resp::request(words);
  connect();
}

void TrackingLine::connect() {
  cluster::Connection::Listener& self = *this;
  connection_ =
      std::make_unique<cluster::Connection>(loop_, self, address_, resp::Protocol::resp3, settings_, &map_);
  asked_ = loop_.now();
}

void TrackingLine::ask(const io::Bytes& request) {
  asked_ = loop_.now();
  connection_->send_unpaired(request);
}

void TrackingLine::tick() {
  if (!connection_) {
    if (loop_.now() >= next_attempt_) connect();
  } else if (!asked_) {
    ask(io::Bytes::copy(ping));
  } else if (loop_.now() - *asked_ > std::max<io::Duration>(settings_.timeout, trust)) {
    lose("it did not answer in time", {});
  }
}

void TrackingLine::on_ready(cluster::Connection& /*connection*/) { ask(start_); }

void TrackingLine::on_reply(cluster::Connection& connection, cluster::Request* /*request*/, io::Bytes reply) {
  on_unasked(connection, std::move(reply));
}

void TrackingLine::on_unasked(cluster::Connection& /*connection*/, io::Bytes frame) {
  if (frame.view().starts_with('>')) return invalidated(frame.view());
  if (!asked_) return;
  if (!tracking_) {
    if (resp::is_error(frame.view()))
      return lose("it answers CLIENT TRACKING with " + io::quoted(resp::payload(frame.view())) +
                      "; see the ACL in docs/guides/security.md",
                  rest_after_refusal);
    tracking_ = true;
    listener_.on_all_changed();
    if (!std::exchange(trouble_, {}).empty())
      io::log_info("the cache tracks node " + address_.text() + " again");
  }
  // It keeps its connections, but may not hear of its successor's writes until it has copied all its data.
  if (frame.view().find(role_of_replica) != std::string_view::npos)
    return lose("it has become a replica", rest_after_refusal);
  // Even an error to a ping comes behind all that the node had to say before.
  heard_until_ = *asked_ + trust;
  asked_.reset();
  listener_.on_heard(*this);
}

void TrackingLine::invalidated(std::string_view push) {
  const std::vector<std::string_view> words = resp::elements(push);
  if (words.size() != 2 || resp::payload(words[0]) != "invalidate") return;
  if (resp::is_null(words[1])) return listener_.on_all_changed();
  for (const std::string_view name : resp::elements(words[1])) listener_.on_changed(resp::payload(name));
}

void TrackingLine::on_lost(cluster::Connection& /*connection*/, const std::string& cause) { lose(cause, {}); }

void TrackingLine::lose(const std::string& cause, io::Duration rest) {
  heard_until_ = {};
  listener_.on_heard(*this);
  if (std::exchange(trouble_, cause) != cause)
    io::log_warning("keys on node " + address_.text() + " are not cached until it can be tracked: " + cause);
  tracking_ = false;
  next_attempt_ = loop_.now() + rest;
  connection_.reset();  // Last, since `cause` may be its own.
}

}  // namespace keyfan::cache
