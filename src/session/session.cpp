#include "session/session.hpp"

#include "cache/wrappers.hpp"
#include "config/tls.hpp"
#include "resp/framer.hpp"
#include "rules/database.hpp"
#include "rules/record_keeper.hpp"
#include "session/block.hpp"
#include "session/databases/translation.hpp"
#include "session/dispatch.hpp"
#include "session/observer.hpp"
#include "session/pubsub/subscriber.hpp"
#include "session/tracking/tracking.hpp"
#include "session/transactions/transaction.hpp"
#include "session/users/access.hpp"
#include "session/worker.hpp"
#include "session/writes.hpp"

namespace keyfan::server {
namespace {

/// With this much unsent, no further request is dispatched.
constexpr std::size_t output_limit = std::size_t{1} << 20;
/// With this many requests waiting, no more are read, unless the client may be waiting to finish its write.
constexpr std::size_t backlog_limit = std::size_t{256} << 10;
/// Redis's `client-query-buffer-limit`.
constexpr std::size_t input_limit = std::size_t{1} << 30;
/// Before AUTH: Redis's limits on a request, and how much may wait in each direction.
constexpr resp::RequestLimits stranger_limits{.words = 10, .word_size = 16384, .unauthenticated = true};
constexpr resp::RequestLimits client_limits;
constexpr std::size_t stranger_buffer_limit = std::size_t{384} << 10;

/// Whether a request that was passed on as it came may have met a descriptor: it has waited, as through a
/// pause of this proxy, for as long as a new rule takes to come into force.
bool may_have_missed_rule(const Pending& pending, std::string_view reply, io::Instant now) {
  return now - pending.started > rules::step_time && resp::is_wrong_type(reply) && pending.request.empty() &&
         pending.footprint.way == Footprint::forwarded && pending.whole == nullptr && !pending.transaction;
}

io::Task<> run_sequel(Pending& pending, io::Bytes reply) {
  const Sequel* sequel = std::exchange(pending.sequel, nullptr);
  pending.settle = nullptr;
  pending.patient = true;
  const resp::Frame last = co_await sequel->run(*pending.session, pending.request, std::move(reply));
  pending.finish(io::Bytes::copy(last));
  co_return {};
}

}  // namespace

void Pending::finish(io::Bytes answer) { session->finished(*this, std::move(answer)); }

Session::Session(Worker& worker, std::int64_t id, int descriptor)
    : worker_(worker),
      id_(id),
      channel_(worker.loop(), *this, descriptor,
               config::context_of(worker.shared().settings.tls, io::TlsContext::Side::server).get()),
      pipeline_(worker.pendings()),
      share_(worker.shared().reply_memory) {
  client.connected = client.active = worker.loop().now();
  users::log_out(*this);
}

void Session::kill() {
  closing_ = true;
  on_broken("CLIENT KILL");
}

std::size_t Session::subscription_count() const { return subscriber ? subscriber->count() : 0; }

void Session::push_behind(std::string_view frame) {
  if (pipeline_.empty() || block != nullptr || client.wait == Client::Wait::waiting)
    return push(io::Bytes::copy(frame));
  pipeline_.push().reply = io::Bytes::copy(frame);
}

void Session::reset() {
  subscriber.reset();
  queuing = false;
  transaction = nullptr;
  protocol = resp::Protocol::resp2;
  database = 0;
  monitor = nullptr;
  tracking = nullptr;
  users::log_out(*this);
  if (client.labels) client.labels->name.clear();
}

void Session::on_input() {
  starved_ = false;
  client.active = worker_.loop().recent();
  if (!closing_ && channel_.input().size() > input_limit)
    break_off("ERR Protocol error: more than 1 GiB of requests are waiting");
  advance();
}

void Session::on_end_of_input() {
  input_ended_ = true;
  advance();
}

void Session::on_broken(const std::string& /*cause*/) {
  gone_ = true;
  on_end_of_input();
}

void Session::drain() {
  if (block != nullptr) block->end(Block::Ending::shutdown);
  on_end_of_input();
}

bool Session::is_blocked() const { return block != nullptr && block->waiting; }

bool Session::unblock(bool with_error) {
  return is_blocked() && block->end(with_error ? Block::Ending::error : Block::Ending::timeout);
}

void Session::break_off(std::string_view error) {
  pipeline_.push().reply = io::Bytes::copy(resp::error(error));
  closing_ = true;
}

void Session::finished(Pending& pending, io::Bytes reply) {
  (pending.whole != nullptr ? *pending.whole : pending).ended = worker_.loop().recent();
  if (reply.size() >= ReplyShare::least_counted || pending.is_outdated || pending.counted_size > 0)
      [[unlikely]] {
    if (put_back(pending, reply.size())) return advance();
  }
  if ((!pending.patient && resp::fault_of(reply.view()).did_not_run()) ||
      (pending.settle != nullptr && !pending.settle(reply, pending.protocol))) {
    pipeline_.turn_back(pending);
    return advance();
  }
  if (resp::is_error(reply.view()) && may_have_missed_rule(pending, reply.view(), worker_.loop().recent()))
      [[unlikely]] {
    pending.request = pending.wire;
    pipeline_.turn_back(pending);
    return advance();
  }
  if (pending.sequel != nullptr && pending.sequel->is_due(reply.view())) [[unlikely]]
    return worker_.spawn(run_sequel(pending, std::move(reply)));
  if (pending.translated != nullptr) {
    // One Redis would serve it, so it waits for the migration's end.
    if (resp::fault_of(reply.view()).is_migrating() && !is_leaving()) {
      if (pending.request.empty()) pending.request = pending.wire;
      pipeline_.turn_back(pending);
      return advance();
    }
    const auto shown = pending.transaction ? translate_back(*pending.transaction, reply.view())
                                           : databases::translate_back(*pending.translated, reply.view());
    if (shown) reply = io::Bytes::copy(*shown);
  }
  if (worker_.loop().recent() > pending.trusted_until) {
    reply = io::Bytes::copy(resp::error(io::unknown_outcome("a node answered too late")));
  }
  if (pending.writes) complete_write(*this, pending, reply.view());
  if (pipeline_.finish(pending, std::move(reply)) || !starved_) advance();
}

inline void Session::measure(const Pending& pending) {
  metrics::Row& row = *pending.row;
  row.fan_out.add(pending.fan_out);
  if (resp::is_error(pending.reply.view())) {
    row.errors.add(1);
    note_error(pending);
  } else if (pending.is_cached_read) {
    (pending.fan_out == 0 ? row.cache_hits : row.cache_misses).add(1);
  }
  if (pending.waits) return row.untimed.add(1);
  const io::Duration took = std::max(pending.ended - pending.started, io::Duration{});
  row.time(took);
  if (worker_.slow_log.wants(took)) [[unlikely]]
    log_slow(pending, took);
}

const std::string& Session::address() {
  if (!client.labels) client.labels = std::make_unique<Client::Labels>();
  if (client.labels->address.empty()) client.labels->address = channel_.peer_address();
  return client.labels->address;
}

void Session::note_error(const Pending& pending) {
  const std::string_view error = resp::payload(pending.reply.view());
  if (!insight::Refusals::include(error) || pending.as_sent().empty() || !worker_.knowledge().commands)
    return;
  users::note_error(*this, error);
  const std::vector<std::string_view> words = resp::words_of(pending.as_sent().view());
  const CommandSpec* spec = worker_.knowledge().commands->find(words);
  if (spec == nullptr || !spec->accepts(words.size())) return;
  std::vector<cluster::KeyPosition> keys;
  spec->find_keys(words, keys);
  std::optional<std::string_view> key;
  if (!keys.empty()) key = Database::shown(words[keys[0].word]);
  if (key && database != 0 && spec->is(Trait::script)) key.reset();
  worker_.shared().refusals.note((pending.translated != nullptr ? pending.translated : spec)->name, key,
                                 error, worker_.databases() > 1 && database == 0);
}

void Session::log_slow(const Pending& pending, io::Duration took) {
  const std::string& peer = address();
  const io::Bytes request =
      pending.translated != nullptr ? databases::without_script(pending.as_sent()) : pending.as_sent();
  worker_.slow_log.add({pending.started, took, pending.row->rule, pending.fan_out}, request.view(), peer,
                       client.labels->name);
}

void Session::send_replies() {
  for (; Pending* first = pipeline_.ready(); pipeline_.drop_first()) {
    share_.recount(first->counted_size, 0);
    if (first->counted) {
      worker_.count(first->as_sent().view(), first->reply.view());
      if (first->session != nullptr)
        worker_.caches->autopilot.note(first->as_sent().view(), first->protocol, first->reply.size());
    }
    if (first->transaction) count_commands(worker_, *first->transaction, first->reply.view());
    if (first->row != nullptr) measure(*first);
    if (gone_ || first->reply.empty()) continue;
    // An error may have taken the place of the reply.
    if (first->diversion && !resp::is_error(first->reply.view())) [[unlikely]] {
      channel_.send(first->reply, std::move(first->diversion));
    } else {
      channel_.send(first->reply);
    }
  }
}

bool Session::dispatch_next() {
  if (pipeline_.is_blocked()) return false;
  Pending* const again = pipeline_.first_turned_back();
  if (again == nullptr && (starved_ || closing_ || holds_requests || pipeline_.is_full())) return false;
  if (channel_.unsent() > output_limit && !gone_) return false;
  if (!worker_.may_serve(*this) || (again == nullptr && closing_)) return false;

  using Status = resp::RequestParser::Status;
  resp::RequestParser::Parsed& parsed = worker_.scratch().request;
  if (again != nullptr) {
    if (pipeline_.has_outdated() || !make_room(*again)) return false;
    resp::RequestParser{}.parse(again->request.view(), parsed);
    return Dispatch{*this, again->request, again}.start();
  }
  io::Input& input = channel_.input();
  io::Bytes request;
  const Status status =
      parser_.parse(input.view(), parsed, client.authenticated ? client_limits : stranger_limits);
  const std::size_t size = parsed.size;
  switch (status) {
    case Status::incomplete:
      starved_ = true;
      return false;
    case Status::broken:
      break_off(parsed.text);
      return true;
    case Status::empty:
      input.skip(size);
      return true;
    case Status::line:
      request = io::Bytes::copy(parsed.text);
      resp::RequestParser{}.parse(request.view(), parsed);
      break;
    case Status::command:
      request = input.front(size);
      break;
  }
  // A request that must wait stays in the input, which is the only queue that it needs.
  Dispatch dispatch{*this, request, nullptr};
  if (!dispatch.start()) return false;
  if (metrics::Row* row = dispatch.row(worker_.ledger)) {
    Pending& pending = pipeline_.last();
    pending.row = row;
    pending.started = worker_.loop().recent();
    if (pending.as_sent().empty() && resp::is_error(pending.reply.view())) pending.request = request;
  }
  worker_.requests_by_database[database].add(1);
  if (worker_.shared().monitors.any() && dispatch.is_for_monitors()) [[unlikely]]
    worker_.shared().monitors.show(*this, queuing ? dispatch.database : database, request.view());
  if (worker_.observer && client.authenticated && dispatch.database == 0) [[unlikely]]
    worker_.observer->look(request.view(), queuing);
  // A queued command is counted by its EXEC. One that closes the connection may have no place in the
  // pipeline.
  if (client.authenticated && !queuing && !closing_) {
    Pending& pending = pipeline_.last();
    pending.counted = true;
    pending.joined = joined_;
    if (pending.as_sent().empty()) pending.request = std::move(request);
  }
  input.skip(size);
  joined_ = input.size() > 0;
  if (tracking) [[unlikely]]
    tracking->started(!pipeline_.empty() && resp::is_error(pipeline_.last().reply.view()));
  return true;
}

void Session::advance() {
  if (std::exchange(advancing_, true)) return;
  do {
    send_replies();
  } while (dispatch_next());
  advancing_ = false;
  share_.settle(gone_ ? 0 : channel_.unsent(), worker_.loop().recent());
  if (share_.is_charged() && !std::exchange(is_share_watched_, true)) [[unlikely]]
    worker_.watch_share(id_);
  // As Redis does, answer together what was asked together.
  channel_.linger(pipeline_.is_amid_batch());

  if (!client.authenticated && channel_.input().size() + channel_.unsent() > stranger_buffer_limit)
    closing_ = gone_ = true;
  if (block != nullptr) {
    // A hang-up shows only behind all that the client has sent.
    const bool listens = !is_leaving() && channel_.input().size() <= input_limit;
    if (!listens) block->end(Block::Ending::departure);
    return channel_.want_input(listens);
  }
  const bool reads_no_more = closing_ || input_ended_;
  channel_.want_input(!reads_no_more && (starved_ || channel_.input().size() < backlog_limit ||
                                         channel_.unsent() > output_limit));
  if ((closing_ || (input_ended_ && starved_)) && pipeline_.empty() && (gone_ || channel_.unsent() == 0))
    worker_.release(*this);
}

}  // namespace keyfan::server
