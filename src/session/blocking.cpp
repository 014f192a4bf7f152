#include "session/blocking.hpp"

#include <list>
#include "cluster/private_line.hpp"
#include "cluster/redirect.hpp"
#include "engine/wait_terms.hpp"
#include "rules/database.hpp"
#include "session/block.hpp"
#include "session/lookout.hpp"
#include "session/session.hpp"
#include "session/worker.hpp"

namespace keyfan::server {
namespace {

using namespace std::chrono_literals;
using cluster::PrivateLine;
using std::chrono::milliseconds;
using Shape = Blocking::Shape;
using Words = std::vector<std::string>;

/// Between two looks for a split key, while the node waits for a plain one.
constexpr io::Duration split_gap = 1s;
/// Between two looks at a key on which the node cannot wait.
constexpr io::Duration poll_gap = 50ms;
/// Where a wait cannot be cut short, the node is asked to wait this long at a time. Hanging up on it could
/// lose an element.
constexpr io::Duration slice = 500ms;
/// In milliseconds, about 30 years. A longer timeout is left to the node.
constexpr std::int64_t longest_timeout = 1'000'000'000'000;

/// Runs the form that does not wait, and gives the blocking command's reply, or a null. A key that has become
/// another type only keeps a client `waiting`.
Reply take(Engine& engine, const Call& call, const WaitTerms& terms, Words words, bool waiting) {
  const Shape shape = terms.blocking->shape;
  if (shape != Shape::each_key) {
    const auto timeout = words.begin() + static_cast<std::ptrdiff_t>(terms.timeout_at);
    words.erase(shape == Shape::stream ? timeout - 1 : timeout, timeout + 1);
    words[0] = terms.blocking->without_wait;
    resp::Frame reply = co_await engine.execute(std::move(words), call.protocol);
    if (!waiting || shape != Shape::counted || !resp::is_wrong_type(reply)) co_return std::move(reply);
    co_return resp::Writer{call.protocol}.null_array().take();
  }
  for (const cluster::KeyPosition& key : call.keys) {
    Words pop{std::string{terms.blocking->without_wait}, words[key.word]};
    resp::Frame reply = co_await engine.execute(std::move(pop), call.protocol);
    if (resp::is_null(reply) || reply == "*0\r\n" || (waiting && resp::is_wrong_type(reply))) continue;
    if (resp::is_error(reply)) co_return std::move(reply);
    const auto popped = reply.starts_with('*') ? resp::open_collection(reply) : resp::Collection{1, reply};
    co_return resp::Writer{}.array(1 + popped.count).bulk(words[key.word]).raw(popped.body).take();
  }
  co_return resp::Writer{call.protocol}.null_array().take();
}

/// One blocking command, from its start to its reply.
class Wait {
 public:
  Wait(Session& session, const Call& call)
      : session_(session),
        worker_(session.worker()),
        call_(call),
        terms_(call),
        words_(call.words.begin(), call.words.end()) {
    const std::int64_t timeout = terms_.timeout.value_or(0);
    if (timeout > 0 && timeout <= longest_timeout) deadline_ = now() + milliseconds{timeout};
    block_.interrupt = [this] {
      const bool has_left = block_.ending == Block::Ending::departure;
      if (line_ && (has_left || !is_in_slices_)) line_->interrupt(has_left);
    };
    block_.reconsider = [this] {
      if (has_come_under_rule()) recall();
    };
    session.block = &block_;
  }
  Wait(const Wait&) = delete;
  Wait& operator=(const Wait&) = delete;
  ~Wait() { session_.block = nullptr; }

  Reply run() {
    if (terms_.timeout && call_.spec->name == "xread") co_await pin_latest_ids();
    resp::Frame reply = nothing();
    if (!has_come_under_rule()) reply = co_await at_node(deadline_);
    if (has_come_under_rule() && (resp::is_null(reply) || resp::is_wrong_type(reply)))
      reply = co_await through_engine();
    if (!resp::is_null(reply)) co_return std::move(reply);
    if (block_.ending == Block::Ending::error)
      co_return resp::error("UNBLOCKED client unblocked via CLIENT UNBLOCK");
    if (block_.ending == Block::Ending::shutdown) co_return turn_away(session_);
    if (block_.ending != Block::Ending::departure) co_return nothing();
    // Redis hangs up on a blocked client that has closed its side, without a word.
    session_.close_after_replies();
    co_return resp::Frame{};
  }

  /// The commands behind a blocking one count on its having run, so they are dropped with it.
  static resp::Frame turn_away(Session& session) {
    session.close_after_replies();
    return resp::error(io::not_run("the connection is closing"));
  }

