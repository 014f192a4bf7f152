#include "integration/simulation/world.hpp"

#include <cstdlib>
#include <iostream>
#include <stdexcept>

#include "forms/splitting/split_form.hpp"
#include "parts/locks/lock.hpp"
#include "resp/framer.hpp"
#include "resp/request_parser.hpp"

namespace keyfan::test::simulation {
namespace {

constexpr std::int64_t start_of_2100 = 4'102'444'800'000;

std::string frame_of(const Reply& reply) {
  switch (reply.type) {
    case Reply::Type::null_bulk:
      return "$-1\r\n";
    case Reply::Type::null_array:
      return "*-1\r\n";
    case Reply::Type::bulk:
      return resp::bulk(reply.text);
    case Reply::Type::array: {
      std::string frame = "*" + std::to_string(reply.size()) + "\r\n";
      for (const Reply& element : reply.elements) frame += frame_of(element);
      return frame;
    }
    default:
      return static_cast<char>(reply.type) + reply.text + "\r\n";
  }
}

/// Read once, since that takes longer than a whole schedule.
std::shared_ptr<const Commands> command_table(Client& redis) {
  static const auto table = std::make_shared<const Commands>(
      cluster::CommandTable::parse(frame_of(redis("COMMAND"))).value_or(cluster::CommandTable{}));
  return table;
}

/// A shortcut's request, awaited.
struct Flight final : cluster::Request, std::suspend_always {
  explicit Flight(cluster::Sender& through) : sender(through) {}
  void await_suspend(std::coroutine_handle<> self) {
    waiting = self;
    sender.submit(*this);
  }
  void finish(io::Bytes bytes) override {
    reply = std::move(bytes);
    waiting.resume();
  }

  cluster::Sender& sender;
  std::coroutine_handle<> waiting;
  io::Bytes reply;
};

/// Notes how a responder would have a request started.
struct Choice final : ClientRequest {
  Choice(Engine& its_engine, const Call& its_call)
      : ClientRequest(its_engine, resp::request(its_call.words)) {
    call = its_call;
    plan = resolve(call, *engine.rules());
  }
  bool may_start(std::uint64_t /*way*/) override { return true; }
  [[nodiscard]] std::uint64_t way_ahead() const override { return 0; }
  bool answer(io::Bytes /*reply*/) override { return false; }
  bool forward() override { return false; }
  bool send(Shortcut& chosen) override { return (shortcut = chosen).has_value(); }
  bool run(std::uint64_t /*way*/, Job chosen) override { return (job = std::move(chosen)) != nullptr; }
  bool run_for_bytes(std::uint64_t /*way*/, BytesJob /*job*/) override { return false; }
  Parked* park(std::uint64_t /*way*/) override { return nullptr; }
  bool serve_as(resp::Words /*words*/) override { return false; }

