#include "cache/cache.hpp"

#include "cache/field_life.hpp"
#include "engine/exchange.hpp"
#include "forms/fields/field_form.hpp"
#include "io/fan_out.hpp"
#include "multikey/scatter.hpp"
#include "resp/framer.hpp"

namespace keyfan::cache {
namespace {

const config::Cache* settings_for(const RuleSet& rules, std::string_view key) {
  return cache_of(rules.cache_rule(key));
}

/// How long a reply may be served. It is reckoned from before the TTL was asked for, so it is never late.
class Life {
 public:
  Life(io::Instant start, io::Instant& until) : start_(start), until_(until) {}

  void cut_to(parts::Millis left) {
    // In milliseconds, since a far expiry overflows the clock's own unit.
    if (left < std::chrono::ceil<parts::Millis>(until_ - start_))
      until_ = start_ + std::max(left, parts::Millis{});
  }
  void cut_to(std::string_view pttl_reply) {
    const std::int64_t left = resp::to_integer(resp::payload(pttl_reply)).value_or(0);
    if (left >= 0) cut_to(parts::Millis{left});
  }
  void end() { until_ = start_; }

 private:
  io::Instant start_;
  io::Instant& until_;
};

}  // namespace

struct Cache::Fill {
  struct End : std::suspend_always {
    void await_suspend(std::coroutine_handle<> self) const { fill->waiting.emplace_back(self); }
    Fill* fill;
  };