 private:
  [[nodiscard]] io::Instant now() const { return worker_.loop().now(); }
  [[nodiscard]] bool is_ended() const { return block_.ending != Block::Ending::none; }
  /// The wait can no longer be left to the node, where a split key wakes nobody and takes no element.
  [[nodiscard]] bool has_come_under_rule() const {
    return !is_through_engine_ && blocks_on_split_keys(worker_.engine(), call_);
  }
  [[nodiscard]] resp::Frame nothing() const { return resp::Writer{call_.protocol}.null_array().take(); }

  void recall() {
    if (line_ && !is_in_slices_) line_->recall();
  }

  /// Replaces each `$` with the id that it means now, so that sending the command again skips no entry.
  io::Task<> pin_latest_ids() {
    const std::size_t count = call_.keys.size();
    if (call_.keys[0].word + 2 * count != words_.size()) co_return {};
    const bool may_be_split = hiding_rule(call_, *worker_.engine().rules()) != nullptr;
    std::vector<Reply> looks;
    std::vector<std::size_t> places;
    for (const cluster::KeyPosition& key : call_.keys) {
      if (words_[key.word + count] != "$") continue;
      places.push_back(key.word + count);
      Words look{"XREVRANGE", words_[key.word], "+", "-", "COUNT", "1"};
      // Past the engine where that is safe, since the copies of a replicated key may lag.
      looks.push_back(may_be_split ? worker_.engine().execute(std::move(look))
                                   : cluster::frame(worker_.router(),
                                                    cluster::Command{cluster::slot_of(call_.key()), look}));
    }
    const std::vector<resp::Frame> replies = co_await io::all(std::move(looks));
    for (std::size_t i = 0; i < places.size(); ++i) {
      if (resp::is_wrong_type(replies[i])) continue;
      const resp::Value latest = resp::Value::parse(replies[i]);
      if (latest.is_error()) co_await io::fail(latest.text);
      words_[places[i]] = latest.items.empty() ? "0-0" : latest[0][0].text;
    }
    co_return {};
  }

  Reply through_engine() {
    is_through_engine_ = true;
    for (io::Instant turned_back = io::Instant::min(); !is_ended();) {
      resp::Frame reply = co_await take(worker_.engine(), call_, terms_, words_, block_.waiting);
      if (!resp::is_null(reply)) co_return std::move(reply);
      if (now() >= deadline_) break;
      // A node would take a packed destination for absent.
      if (terms_.blocking->shape == Shape::move &&
          has_key_that(&FormTraits::packs, call_, *worker_.engine().rules())) {
        co_await await_source();
        continue;
      }
      reply = co_await at_node_until_split();
      if (resp::is_null(reply)) continue;
      // A descriptor is a stream, so what woke a reader of streams is read again through the engine.
      const bool is_hint = resp::is_error(reply) ? resp::is_wrong_type(reply) : call_.spec->name == "xread";
      if (terms_.blocking->shape == Shape::move && !resp::is_error(reply)) sample_destination();
      if (!is_hint) co_return std::move(reply);
      // A node also says WRONGTYPE when an element arrives for a split destination, so the first time is no
      // cause to rest.
      block_.waiting = true;
      if (std::exchange(turned_back, now()) + poll_gap <= now() || !resp::is_error(reply)) continue;
      co_await io::sleep(worker_.loop(), std::min(poll_gap, deadline_ - now()));
    }
    co_return nothing();
  }

  Reply at_node_until_split() {
    const auto sources = call_.keys.first(terms_.blocking->shape == Shape::move ? 1 : call_.keys.size());
    // A descriptor is a stream.
    const Lookout::Wake wake = [this](std::string_view type) {
      if (type == "stream") recall();
    };
    std::list<Lookout::Post> posts;
    for (const cluster::KeyPosition& key : sources) {
      if (!terms_.is_stream()) posts.emplace_back(worker_.engine(), words_[key.word], split_gap, wake);
    }
    co_return co_await at_node(deadline_);
  }

  /// Ends once the first key may exist, or the wait is over.
  io::Task<> await_source() {
    bool may_exist = false;
    const Lookout::Post post{worker_.engine(), words_[call_.keys[0].word], poll_gap,
                             [&](std::string_view) { may_exist = true; }};
    block_.waiting = true;
    while (!may_exist && !is_ended() && now() < deadline_)
      co_await io::sleep(worker_.loop(), std::min(poll_gap / 2, deadline_ - now()));
    co_return {};
  }

  void sample_destination() {
    Engine& engine = worker_.engine();
    const LiveRule* rule = engine.rules()->find(call_.key(1));
    if (traits_of(rule).splits_kind(parts::Kind::list) && engine.should_sample(call_, *rule))
      engine.sample(call_.key(1));
  }