  std::optional<Shortcut> shortcut;
  Job job = [this](Call own) { return engine.execute(own); };
};

io::Task<> tidy(Engine& engine, parts::Seen seen) {
  co_await split_form(seen->descriptor->layout.kind).tidy(engine, seen);
  co_return {};
}

template <class T>
io::Task<> keep_result(io::Task<T> task, std::shared_ptr<std::optional<io::Result<T>>> result) {
  *result = co_await io::attempt(std::move(task));
  co_return {};
}

void trace(io::Instant now, const std::string& sender, const Command& words, const Reply& reply) {
  static const bool wanted = std::getenv("TRACE") != nullptr;
  if (!wanted) return;
  std::cerr << now.time_since_epoch() / 1us << ' ' << sender;
  for (const std::string& word : words) std::cerr << ' ' << (word.size() > 400 ? "..." : word);
  std::cerr << " -> " << reply << '\n';
}

}  // namespace

Actor::Actor(World& world, std::string name)
    : world_(world),
      name_(std::move(name)),
      engine(*this, recalls_, world.random_(),
             [this](std::string_view /*key*/) {
               if (on_sample) on_sample();
             }),
      janitor(engine.store(), [this](parts::Seen seen) { return tidy(engine, std::move(seen)); }) {
  engine.use(world.rules_);
}

const cluster::Topology& Actor::topology() const { return world_.topology_; }
io::Instant Actor::now() const { return world_.now(); }

void Actor::after(io::Duration delay, std::function<void()> action) {
  world_.at(now() + delay, [this, action = std::move(action)] {
    if (dead_) return;
    if (now() < stalled_until_) return after(stalled_until_ - now(), action);
    action();
  });
}

void Actor::reply_after(io::Duration delay, cluster::Request& request, std::string reply) {
  after(delay, [&request, reply = std::move(reply)] { request.finish(io::Bytes::copy(reply)); });
}

void Actor::submit(cluster::Request& request) {
  using enum Fate::Kind;
  if (dead_) return;
  const std::vector<Command> commands = world_.read_request(request);
  const auto [kind, delay] = fate ? fate(commands.back()) : Fate{};

  if (kind == stall_before) stalled_until_ = std::max(stalled_until_, now() + delay);
  const io::Instant lands = std::max(now(), stalled_until_) + world_.latency();
  if (kind == stall_after) stalled_until_ = std::max(stalled_until_, now() + delay);
  dead_ = kind == die_before || kind == die_after;
  if (dead_ && on_death) world_.at(now(), on_death);

  if (kind == die_before) return;
  if (kind == refused) return reply_after(1ms, request, resp::error(io::not_run("the node is away")));
  if (kind == lost || kind == late) {
    if (kind == late) world_.at(lands + delay, [this, commands] { world_.deliver(name_, commands); });
    return reply_after(timeout(), request, resp::error(io::unknown_outcome("no reply in time")));
  }
  world_.at(lands, [this, commands, &request] {
    reply_after(world_.latency(), request, world_.deliver(name_, commands));
  });
}

io::Task<resp::Value> Actor::serve(Command words) {
  const std::vector<std::string_view> views{words.begin(), words.end()};
  const CommandSpec* info = engine.commands()->find(views);
  std::vector<cluster::KeyPosition> keys;
  info->find_keys(views, keys);
  const Call call{info, views, keys};

  engine.recent = now();
  Choice choice{engine, call};
  if (choice.plan.action != Action::refuse) as_planned().respond(choice);
  if (choice.shortcut) {
    const Shortcut& shortcut = *choice.shortcut;
    Flight flight{*this};
    flight.wire = shortcut.wire;
    flight.slot = shortcut.slot;
    flight.preamble = shortcut.preamble;
    co_await flight;
    if (shortcut.settle == nullptr || shortcut.settle(flight.reply, call.protocol)) {
      if (shortcut.sample) engine.sample(the_key);
      const bool late = now() > shortcut.trusted_until;
      co_return resp::Value::parse(late ? resp::error(io::unknown_outcome("a node answered too late"))
                                        : std::string{flight.reply.view()});
    }
  }
  const resp::Frame reply = co_await choice.job(call);
  co_return resp::Value::parse(reply);
}

resp::Value Actor::answer(Command words) {
  const auto result = std::make_shared<std::optional<io::Result<resp::Value>>>();
  engine.spawn(keep_result(serve(std::move(words)), result));
  world_.run_until([&] { return result->has_value() || dead_; });
  return result->value_or(io::Result<resp::Value>{}).value.value_or(resp::Value{});
}

io::Task<> Actor::judge() {
  co_await form_of(world_.rule()).judge(engine, the_key, world_.rule());
  co_return {};
}

World::World(Redis& redis, config::Rule rule, std::uint64_t seed) : redis_(redis.port()), random_(seed) {
  redis.must("FLUSHALL");
  const auto all_slots = resp::Value::parse("*1\r\n*3\r\n:0\r\n:16383\r\n*2\r\n+redis\r\n:1\r\n");
  topology_ = cluster::Topology::parse(all_slots, {}).value_or(cluster::Topology{});
  rule.name = "simulated";
  rule.match = {the_key, the_key + ":*"};
  const std::vector<LiveRule> rules{{rule, 1, true}};
  rules_ = std::make_shared<RuleSet>(rules, std::vector{rule});
}

Actor& World::add(std::string name) {
  Actor& actor = add_mover(std::move(name));
  actor.engine.use(command_table(redis_));
  return actor;
}

std::int64_t World::millis_at(io::Instant moment) { return start_of_2100 + moment.time_since_epoch() / 1ms; }

/// Throws at what a cluster would not take.
std::vector<Command> World::read_request(const cluster::Request& request) const {
  std::vector<Command> commands;
  for (std::string_view wire = request.wire.view(); !wire.empty();) {
    const std::size_t size = resp::Framer{}.scan(wire).size;
    const std::vector<std::string_view> views = resp::words_of(wire.substr(0, size));
    wire.remove_prefix(size);
    Command& words = commands.emplace_back(views.begin(), views.end());
    if (words[0] == "WAIT" && request.line != cluster::Line::wait)
      throw std::logic_error("WAIT would block a shared connection");
    if (!words[0].starts_with("EVAL")) continue;
    for (std::size_t i = 0; request.node == nullptr && i < std::stoul(words[2]); ++i) {
      if (cluster::slot_of(words[3 + i]) != request.slot)
        throw std::logic_error("a script's key is not in its slot: " + words[3 + i]);
    }
    if (const auto known = script_texts_.find(words[1]); known != script_texts_.end()) {
      words[0] = "EVAL";
      words[1] = known->second;
    }
  }
  return commands;
}

/// The time goes as two more arguments, which the script's new first line takes off.
void World::use_virtual_time(Command& script) {
  std::string& stand_in = stand_ins_[script[1]];
  if (stand_in.empty()) {
    std::string text = script[1];
    script_texts_[cluster::Script{"", text}.sha()] = text;
    constexpr std::string_view real = "redis.call('TIME')";
    for (std::size_t at = 0; (at = text.find(real)) != std::string::npos;)
      text.replace(at, real.size(), "virtual_time");
    text.insert(text.starts_with("#!") ? text.find('\n') + 1 : 0,
                "local virtual_time = {table.remove(ARGV), (table.remove(ARGV))} ");
    stand_in = redis_("SCRIPT", "LOAD", text).text;
  }
  script[0] = "EVALSHA";
  script[1] = stand_in;
  append(script, millis_at(now_) % 1000 * 1000);
  append(script, millis_at(now_) / 1000);
}

std::string World::deliver(const std::string& sender, std::vector<Command> commands) {
  bool names_key = false;
  for (Command& words : commands) {
    if (words[0].starts_with("EVALSHA")) return resp::error("NOSCRIPT No matching script.");
    if (words[0].starts_with("EVAL")) use_virtual_time(words);
    names_key |= std::ranges::count(words, the_key) > 0;
  }
  const std::size_t last = commands.size() - 1;
  if (names_key) commands.push_back({"PEXPIRETIME", the_key});
  const std::vector<Reply> replies = redis_.pipeline(commands);
  if (names_key) expires_ = replies.back().integer();
  for (const Command& words : commands) {
    for (const std::string& word : words) {
      const bool is_ticket = word.starts_with(parts::lock_prefix) && std::ranges::count(word, ':') == 3;
      if (is_ticket || word.ends_with(":changed") || word.starts_with("keyfan:whole:")) adopt_ttl(word);
    }
  }
  if (commands[0][0] == "PTTL" && deadlines_.contains(commands[0][1]))
    return resp::integer((deadlines_[commands[0][1]] - now_) / 1ms);

  std::size_t shown = 0;
  while (shown < last && !replies[shown].is_error()) ++shown;
  trace(now_, sender, commands[shown], replies[shown]);
  return frame_of(replies[shown]);
}

void World::adopt_ttl(const std::string& name) {
  constexpr std::int64_t for_ever = 1'000'000'000;
  const std::int64_t ttl = redis_("PTTL", name).integer();
  if (ttl < 0) deadlines_.erase(name);
  if (ttl < 0 || ttl > for_ever / 2) return;
  deadlines_[name] = now_ + (ttl + 499) / 500 * 500ms;
  redis_("PEXPIRE", name, for_ever);
}

void World::expire() {
  std::erase_if(deadlines_, [this](const auto& entry) {
    return entry.second <= now_ && !redis_("DEL", entry.first).is_error();
  });
  if (expires_ < 0 || expires_ > millis_at(now_)) return;
  expires_ = -1;
  trace(now_, "expiry", {}, redis_("DEL", the_key));
}

bool World::run_until(const std::function<bool()>& condition) {
  while (!condition()) {
    if (events_.empty()) return false;
    const auto event = events_.extract(events_.begin());
    now_ = std::max(now_ + 1ns, event.key());
    expire();
    event.mapped()();
  }
  return true;
}

io::Result<io::Done> World::run(io::Task<> task) {
  const auto result = std::make_shared<std::optional<io::Result<io::Done>>>();
  tasks_.spawn(keep_result(std::move(task), result));
  run_until([&] { return result->has_value(); });
  return result->value_or(io::Result<io::Done>{std::nullopt, io::Failure{"the task never ended"}});
}

void World::run_for(io::Duration time) {
  bool over = false;
  at(now_ + time, [&] { over = true; });
  run_until([&] { return over; });
}

void World::drain() {
  run_until([] { return false; });
}

void World::clean_up(bool scan) {
  Actor& last = add("last janitor");
  parts::Janitor& janitor = last.janitor;
  for (int round = 0; round < 2; ++round) {
    run_for(parts::fence_time + 1s);
    auto outcome = run(janitor.pass());
    if (outcome && scan) outcome = run(janitor.scan());
    if (!outcome) throw std::runtime_error("an undisturbed janitor failed: " + outcome.failure.message);
  }
  // No index knows a dead proxy's used ticket. This is what the scan does with one.
  for (const std::string& name : redis_("KEYS", std::string{parts::lock_prefix} + "*").strings()) {
    if (!run(parts::settle_leftover(last.engine.sender(), name)))
      throw std::runtime_error("an undisturbed janitor could not settle " + name);
  }
  run_for(61s);
}

}  // namespace keyfan::test::simulation
