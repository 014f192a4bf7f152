#include "session/tracking/tracking.hpp"

#include <algorithm>

#include "rules/database.hpp"
#include "session/session.hpp"
#include "session/tracking/hub.hpp"
#include "session/worker.hpp"

namespace keyfan::server::tracking {
namespace {

/// A client that is further behind gets one flush in place of its invalidations.
constexpr std::size_t most_unsent = std::size_t{8} << 20;
constexpr int most_looked_ahead = 256;

/// Whether it changes its keys unless it fails. Redis goes on tracking a key that a write leaves as it is.
bool always_changes(const Call& call) {
  if (call.spec->name != "set")
    return is_among(call.spec->name,
                    "append decr decrby getset hincrby hmset hset incr incrby lpush mset psetex rpush setex");
  return std::ranges::none_of(call.words.subspan(3), [](std::string_view word) {
    return resp::is(word, "nx") || resp::is(word, "xx") || resp::is(word.substr(0, 2), "if");
  });
}

/// `key` is null for all keys. Nothing if the client cannot take one.
std::optional<resp::Frame> message_for(const Session& session, bool is_redirected,
                                       const std::optional<std::string>& key) {
  resp::Writer message{session.protocol};
  if (session.protocol == resp::Protocol::resp3) {
    message.push(2).bulk("invalidate");
  } else if (is_redirected && session.subscription_count() > 0) {
    message.array(3).bulk("message").bulk("__redis__:invalidate");
  } else {
    return std::nullopt;
  }
  return key ? message.array(1).bulk(*key).take() : message.null().take();
}

Session* session_of(Worker& worker, std::int64_t id) {
  const auto found = worker.sessions().find(id);
  return found != worker.sessions().end() && !found->second->is_gone() ? found->second.get() : nullptr;
}

void note_broken_redirect(Worker& worker, std::int64_t id, std::int64_t target) {
  Session* session = session_of(worker, id);
  if (session == nullptr || !session->tracking) return;
  session->tracking->is_redirect_broken = true;
  if (session->protocol == resp::Protocol::resp3)
    session->push_behind(
        resp::Writer{session->protocol}.push(2).bulk("tracking-redir-broken").integer(target).take());
}

}  // namespace

Tracking::Tracking(Session& its_session) : session(its_session), hub_(Hub::of(session.worker())) {
  hub_.add(*this);
}

Tracking::~Tracking() { hub_.remove(*this); }

void Tracking::add_keys(const Call& call, unsigned database, Keys& keys) const {
  const CommandSpec& spec = *call.spec;
  if (spec.is(Trait::pubsub) || options.broadcasts) return;
  const bool is_kept = options.opts_in ? has_chosen : !(options.opts_out && has_chosen);
  for (const cluster::KeyPosition& position : call.keys) {
    const std::string_view key = call.words[position.word];
    if (database == 0 && key.starts_with(parts::reserved_prefix)) continue;
    if (spec.read_only || spec.is(Trait::script)) {
      if (is_kept) keys.read.push_back(stored_name(database, key));
    } else if (position.written) {
      (options.skips_own && always_changes(call) ? keys.overwritten : keys.written)
          .push_back(stored_name(database, key));
    }
  }
}

bool Tracking::is_ready(const Call& call, unsigned database) {
  const std::string& name = call.spec->name;
  is_queued_ = session.queuing && !call.spec->is(Trait::skips_queue);
  if (!session.queuing) queued_ = {};
  offered_ = name == "exec" ? queued_ : Keys{};
  add_keys(call, database, offered_);
  if (name == "client|caching") {
    chooses_next_ = has_chosen || resp::is(call.words[2], options.opts_in ? "yes" : "no");
  } else {
    chooses_next_ = has_chosen && (is_queued_ || name == "multi" || name.starts_with("client|"));
  }

  // What fails to be watched at the first attempt is invalidated right behind its reply.
  const bool is_first = !std::exchange(has_asked_, true);
  bool must_wait = false;
  for (const std::string& key : offered_.read)
    must_wait |= hub_.prepare(key, is_first, is_queued_ ? nullptr : this);
  if (must_wait && is_first && !is_queued_) look_ahead(database);
  return is_queued_ || !must_wait;
}

/// So that a pipeline of reads waits once, and not for each.
void Tracking::look_ahead(unsigned database) {
  resp::RequestParser::Parsed request;
  std::vector<cluster::KeyPosition> keys;
  std::string_view input = session.channel().input().view();
  for (int i = 0; i < most_looked_ahead &&
                  resp::RequestParser{}.parse(input, request) == resp::RequestParser::Status::command;
       ++i) {
    input.remove_prefix(request.size);
    const CommandSpec* spec = session.worker().knowledge().commands->find(request.words);
    if (spec == nullptr || !spec->read_only || !spec->accepts(request.words.size())) continue;
    spec->find_keys(request.words, keys);
    for (const cluster::KeyPosition& key : keys)
      hub_.prepare(stored_name(database, request.words[key.word]), true, nullptr);
  }
}

void Tracking::started(bool is_refused) {
  has_asked_ = false;
  has_chosen = std::exchange(chooses_next_, false) && (options.opts_in || options.opts_out);
  Keys keys = std::exchange(offered_, {});
  if (is_refused) return;
  if (is_queued_) {
    std::ranges::move(keys.read, std::back_inserter(queued_.read));
    // A transaction may be discarded, so NOLOOP cannot count on its writes.
    std::ranges::move(keys.written, std::back_inserter(queued_.written));
    std::ranges::move(keys.overwritten, std::back_inserter(queued_.written));
    return;
  }
  for (const std::string& key : keys.read) {
    has_keys = true;
    ++keys_read;
    if (!hub_.add_reader(key, *this)) invalidate(Database::shown(key));
  }
  // As from Redis, the client hears of its own write before its next reply.
  for (const std::string& key : keys.written) {
    if (hub_.remove_reader(key, *this)) invalidate(Database::shown(key));
  }
  for (const std::string& key : keys.overwritten) hub_.remove_reader(key, *this);
}

void Tracking::failed() {
  if (options.skips_own && has_keys) flush();
}

void Tracking::invalidate(std::string_view key) {
  owes_flush_ |= session.backlog() > most_unsent;
  if (!owes_flush_) send(key);
}

void Tracking::flush() {
  has_keys = false;
  needs_broadcasts &= options.broadcasts;
  owes_flush_ = true;
  catch_up();
}

void Tracking::catch_up() {
  if (!owes_flush_ || session.backlog() > most_unsent) return;
  owes_flush_ = false;
  send(std::nullopt);
}

void Tracking::send(std::optional<std::string_view> shown) {
  std::optional<std::string> key{shown};
  if (options.redirect == 0) {
    if (const auto message = message_for(session, false, key)) session.push_behind(*message);
    return;
  }
  Worker* home = &session.worker();
  options.redirect_worker->loop().post([home, id = session.id(), worker = options.redirect_worker,
                                        target = options.redirect, key = std::move(key)] {
    Session* other = session_of(*worker, target);
    if (other == nullptr) return home->loop().post([=] { note_broken_redirect(*home, id, target); });
    const bool is_behind = other->backlog() > 4 * most_unsent;
    if (is_behind) return other->kill();
    if (const auto message = message_for(*other, true, key)) other->push_behind(*message);
  });
}

}  // namespace keyfan::server::tracking