  /// Sets the timeout among the words to what is left, and gives that.
  io::Duration wait_until(io::Instant end) {
    if (end == io::Instant::max()) return PrivateLine::forever;
    const milliseconds left = std::max(1ms, std::chrono::ceil<milliseconds>(end - now()));
    // Redis 7.0 rounds seconds down, and 0 has no end.
    words_[terms_.timeout_at] = std::to_string(left.count()) + (terms_.is_stream() ? "" : ".5e-3");
    return left;
  }

  /// Has the node that serves the keys wait until `end`.
  Reply at_node(io::Instant end) {
    const cluster::Slot slot = cluster::slot_of(call_.key());
    cluster::PrivateLines& lines = worker_.private_lines();
    const std::function<void()> waiting = [this] { block_.waiting = true; };
    for (cluster::Pursuit pursuit{lines, slot, call_.protocol};;) {
      const std::shared_ptr<PrivateLine> line = co_await pursuit.line();
      if (is_ended() || has_come_under_rule()) {
        lines.give(line);
        co_return nothing();
      }
      const io::Instant started = now();
      is_in_slices_ = terms_.timeout && (worker_.knowledge().lacks_unblock || lines.has_hung_up());
      const io::Instant until = is_in_slices_ ? std::min(end, started + slice) : end;
      const io::Duration longest = wait_until(until);
      cluster::Command command{slot, words_};
      line_ = line;
      resp::Frame reply = co_await line->block(std::move(command), longest, waiting);
      line_ = nullptr;

      // Empty keys of a migrating slot count as being on two nodes, for as long as the migration takes.
      const bool is_split = cluster::is_split_by_migration(reply);
      bool outwaits = is_split && now() < end;
      if (is_split && !outwaits && call_.key().starts_with(Database::start)) {
        outwaits = co_await has_a_key();
        if (!outwaits) reply = nothing();
      }
      if (outwaits || (line->has_sent() && now() - started > poll_gap)) pursuit.renew();
      const bool again = co_await pursuit.goes_on(*line, reply);
      // A node that ceases to be a primary closes the connection behind this error.
      if (!reply.starts_with("-UNBLOCKED ")) lines.give(line);
      if (until < end && resp::is_null(reply)) continue;
      if (!again) co_return co_await settle(std::move(reply));
      if (is_split) co_await io::sleep(worker_.loop(), poll_gap);
    }
  }

  /// Key by key, which a migrating slot allows.
  io::Task<bool> has_a_key() {
    std::vector<cluster::Command> looks;
    for (const cluster::KeyPosition& key : call_.keys)
      looks.push_back(cluster::Command::on_key("EXISTS", call_.words[key.word]));
    const std::vector<resp::Frame> counts = co_await cluster::frames(worker_.router(), std::move(looks));
    co_return std::ranges::count(counts, resp::integer(0)) < std::ssize(counts);
  }

  Reply settle(resp::Frame reply) {
    const bool failed = resp::is_error(reply);
    if (resp::is_null(reply) || (failed && !resp::fault_of(reply).may_have_run())) co_return std::move(reply);
    const std::span<const Call> one{&call_, 1};
    co_return co_await worker_.engine().complete(one, std::move(reply));
  }

  Session& session_;
  Worker& worker_;
  const Call& call_;
  WaitTerms terms_;
  Words words_;
  io::Instant deadline_ = io::Instant::max();
  Block block_;
  std::shared_ptr<PrivateLine> line_;  ///< Set while the command is on it.
  bool is_through_engine_ = false;
  bool is_in_slices_ = false;
};

Reply fault_of(Worker& worker, Call call) {
  const cluster::Slot slot{};
  cluster::Command exec{slot, "EXEC"};
  exec.after(cluster::Command{slot, "MULTI"})
      .after(cluster::Command{slot, call.words})
      .speaking(call.protocol);
  const resp::Frame reply = co_await cluster::frame(worker.router(), std::move(exec));
  co_return resp::is_error(reply) ? reply : resp::Frame{resp::open_collection(reply).body};
}

}  // namespace

bool blocks_on_split_keys(const Engine& engine, const Call& call) {
  return hiding_rule(call, *engine.rules()) != nullptr && WaitTerms{call}.timeout.has_value();
}

Reply run_without_blocking(Engine& engine, Call call) {
  const WaitTerms terms{call};
  Words words(call.words.begin(), call.words.end());
  co_return co_await take(engine, call, terms, std::move(words), false);
}

Reply run_blocking(Session& session, Call call) {
  // Its words are amiss, and Redis is the one to say how. Whatever it makes of them must not block a shared
  // line.
  if (call.keys.empty()) co_return co_await fault_of(session.worker(), call);
  if (session.is_leaving()) co_return Wait::turn_away(session);
  if (!call.is_in_one_slot()) co_return resp::error(resp::cross_slot);
  Wait wait{session, call};
  auto reply = co_await io::attempt(wait.run());
  co_return reply ? std::move(*reply) : resp::error(reply.failure.message);
}

}  // namespace keyfan::server
