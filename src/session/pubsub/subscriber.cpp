#include "session/pubsub/subscriber.hpp"

#include "engine/events/announce.hpp"
#include "io/log.hpp"
#include "session/pubsub/notification.hpp"
#include "session/session.hpp"
#include "session/worker.hpp"

namespace keyfan::server {
namespace {

using Kind = Topic::Kind;

/// Redis's `client-output-buffer-limit pubsub`.
constexpr std::size_t hard_limit = std::size_t{32} << 20;
constexpr std::size_t soft_limit = std::size_t{8} << 20;
constexpr io::Duration soft_time = std::chrono::seconds{60};

Kind kind_of(std::string_view message) {
  if (message == "pmessage") return Kind::pattern;
  return message == "smessage" ? Kind::shard : Kind::channel;
}

io::Bytes with_payload(std::span<const std::string_view> words, std::string_view payload) {
  resp::Writer message{resp::Protocol::resp3};
  message.push(words.size());
  for (const std::string_view word : words.first(words.size() - 1)) message.bulk(word);
  return io::Bytes::copy(message.bulk(payload).take());
}

}  // namespace

Subscriber& Subscriber::of(Session& session) {
  if (!session.subscriber) session.subscriber = std::make_shared<Subscriber>(session);
  return *session.subscriber;
}

Subscriber::Subscriber(Session& session)
    : session_(session),
      timers_(session.worker().loop()),
      subscriptions_(session.worker().loop(), session.worker().router(),
                     session.worker().shared().settings.cluster, *this) {}

Reply Subscriber::subscribe(Kind kind, resp::Words names) {
  std::vector<Topic> added;
  for (const std::string_view name : names) {
    if (!names_of(kind).contains(name)) added.push_back({kind, std::string{name}});
  }
  changing_ = subscribing_ = true;
  // A client may have turned the events on just before.
  Worker& worker = session_.worker();
  if (!worker.engine().rules()->all().empty() && std::ranges::any_of(added, may_match_notifications))
    co_await worker.shared().housekeeper->event_classes().refresh(worker.router());
  const auto outcome = co_await io::attempt(subscriptions_.add(added));
  changing_ = subscribing_ = false;

  resp::Writer reply{session_.protocol};
  if (outcome) {
    for (const std::string_view name : names) {
      names_of(kind).emplace(name);
      confirm(reply, kind, true, name);
    }
  } else {
    reply.error(outcome.failure.message);
  }
  for (const auto& [topic, frame] : std::exchange(held_, {})) {
    if (names_of(topic.kind).contains(topic.name)) reply.raw(frame);
  }
  held_size_ = 0;
  co_return reply.take();
}

Reply Subscriber::unsubscribe(Kind kind, resp::Words names) {
  std::vector<Topic> removed;
  for (const std::string_view name : names) removed.push_back({kind, std::string{name}});
  if (names.empty()) {
    for (const std::string& name : names_of(kind)) removed.push_back({kind, name});
  }
  changing_ = true;
  co_await subscriptions_.remove(removed);
  changing_ = false;

  resp::Writer reply{session_.protocol};
  for (const Topic& topic : removed) {
    names_of(kind).erase(topic.name);
    confirm(reply, kind, false, topic.name);
  }
  if (removed.empty()) confirm(reply, kind, false, std::nullopt);
  co_return reply.take();
}

void Subscriber::confirm(resp::Writer& reply, Kind kind, bool subscribing,
                         std::optional<std::string_view> name) const {
  reply.push(3).bulk(verb(kind, subscribing));
  name ? reply.bulk(*name) : reply.null();
  reply.integer(static_cast<std::int64_t>(kind == Kind::shard ? count(kind) : count() - count(Kind::shard)));
}

std::optional<resp::Frame> Subscriber::intercept(const Call& call) const {
  if (call.protocol == resp::Protocol::resp3 || count() == 0) return std::nullopt;
  const std::string& name = call.spec->name;
  if (name.ends_with("subscribe") || name == "quit" || name == "reset") return std::nullopt;
  if (name != "ping") {
    return resp::error("ERR Can't execute '" + name +
                       "': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this "
                       "context");
  }
  if (call.words.size() > 2) return std::nullopt;
  return resp::Writer{}.array(2).bulk("pong").bulk(call.words.size() == 2 ? call.words[1] : "").take();
}

void Subscriber::on_message(io::Bytes frame, std::span<const std::string_view> words) {
  if (cut_off_) return;
  const Kind kind = kind_of(words[0]);
  if (!subscribing_ && !names_of(kind).contains(words[1])) return;
  const auto notification = Notification::in(words[words.size() - 2], words.back());
  const io::Bytes received = frame;  // The words view it.
  if (notification && kind != Kind::shard) {
    if (const auto published = events::Published::in(words.back())) {
      frame = with_payload(words, published->payload);
    } else if (notification->is_internal(*session_.worker().engine().rules())) {
      return;
    }
  }
  if (is_over_limit(session_.channel().unsent() + held_size_ + frame.size())) {
    io::log_warning("closing client " + std::to_string(session_.id()) +
                    ": it does not read its pub/sub messages fast enough");
    cut_off_ = true;
    return timers_.after({}, [this] { session_.kill(); });
  }
  if (session_.protocol == resp::Protocol::resp2) *frame.data() = '*';
  if (!subscribing_) return session_.push(frame);
  held_size_ += frame.size();
  held_.emplace_back(Topic{kind, std::string{words[1]}}, frame.view());
}

bool Subscriber::is_over_limit(std::size_t waiting) {
  if (waiting < soft_limit) {
    behind_since_.reset();
    return false;
  }
  const io::Instant now = session_.worker().loop().recent();
  if (!behind_since_) behind_since_ = now;
  return waiting >= hard_limit || now - *behind_since_ > soft_time;
}

}  // namespace keyfan::server
