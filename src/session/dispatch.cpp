#include "session/dispatch.hpp"

#include <array>
#include <limits>

#include "cache/wrappers.hpp"
#include "engine/exchange.hpp"
#include "engine/long_reply.hpp"
#include "io/fan_out.hpp"
#include "resp/framer.hpp"
#include "session/blocking.hpp"
#include "session/call_copy.hpp"
#include "session/commands/common.hpp"
#include "session/databases/translation.hpp"
#include "session/pubsub/subscriber.hpp"
#include "session/scripts/calls.hpp"
#include "session/session.hpp"
#include "session/tracking/tracking.hpp"
#include "session/transactions/transaction.hpp"
#include "session/users/access.hpp"
#include "session/worker.hpp"

namespace keyfan::server {
namespace {

/// Beyond this many keys, checking each against the commands in flight costs more than waiting for those.
constexpr std::size_t most_keys_checked = 64;

constexpr std::string_view no_auth = "NOAUTH Authentication required.";

/// A node routes by `atoi` of a count of keys, so it finds keys behind "1e9" or 2^32 + 1, and would answer
/// MOVED. Gives the request with a count that is wrong in the same way but names no keys; empty if the count
/// is sound.
io::Bytes miscounted(const Call& call) {
  for (const cluster::KeySpec& spec : call.spec->key_specs) {
    const std::int64_t at = spec.start + spec.count_at;
    if (!spec.counted || !spec.keyword.empty() || at >= std::ssize(call.words)) continue;
    const auto count = resp::to_integer(call.words[at]);
    if (count && *count >= 0 && *count <= std::ssize(call.words)) continue;
    std::vector<std::string_view> words{call.words.begin(), call.words.end()};
    words[at] = "x";
    if (count) words[at] = *count < 0 ? "-1" : "2147483647";
    return resp::request(words);
  }
  return {};
}

bool suits_replicas(const Call& call, const RuleSet& rules) {
  // A cursor means nothing to another node, and the others leave a trace that only a primary passes on.
  return call.spec->writes_nothing && !call.spec->name.ends_with("scan") && call.spec->name != "touch" &&
         std::ranges::any_of(call.keys, [&](const cluster::KeyPosition& key) {
           return rules.read_from(call.words[key.word]) != config::ReadFrom::primary;
         });
}

/// Gives the job its own copy of what the call only views.
template <class AnyJob>
io::Task<> run_job(Pending& pending, Call call, AnyJob job) {
  const CallCopy copy{call};
  const io::FanOutCounter counter = io::FanOutCounter::current();
  const bool holds_no_lock = call.spec != nullptr && call.spec->read_only && !call.spec->is(Trait::script);
  io::Ration ration{pending.session->worker().shared().reply_memory, holds_no_lock};
  const bool may_grow = call.spec != nullptr && (holds_no_lock || call.spec->name == "exec") &&
                        !call.spec->is(Trait::short_reply);
  if (may_grow && pending.counted_size < io::ReplyMemory::free_share) counter.limit_by(ration);
  auto reply = co_await io::attempt(job(copy.call()));
  io::Bytes bytes;
  if (!reply) {
    bytes = io::Bytes::copy(resp::error(reply.failure.message));
  } else if constexpr (std::is_same_v<AnyJob, ClientRequest::BytesJob>) {
    bytes = std::move(*reply);
  } else if (reply->size() > LongReply::stride) {
    bytes = io::Bytes::borrow(std::make_shared<const std::string>(std::move(*reply)));
  } else {
    bytes = io::Bytes::copy(*reply);
  }
  pending.fan_out += counter.close();
  pending.finish(std::move(bytes));
  co_return {};
}

}  // namespace

Dispatch::Dispatch(Session& its_session, io::Bytes request, Pending* again)
    : ClientRequest(its_session.worker_.engine(), std::move(request)),
      session(its_session),
      database(session.queuing ? session.transaction->selected.value_or(session.database) : session.database),
      worker_(session.worker_),
      again_(again) {
  call.words = worker_.scratch().request.words;
  call.protocol = session.protocol;
  origin = &session;
  is_followed = again == nullptr && session.channel_.input().size() > wire.size();
  if (again == nullptr) return;
  again->may_divert = false;
  again->diversion.reset();
  failed_way = again->footprint.way;
  followed = again->followed;
  transaction = again->transaction;
  translated_ = again->translated;
}

bool Dispatch::start() {
  const Commands* commands = worker_.knowledge().commands.get();
  call.spec = commands == nullptr ? nullptr : commands->find(call.words);
  if (call.spec == nullptr) return unknown();
  if (!call.spec->accepts(call.words.size())) {
    const std::string error = resp::wrong_arity(call.spec->name);
    return answer(call.spec->name == "exec" ? refuse_exec(session, error) : resp::error(error));
  }
  call.spec->find_keys(call.words, worker_.scratch().keys);
  call.keys = worker_.scratch().keys;
  if (again_ == nullptr) {
    session.client.last_command = call.spec;
    if (const std::optional<resp::Frame> error = denial()) return answer(*error);
    is_admitted_ = true;
    if (session.tracking && !session.tracking->is_ready(call, database)) [[unlikely]]
      return false;
    if (database != 0 || call.spec->is(Trait::names_database)) translate();
    if (translated_ != nullptr && !worker_.mark.is_put()) return worker_.put_off(session);
  }
  const CommandSpec& spec = *call.spec;
  if (session.subscriber) [[unlikely]] {
    if (session.subscriber->is_changing()) return false;
    if (const auto reply = session.subscriber->intercept(call)) return answer(*reply);
  }
  const Route route = worker_.route(call);
  if (!route.refusal.empty()) {
    return answer(resp::error("ERR keyfan does not serve " + resp::upper_case(spec.name) + ": " +
                              std::string{route.refusal}));
  }

  plan = resolve(call, *engine.rules(),
                 {.reads_afresh = must_read_afresh(), .has_stored_names = translated_ != nullptr});
  writes_ = !spec.read_only;
  if (plan.refusal.is_of_words()) return answer(refuse(worker_, call, plan.refusal));
  if (io::Bytes amended = call.keys.empty() ? miscounted(call) : io::Bytes{}; !amended.empty()) {
    wire = std::move(amended);
    if (!session.queuing) {
      plan = {};
      return forward();
    }
  }
  if (session.queuing && again_ == nullptr && !spec.is(Trait::skips_queue)) [[unlikely]]
    return answer(enqueue(session, call, plan, wire.view(), translated_));
  if (route.local == nullptr) return by_plan();
  if (route.local->forward == nullptr) writes_ = route.writes;
  if (again_ == nullptr) translated_ = nullptr;
  return local(*route.local);
}

inline std::optional<resp::Frame> Dispatch::denial() {
  if (!session.client.authenticated)
    return call.spec->has("no_auth") ? std::nullopt : std::optional{resp::error(no_auth)};
  if (session.monitor &&
      (call.spec->has("readonly") || call.spec->has("write") || call.spec->is(Trait::script))) [[unlikely]]
    return resp::error("ERR Replica can't interact with the keyspace");
  return session.client.user->is_limited() ? users::deny(session, call, database) : std::nullopt;
}

void Dispatch::translate() {
  io::Bytes stored = databases::translate(call, {database, worker_.databases(), session.queuing});
  if (stored.empty()) return;
  wire = std::move(stored);
  // A key may have been as long as any word can be.
  constexpr resp::RequestLimits no_limits{.word_size = std::numeric_limits<std::int32_t>::max()};
  resp::RequestParser{}.parse(wire.view(), worker_.scratch().request, no_limits);
  call.words = worker_.scratch().request.words;
  translated_ = call.spec;
  if (translated_->one_key && !translated_->is(Trait::names_database)) return;
  call.spec = worker_.knowledge().commands->find(call.words);
  call.spec->find_keys(call.words, worker_.scratch().keys);
  call.keys = worker_.scratch().keys;
}

inline bool Dispatch::must_read_afresh() const { return session.transaction || session.tracking; }

bool Dispatch::by_plan() {
  if (plan.action == Action::refuse) return answer(refuse(worker_, call, plan.refusal));
  if (plan.action == Action::block) {
    waits_ = true;
    return run_alone(run_blocking);
  }
  // Writes that have arrived still run, as they would have on Redis.
  if (session.gone_ && call.spec->read_only) return answer(io::Bytes{});
  if (plan.action == Action::script) return scripts::respond(*this);
  if (engine.rules()->has_replica_reads()) [[unlikely]]
    may_use_replicas_ = suits_replicas(call, *engine.rules()) && again_ == nullptr && !must_read_afresh();
  const bool may_be_cached = plan.cache_rule != nullptr ||
                             (call.keys.size() > 1 && engine.rules()->has_cache_rules()) ||
                             worker_.caches->autopilot.has_one_in(plan.footprint.slot);
  if (may_be_cached && again_ == nullptr && !must_read_afresh())
    return worker_.caches->outermost.respond(*this);
  return plan.action == Action::send ? forward() : as_planned().respond(*this);
}

bool Dispatch::unknown() {
  // A web page can make a browser send HTTP here, with commands in the body.
  if (resp::is(call.words[0], "post") || resp::is(call.words[0], "host:")) {
    session.close_after_replies();
    is_dropped_ = true;
    return true;
  }
  if (const auto& commands = worker_.knowledge().commands)
    return answer(resp::error(commands->unknown(call.words)));
  constexpr std::array<std::string_view, 4> open{"auth", "hello", "quit", "reset"};
  if (!session.client.authenticated &&
      std::ranges::none_of(open, [&](std::string_view name) { return resp::is(call.words[0], name); })) {
    return answer(resp::error(no_auth));
  }
  if (const Local* command = offline_command(call.words)) return local(*command);
  return answer(resp::error("CLUSTERDOWN keyfan has not reached its cluster yet"));
}

bool Dispatch::local(const Local& command) {
  if (command.answer != nullptr) return answer(command.answer(session, call));
  plan.action = Action::send;
  plan.footprint = command.forward != nullptr ? command.forward(call) : Footprint{.everything = true};
  if (command.respond != nullptr) return command.respond(*this);
  waits_ = command.run == wait;
  return command.run != nullptr ? run_alone(command.run) : forward();
}

bool Dispatch::may_start(std::uint64_t way) {
  Footprint footprint = plan.footprint;
  footprint.way = way;
  return session.pipeline_.admits(footprint);
}

std::uint64_t Dispatch::way_ahead() const { return session.pipeline_.last_way_on(plan.footprint.key); }

std::uint32_t Dispatch::batch() const {
  return static_cast<std::uint32_t>(worker_.loop().recent().time_since_epoch().count());
}

bool Dispatch::answer(io::Bytes reply) {
  Pending& pending = again_ != nullptr ? *again_ : session.pipeline_.push();
  pending.is_cached_read = is_cached_read;
  session.pipeline_.answer(pending, std::move(reply));
  return true;
}

bool Dispatch::answer(const resp::Frame& reply) {
  if (session.queuing && again_ == nullptr && resp::is_error(reply)) doom(session, call);
  return answer(io::Bytes::copy(reply));
}

const config::Address* Dispatch::replica_for(std::span<const cluster::KeyPosition> keys, cluster::Slot slot) {
  if (!may_use_replicas_) [[likely]]
    return nullptr;
  config::ReadFrom from{};
  for (const cluster::KeyPosition& position : keys) {
    const std::string_view key = call.words[position.word];
    from = engine.rules()->read_from(key);
    const LiveRule* rule = engine.rules()->find(key);
    const bool is_plain =
        rule == nullptr || (form_of(*rule).splits && engine.store().leases().find(key) == nullptr);
    if (from == config::ReadFrom::primary || !is_plain) return nullptr;
  }
  return worker_.replicas.choose(worker_, slot, from);
}

inline bool Dispatch::may_send() {
  if (!session.pipeline_.admits(plan.footprint)) return false;
  LargeReplies& large = worker_.shared().large_replies;
  const io::Instant now = worker_.loop().recent();
  // A value is likely to be read as it was written. The request is a little longer than that reply.
  if (wire.size() >= LargeReplies::least && is_among(call.spec->name, "psetex set setex")) [[unlikely]]
    large.note("get", call.words.subspan(1, 1), wire.size(), now);
  if (!large.has_any(now) || writes_ || again_ != nullptr) [[likely]]
    return true;
  expected_size_ = large.size_of(call.spec->name, call.words.subspan(1));
  return expected_size_ == 0 || session.has_room(expected_size_, session.pipeline_.empty());
}

bool Dispatch::forward() {
  if (may_use_replicas_) plan.footprint.way = Footprint::on_replica;
  if (plan.action == Action::scatter) return scatter();
  if (!may_send()) return false;
  Pending& pending = place();
  pending.wire = std::move(wire);
  pending.slot = plan.footprint.slot;
  pending.may_divert = !writes_ && translated_ == nullptr && !worker_.shared().settings.tls;
  submit(pending, plan.footprint, replica_for(call.keys, pending.slot));
  return true;
}

bool Dispatch::send(Shortcut& shortcut) {
  plan.footprint.way = may_use_replicas_ ? Footprint::on_replica : shortcut.way;
  plan.footprint.element = shortcut.element;
  if (!may_use_replicas_) plan.footprint.follows = shortcut.follows;
  if (shortcut.may_meet_lock) plan.footprint.batch = batch();
  if (!may_send()) return false;
  Pending& pending = place();
  pending.request = std::move(wire);
  pending.wire = std::move(shortcut.wire);
  pending.slot = shortcut.slot;
  pending.line = shortcut.line;
  pending.preamble = shortcut.preamble;
  pending.patient = shortcut.patient;
  pending.settle = shortcut.settle;
  pending.trusted_until = shortcut.trusted_until;
  pending.sample = shortcut.sample;
  pending.sequel = sequel;
  submit(pending, plan.footprint, replica_for(call.keys, pending.slot));
  return true;
}

bool Dispatch::scatter() {
  const Scatter& how = *call.spec->scatter;
  if ((call.words.size() - 1) % how.words != 0) return answer(resp::error(resp::wrong_arity(how.name)));
  Pipeline& pipeline = session.pipeline_;
  const std::uint64_t way = plan.footprint.way;
  if (!pipeline.admits({.way = way, .everything = true})) {
    if (call.keys.size() > most_keys_checked) return false;
    for (const cluster::KeyPosition& key : call.keys) {
      if (!pipeline.admits(
              {.way = way, .slot = cluster::slot_of(call.words[key.word]), .key = call.words[key.word]}))
        return false;
    }
  }
  Pending& whole = place();
  whole.request = std::move(wire);
  whole.scatter = &how;
  whole.fan_out = whole.unfinished = static_cast<std::uint32_t>(call.keys.size());
  // Each piece is its command's head, and then its own words as the client wrote them.
  const resp::Frame head = resp::Writer{}.array(1 + how.words).bulk(how.piece).take();
  const auto end_of = [&](std::size_t word) { return std::to_address(call.words[word].end()) + 2; };
  io::Bytes wires = io::Bytes::uninitialised(whole.request.size() + head.size() * call.keys.size());
  for (const cluster::KeyPosition& key : call.keys) {
    char* const words = std::copy(head.begin(), head.end(), wires.data());
    const char* const end = std::copy(end_of(key.word - 1), end_of(key.word + how.words - 1), words);
    Pending& piece = place();
    piece.whole = &whole;
    piece.wire = wires.slice(0, static_cast<std::size_t>(end - wires.data()));
    wires.remove_prefix(piece.wire.size());
    piece.slot = cluster::slot_of(call.words[key.word]);
    submit(piece, {.way = way, .slot = piece.slot, .key = call.words[key.word]},
           replica_for({&key, 1}, piece.slot));
  }
  return true;
}

template <class AnyJob>
bool Dispatch::spawn(std::uint64_t way, AnyJob job) {
  plan.footprint.way = way;
  if (!session.pipeline_.admits(plan.footprint)) return false;
  Pending& pending = place();
  pending.request = std::move(wire);
  pending.waits = waits_;
  pending.is_short_job = call.spec != nullptr && call.spec->is(Trait::short_reply);
  session.pipeline_.start(pending, plan.footprint);
  const io::FanOutCounter::Use use{io::FanOutCounter::open()};
  worker_.spawn(run_job(pending, call, std::move(job)));
  return true;
}

bool Dispatch::run(std::uint64_t way, Job job) { return spawn(way, std::move(job)); }

bool Dispatch::run_for_bytes(std::uint64_t way, BytesJob job) { return spawn(way, std::move(job)); }

bool Dispatch::run_alone(Reply (*job)(Session&, Call)) {
  return run(Footprint::alone, [job, &client = session](Call own) { return job(client, own); });
}

Parked* Dispatch::park(std::uint64_t way) {
  plan.footprint.way = way;
  plan.footprint.holds_slot = true;
  if (!session.pipeline_.admits(plan.footprint)) return nullptr;
  Pending& pending = place();
  pending.request = std::move(wire);
  session.pipeline_.start(pending, plan.footprint);
  return &pending;
}

bool Dispatch::serve_as(resp::Words words) {
  io::Bytes request = resp::request(words);
  resp::RequestParser{}.parse(request.view(), worker_.scratch().request);
  return Dispatch{session, std::move(request), nullptr}.start();
}

Pending& Dispatch::place() {
  Pending& pending = again_ != nullptr ? *again_ : session.pipeline_.push();
  if (again_ != nullptr) {
    pending.wire = {};
    pending.preamble = 0;
    pending.patient = true;
    pending.settle = nullptr;
    pending.trusted_until = io::Instant::max();
    pending.sample = false;
    pending.sequel = nullptr;
  }
  pending.session = &session;
  pending.protocol = call.protocol;
  pending.line = line_for(call.protocol);
  pending.writes = writes_;
  pending.followed = followed;
  pending.is_cached_read = is_cached_read;
  pending.changes_nothing_cached = changes_nothing_cached;
  pending.translated = transaction && !transaction->translated.empty() ? call.spec : translated_;
  if (transaction) pending.transaction = transaction;
  return pending;
}

void Dispatch::submit(Pending& pending, const Footprint& footprint, const config::Address* replica) {
  if (expected_size_ > 0) session.share_.recount(pending.counted_size, expected_size_);
  pending.node = replica;
  if (replica != nullptr)
    pending.line = call.protocol == resp::Protocol::resp3 ? cluster::Line::replica3 : cluster::Line::replica2;
  pending.origin = &session;
  pending.key = footprint.key;
  pending.fan_out += 1 + pending.preamble;
  session.pipeline_.start(pending, footprint);
  worker_.router().submit(pending);
}

resp::Frame refuse(Worker& worker, const Call& call, const Refusal& refusal) {
  return resp::error(refusal.text(call, *worker.engine().commands()));
}

}  // namespace keyfan::server