  Kept kept;
  std::vector<io::Sleeper> waiting;
};

bool Cache::serves(const Call& call, cluster::Slot slot) const {
  return call.spec->is(Trait::repeatable) && witnesses_.tracker.follows(engine_.rules().get()) &&
         witnesses_.tracker.hears(slot, engine_.recent);
}

const io::Bytes* Cache::find(std::string_view request, resp::Protocol protocol) {
  const Kept* kept = shelf_.find(request, protocol);
  if (kept == nullptr || engine_.recent >= kept->until || !kept->freshness.holds(witnesses_, engine_.recent))
    return nullptr;
  hits_.add(1);
  return &kept->reply;
}

io::Task<io::Bytes> Cache::read(Call call, io::Bytes request, io::Duration ttl) {
  const io::Instant arrived = now();
  const std::pair name{call.protocol, request.view()};
  // Twice at most, since the second fill began after this read did.
  for (auto found = fills_.find(name);
       found != fills_.end() && found->second->kept.freshness.holds(witnesses_, now());
       found = fills_.find(name)) {
    const std::shared_ptr<Fill> joined = found->second;
    Fill::End end{{}, joined.get()};
    co_await end;
    // WRONGTYPE tells of the key, and so expires with it. Any other error would only come again.
    const std::string_view shared = joined->kept.reply.view();
    if (arrived > joined->kept.until && (!resp::is_error(shared) || resp::is_wrong_type(shared))) continue;
    hits_.add(1);
    co_return joined->kept.reply;
  }

  misses_.add(1);
  const auto fill = std::make_shared<Fill>();
  Kept& kept = fill->kept;
  kept.until = now() + ttl;
  fills_.erase(name);  // Its name views another request.
  fills_.emplace(name, fill);
  auto reply = co_await io::attempt(fetch(call, request, kept));
  kept.reply = reply ? std::move(*reply) : io::Bytes::copy(resp::error(reply.failure.message));
  if (const auto own = fills_.find(name); own != fills_.end() && own->second == fill) fills_.erase(own);

  const io::Instant ended = now();
  if (!resp::is_error(kept.reply.view()) && ended < kept.until && kept.freshness.holds(witnesses_, ended))
    shelf_.put(request.view(), call.protocol, kept, ended);
  for (const io::Sleeper& reader : fill->waiting) reader();
  co_return kept.reply;
}

/// Each name enters the freshness before anything is read from it. The TTL is read before the value, which
/// may expire in between.
io::Task<io::Bytes> Cache::fetch(const Call& call, const io::Bytes& request, Kept& kept) {
  const RuleSet& rules = *engine_.rules();
  const Changes::Place own = Changes::place_of(call.key());
  kept.freshness.add(witnesses_, own);
  if (!witnesses_.tracker.follows(&rules)) kept.until = now();

  const LiveRule* rule = rules.find(call.key());
  // Not from a copy, which may still be old when the key's own node has told of a change.
  if (traits_of(rule).hides_keys()) return fetch_by_rule(call, kept);
  if (shows_fields(engine_, call)) return fetch_fields(call, request, kept);
  return fetch_plain({.wire = request, .slot = own.slot, .line = line_for(call.protocol)}, call.key(), kept);
}

io::Task<io::Bytes> Cache::fetch_fields(Call call, io::Bytes request, Kept& kept) {
  Life life{now(), kept.until};
  const parts::Millis left = co_await life_of_fields(engine_, call, false);
  life.cut_to(left);
  Shortcut read{
      .wire = std::move(request), .slot = cluster::slot_of(call.key()), .line = line_for(call.protocol)};
  co_return co_await fetch_plain(std::move(read), call.key(), kept);
}

io::Task<io::Bytes> Cache::fetch_plain(Shortcut read, std::string_view key, Kept& kept) {
  Life life{now(), kept.until};
  const std::array<std::string_view, 2> pttl{"PTTL", key};
  Exchange ttl{engine_.sender(), {.wire = resp::request(pttl), .slot = read.slot, .line = read.line}};
  Exchange value{engine_.sender(), read};
  const io::Bytes left = co_await ttl.reply();
  life.cut_to(left.view());
  co_return co_await value.reply();
}

io::Task<io::Bytes> Cache::fetch_by_rule(Call call, Kept& kept) {
  Life life{now(), kept.until};
  const auto rules = engine_.rules();
  const std::string_view key = call.key();
  const LiveRule* rule = rules->find(key);
  std::string_view holder = key;
  const Form& form = form_of(*rule);
  if (form.is_hosted) {
    holder = form.host(*rule, key);
    kept.freshness.add(witnesses_, Changes::place_of(holder));
    rule = rules->find(holder);
    if (traits_of(rule).copies) life.end();
  } else if (const auto place = bucket_place(*rules, key)) {
    kept.freshness.add(witnesses_, Changes::place_of(place->hash));
  }
  const bool splits = traits_of(rule).splits;
  if (splits) {
    const parts::Seen seen = co_await engine_.store().open(std::string{holder});
    if (seen->expires) life.cut_to(*seen->expires - seen->now);
    if (seen->descriptor) {
      const parts::Layout& layout = seen->descriptor->layout;
      kept.freshness.add(witnesses_, {Changes::stripe_of(parts::text_of(layout.id)), cluster::slot_of(key)});
      kept.freshness.spread();
      if (layout.rule != rule->number) life.end();  // Its parts may not be tracked.
    }
  }
  if (!splits || form.is_hosted) {
    std::vector<std::string> pttl{"PTTL", std::string{key}};
    const resp::Frame left = co_await engine_.step(std::move(pttl));
    life.cut_to(left);
  }
  if (shows_fields(engine_, call)) {
    const parts::Millis left = co_await life_of_fields(engine_, call, splits && !form.is_hosted);
    life.cut_to(left);
  }
  const resp::Frame reply = co_await engine_.execute(call);
  co_return io::Bytes::copy(reply);
}

bool Cache::serves_some(const Call& call) const {
  return (call.spec->name == "mget" || call.spec->name == "exists") && !call.is_in_one_slot() &&
         std::ranges::any_of(call.words.subspan(1), [&](std::string_view key) {
           return settings_for(*engine_.rules(), key) != nullptr && serves(call, cluster::slot_of(key));
         });
}

io::Task<io::Bytes> Cache::read_each(Call call) {
  const Scatter& how = *call.spec->scatter;
  std::vector<io::Task<io::Bytes>> pieces;
  pieces.reserve(call.keys.size());
  for (const std::string_view key : call.words.subspan(1))
    pieces.push_back(read_one(how.piece, key, call.protocol));
  const std::vector<io::Bytes> replies = co_await io::all(std::move(pieces), cluster::default_window);
  std::vector<std::string_view> frames;
  frames.reserve(replies.size());
  for (const io::Bytes& reply : replies) frames.push_back(reply.view());
  co_return merge(how, frames, false, call.protocol);
}

io::Task<io::Bytes> Cache::read_one(std::string_view command, std::string_view key, resp::Protocol protocol) {
  const std::array words{command, key};
  const cluster::KeyPosition position{1, false};
  const Call call{engine_.commands()->named(command), words, {&position, 1}, protocol};
  if (call.spec == nullptr) co_return io::Bytes::copy(resp::error(engine_.commands()->unknown(words)));
  const config::Cache* settings = settings_for(*engine_.rules(), key);
  if (settings == nullptr || !serves(call, cluster::slot_of(key))) {
    const resp::Frame reply = co_await engine_.execute(call);
    co_return io::Bytes::copy(reply);
  }
  const io::Bytes request = resp::request(words);
  if (const io::Bytes* reply = find(request.view(), protocol)) co_return *reply;
  co_return co_await read(call, request, settings->ttl);
}

}  // namespace keyfan::cache
