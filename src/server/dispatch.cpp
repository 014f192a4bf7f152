#include "server/dispatch.hpp"

#include <array>

#include "cluster/errors.hpp"
#include "io/log.hpp"
#include "io/tab.hpp"
#include "resp/framer.hpp"
#include "server/blocking.hpp"
#include "server/call_copy.hpp"
#include "server/commands/common.hpp"
#include "server/pubsub/subscriber.hpp"
#include "server/scripts/calls.hpp"
#include "server/session.hpp"
#include "server/transactions/transaction.hpp"
#include "server/worker.hpp"
#include "strategies/exchange.hpp"
#include "strategies/first_write.hpp"
#include "strategies/grouped/grouped.hpp"
#include "strategies/grouped/mirror.hpp"
#include "strategies/grouped/overwrite.hpp"
#include "strategies/grouped/place.hpp"
#include "strategies/long_reply.hpp"
#include "strategies/several_keys.hpp"

namespace keyfan::server {
namespace {

/// Beyond this many keys, checking each against the commands in flight costs more than waiting for those.
constexpr std::size_t most_keys_checked = 64;

constexpr std::string_view no_auth = "NOAUTH Authentication required.";

bool is_reserved(std::string_view key) { return key.starts_with(parts::reserved_prefix); }

resp::Frame reserved(std::string_view key) {
  return resp::error("ERR key " + io::quoted(key) +
                     " cannot be used: names that start with keyfan: are keyfan's own");
}

/// The first pattern of SORT's BY and GET that names reserved keys. Redis 7.4 follows those within the key's
/// slot.
std::string_view reserved_pattern(const Call& call) {
  if (call.info->name != "sort" && call.info->name != "sort_ro") return {};
  for (std::size_t i = 2; i + 1 < call.words.size(); ++i) {
    const bool takes_pattern = resp::is(call.words[i], "by") || resp::is(call.words[i], "get");
    if (takes_pattern && is_reserved(call.words[i + 1])) return call.words[i + 1];
  }
  return {};
}

/// Redis reads an option's name only up to a NUL byte. In these commands, one that it saw and keyfan did not
/// could block a shared connection or name a key.
bool hides_option(const Call& call) {
  constexpr std::array<std::string_view, 6> commands{"georadius", "georadiusbymember", "sort", "sort_ro",
                                                     "xread",     "xreadgroup"};
  constexpr std::array<std::string_view, 10> options{"block", "by",    "count", "get",       "group",
                                                     "limit", "noack", "store", "storedist", "streams"};
  if (std::ranges::find(commands, call.info->name) == commands.end()) return false;
  return std::ranges::any_of(call.words, [&](std::string_view word) {
    const std::string_view seen = word.substr(0, word.find('\0'));
    return seen != word &&
           std::ranges::any_of(options, [&](std::string_view option) { return resp::is(seen, option); });
  });
}

/// A node routes by `atoi` of a count of keys, so it finds keys behind "1e9" or 2^32 + 1, and would answer
/// MOVED. Gives the request with a count that is wrong in the same way but names no keys; empty if the count
/// is sound.
io::Bytes miscounted(const Call& call) {
  for (const cluster::KeySpec& spec : call.info->key_specs) {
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

Reply by_engine(Session& session, Call call) { return session.worker().engine().execute(call); }

Reply as_first_write(Session& session, Call call) {
  return strategies::first_write::execute(session.worker().engine(), call);
}

/// Gives the job its own copy of what the call only views.
io::Task<> run_job(Pending& pending, Call call, Reply (*job)(Session&, Call)) {
  const CallCopy copy{call};
  call = copy.call();
  const io::Tab tab = io::Tab::current();
  io::Clock& clock = pending.session->worker().engine().sender().clock();
  auto reply = co_await io::attempt(job(*pending.session, call));
  if (!reply) reply.value = resp::error(reply.failure.message);
  io::Bytes bytes = io::Bytes::uninitialised(reply->size());
  for (std::size_t at = 0; at < bytes.size(); at += strategies::LongReply::stride) {
    // A subscriber's messages would overtake the reply.
    if (at > 0 && !pending.session->subscriber) co_await strategies::give_way(clock);
    reply->copy(bytes.data() + at, strategies::LongReply::stride, at);
  }
  pending.fan_out += tab.close();
  pending.finish(std::move(bytes));
  co_return {};
}

}  // namespace

Dispatch::Dispatch(Session& session, io::Bytes request, Pending* again)
    : session_(session), worker_(session.worker_), request_(std::move(request)), again_(again) {
  call_.words = worker_.scratch().request.words;
  call_.protocol = session.protocol;
}

bool Dispatch::run() {
  const cluster::CommandTable* commands = worker_.knowledge().commands.get();
  call_.info = commands == nullptr ? nullptr : commands->find(call_.words);
  if (call_.info == nullptr) return unknown();
  const cluster::CommandInfo& info = *call_.info;
  if (!info.accepts(call_.words.size())) {
    const std::string error = resp::wrong_arity(info.name);
    return answer(info.name == "exec" ? refuse_exec(session_, error) : resp::error(error));
  }
  session_.client.last_command = &info;
  if (!session_.client.authenticated && !info.has("no_auth")) return answer(resp::error(no_auth));
  if (session_.subscriber) [[unlikely]] {
    if (session_.subscriber->is_changing()) return false;
    if (const auto reply = session_.subscriber->intercept(call_)) return answer(*reply);
  }
  const Route route = worker_.route(call_);
  if (!route.refusal.empty()) {
    return answer(resp::error("ERR keyfan does not serve " + resp::upper_case(info.name) + ": " +
                              std::string{route.refusal}));
  }

  std::vector<cluster::KeyPosition>& keys = worker_.scratch().keys;
  info.find_keys(call_.words, keys);
  call_.keys = keys;
  for (const cluster::KeyPosition& key : keys) {
    if (is_reserved(call_.words[key.word]) && !info.has("pubsub"))
      return answer(reserved(call_.words[key.word]));
  }
  if (!info.one_key && hides_option(call_))
    return answer(resp::error("ERR keyfan refuses an option whose name is followed by a NUL byte"));
  if (!info.one_key && !reserved_pattern(call_).empty()) return answer(reserved(reserved_pattern(call_)));
  // `one_key` and `several_keys` look the rules up in any case. A channel is under none.
  if (session_.queuing || route.local != nullptr || route.blocks || route.script) {
    if (!keys.empty() && (route.local == nullptr || !info.has("pubsub"))) find_sheet();
  }
  if (session_.queuing && again_ == nullptr && !skips_queue(call_)) [[unlikely]]
    return answer(enqueue(session_, call_, request_.view()));
  if (route.local != nullptr) return local(*route.local);
  if (io::Bytes request = keys.empty() ? miscounted(call_) : io::Bytes{}; !request.empty()) {
    request_ = std::move(request);
    return forward({});
  }
  if (route.blocks && may_block(call_)) return run_alone({.everything = true}, run_blocking);
  // Writes that have arrived still run, as they would have on Redis.
  if (session_.gone_ && info.read_only) return answer({});
  if (route.script) return script();
  // Without keys its words are amiss, and Redis is the one to say how.
  if (keys.empty()) return forward({.slot = cluster::slot_of(call_.words[call_.words.size() > 1 ? 1 : 0])});
  return keys.size() == 1 ? one_key() : several_keys();
}

bool Dispatch::unknown() {
  // A web page can make a browser send HTTP here, with commands in the body.
  if (resp::is(call_.words[0], "post") || resp::is(call_.words[0], "host:")) {
    session_.close_after_replies();
    is_dropped_ = true;
    return true;
  }
  if (const auto& commands = worker_.knowledge().commands)
    return answer(resp::error(commands->unknown(call_.words)));
  constexpr std::array<std::string_view, 4> open{"auth", "hello", "quit", "reset"};
  if (!session_.client.authenticated &&
      std::ranges::none_of(open, [&](std::string_view name) { return resp::is(call_.words[0], name); })) {
    return answer(resp::error(no_auth));
  }
  if (const Local* command = offline_command(call_.words)) return local(*command);
  return answer(resp::error("CLUSTERDOWN keyfan has not reached its cluster yet"));
}

bool Dispatch::local(const Local& command) {
  if (command.forward != nullptr) return forward(command.forward(call_));
  return command.answer != nullptr ? answer(command.answer(session_, call_))
                                   : run_alone({.everything = true}, command.run);
}

bool Dispatch::script() {
  if (again_ != nullptr) return run_alone(again_->claim, scripts::run_again);
  if (const std::string error = scripts::refusal(worker_, call_); !error.empty())
    return answer(resp::error(error));
  Claim claim;
  strategies::Shortcut shortcut{.wire = request_, .line = strategies::line_for(call_.protocol)};
  return scripts::shortcut(worker_, call_, claim, shortcut) ? take_shortcut(shortcut, claim)
                                                            : run_alone(claim, scripts::run);
}

const parts::LiveRule* Dispatch::rule_for(std::string_view key) const {
  const parts::LiveRule* rule = worker_.engine().rules()->find(key);
  if (rule == nullptr || !session_.transaction) return rule;
  // A copy may still lack a write that ran before WATCH, and so did not break it.
  const strategies::Strategy& strategy = strategies::strategy_of(*rule);
  return call_.info->read_only && !strategy.splits && !strategy.packs ? nullptr : rule;
}

bool Dispatch::may_erase_object() const {
  const strategies::Engine& engine = worker_.engine();
  return !call_.info->read_only && engine.rules()->has_objects() &&
         !strategies::grouped::overwrite_refusal(engine, call_).empty();
}

bool Dispatch::one_key() {
  std::string_view key = call_.key();
  const parts::LiveRule* rule = rule_for(key);
  // Commands on a grouped key keep their order with those on its object, unless they take it for an object
  // itself. While its rule is new, one from before the rule may be in flight under the key's own name.
  const bool is_grouped = strategies::grouped::groups(rule);
  if (is_grouped && !call_.info->has("@hash")) key = strategies::grouped::place_of(*rule, key).object;
  const Claim claim{.slot = cluster::slot_of(key), .everything = is_grouped && !rule->active, .key = key};
  strategies::Engine& engine = worker_.engine();
  const config::Rule* keeper = engine.rules()->keeper(call_.key());
  sheet_ = worker_.ledger.sheet(keeper, rule);
  if (session_.transaction) find_sheet();  // `rule_for` may have passed over the rule.
  // What the proxy keeps may lack a write that ran before WATCH, and so did not break it.
  if (keeper != nullptr && again_ == nullptr && !session_.transaction) {
    if (const auto diverted = divert(*keeper, claim)) return *diverted;
  }
  if (strategies::grouped::writes_draining_object(engine, call_)) return run_alone(claim, by_engine);
  if (may_erase_object()) [[unlikely]] {
    const auto guarded = rule == nullptr ? strategies::grouped::sparing_objects(engine, call_) : std::nullopt;
    if (guarded) {
      strategies::Shortcut shortcut{.slot = claim.slot, .line = strategies::line_for(call_.protocol)};
      strategies::send_as(*guarded, shortcut);
      return take_shortcut(shortcut, claim);
    }
    // A packing rule's shortcut makes the check itself.
    if (rule == nullptr || !strategies::strategy_of(*rule).packs) return run_alone(claim, by_engine);
  }
  if (rule == nullptr) return forward(claim);
  if (const std::string error = engine.refusal(call_, *rule); !error.empty())
    return answer(resp::error(error));
  if (strategies::first_write::may_be(engine, call_, *rule)) return run_alone(claim, as_first_write);

  strategies::Shortcut shortcut{
      .wire = request_, .slot = claim.slot, .line = strategies::line_for(call_.protocol)};
  const bool is_new_way = strategies::strategy_of(*rule).shortcut(engine, call_, *rule, shortcut) &&
                          (again_ == nullptr || again_->claim.way != shortcut.way);
  return is_new_way ? take_shortcut(shortcut, claim) : run_alone(claim, by_engine);
}

bool Dispatch::several_keys() {
  const bool keeps_any = worker_.engine().rules()->keeps_any();
  if (keeps_any || session_.transaction) find_sheet();
  if (keeps_any && !session_.transaction) {
    if (const auto diverted = divert_several()) return *diverted;
  }
  const bool has_rule = std::ranges::any_of(
      call_.keys, [&](const auto& key) { return rule_for(call_.words[key.word]) != nullptr; });
  if (has_rule) find_sheet();
  Claim claim{.slot = cluster::slot_of(call_.key()), .everything = !strategies::is_in_one_slot(call_)};
  if (has_rule || may_erase_object() ||
      strategies::grouped::writes_draining_object(worker_.engine(), call_)) {
    claim.everything |= strategies::grouped::has_key(worker_.engine(), call_);
    return run_alone(claim, by_engine);
  }
  if (!claim.everything) {
    claim.way = call_.info->read_only ? Claim::several_reads : Claim::alone;
    return forward(claim);
  }
  const strategies::Scatter* how = strategies::scatter_for(call_.info->name);
  return how != nullptr ? scatter(*how) : run_alone(claim, by_engine);
}

bool Dispatch::forward(const Claim& claim) {
  if (!session_.pipeline_.admits(claim)) return false;
  Pending& pending = place();
  pending.wire = std::move(request_);
  pending.slot = claim.slot;
  submit(pending, claim);
  return true;
}

bool Dispatch::take_shortcut(strategies::Shortcut& shortcut, Claim claim) {
  claim.way = shortcut.way;
  if (!session_.pipeline_.admits(claim)) return false;
  Pending& pending = place();
  pending.request = std::move(request_);
  pending.wire = std::move(shortcut.wire);
  pending.slot = shortcut.slot;
  pending.line = shortcut.line;
  pending.preamble = shortcut.preamble;
  pending.patient = shortcut.patient;
  pending.settle = shortcut.settle;
  pending.trusted_until = shortcut.trusted_until;
  pending.sample = shortcut.sample;
  submit(pending, claim);
  return true;
}

bool Dispatch::scatter(const strategies::Scatter& how) {
  if ((call_.words.size() - 1) % how.words != 0) return answer(resp::error(resp::wrong_arity(how.name)));
  Pipeline& pipeline = session_.pipeline_;
  if (!pipeline.admits({.everything = true})) {
    if (call_.keys.size() > most_keys_checked) return false;
    for (const cluster::KeyPosition& key : call_.keys) {
      if (!pipeline.admits({.slot = cluster::slot_of(call_.words[key.word]), .key = call_.words[key.word]}))
        return false;
    }
  }
  Pending& whole = place();
  whole.request = std::move(request_);
  whole.scatter = &how;
  whole.fan_out = whole.unfinished = static_cast<std::uint32_t>(call_.keys.size());
  // Each piece is its command's head, and then its own words as the client wrote them.
  const resp::Frame head = resp::Writer{}.array(1 + how.words).bulk(how.piece).take();
  const auto end_of = [&](std::size_t word) { return std::to_address(call_.words[word].end()) + 2; };
  io::Bytes wires = io::Bytes::uninitialised(whole.request.size() + head.size() * call_.keys.size());
  for (const cluster::KeyPosition& key : call_.keys) {
    char* const words = std::copy(head.begin(), head.end(), wires.data());
    const char* const end = std::copy(end_of(key.word - 1), end_of(key.word + how.words - 1), words);
    Pending& piece = place();
    piece.whole = &whole;
    piece.wire = wires.slice(0, static_cast<std::size_t>(end - wires.data()));
    wires.remove_prefix(piece.wire.size());
    piece.slot = cluster::slot_of(call_.words[key.word]);
    submit(piece, {.slot = piece.slot, .key = call_.words[key.word]});
  }
  return true;
}

bool Dispatch::run_alone(Claim claim, Reply (*job)(Session&, Call)) {
  claim.way = Claim::alone;
  if (!session_.pipeline_.admits(claim)) return false;
  Pending& pending = place();
  pending.request = std::move(request_);
  if (job != by_engine && job != as_first_write)
    pending.writes = call_.info != nullptr && worker_.route(call_).writes;
  pending.waits = job == run_blocking || job == wait;
  session_.pipeline_.start(pending, claim);
  spawn(run_job(pending, call_, job));
  return true;
}

bool Dispatch::answer(const resp::Frame& reply) {
  if (session_.queuing && again_ == nullptr && resp::is_error(reply)) doom(session_, call_);
  session_.pipeline_.answer(again_ != nullptr ? *again_ : session_.pipeline_.push(), io::Bytes::copy(reply));
  return true;
}

void Dispatch::find_sheet() {
  const parts::RuleSet& rules = *worker_.engine().rules();
  for (const cluster::KeyPosition& key : call_.keys) {
    if (sheet_ != nullptr) return;
    sheet_ = worker_.ledger.sheet(rules.keeper(call_.words[key.word]), rules.find(call_.words[key.word]));
  }
}

void Dispatch::spawn(io::Task<> job) {
  const io::Tab::Use use{io::Tab::open()};
  worker_.spawn(std::move(job));
}

Pending& Dispatch::place() {
  Pending& pending = again_ != nullptr ? *again_ : session_.pipeline_.push();
  if (again_ != nullptr) {
    pending.preamble = 0;
    pending.patient = true;
    pending.settle = nullptr;
    pending.trusted_until = io::Instant::max();
    pending.sample = false;
  } else {
    pending.followed = followed_;
  }
  pending.session = &session_;
  pending.protocol = call_.protocol;
  pending.line = strategies::line_for(call_.protocol);
  pending.writes = call_.info == nullptr || !call_.info->read_only;
  return pending;
}

void Dispatch::submit(Pending& pending, const Claim& claim) {
  pending.origin = &session_;
  pending.key = claim.key;
  pending.fan_out += 1 + pending.preamble;
  session_.pipeline_.start(pending, claim);
  worker_.router().submit(pending);
}

}  // namespace keyfan::server
