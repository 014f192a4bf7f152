// Transfers between accounts in a split hash and a small one, and audits, beside a mover and a janitor. Any
// step may stall, die, time out or land late. SEED, LENGTH and TRACE work as in simulation_test.cpp.

#include <catch2/catch.hpp>
#include <deque>

#include "forms/locking/transaction.hpp"
#include "integration/simulation/workloads.hpp"
#include "support/environment.hpp"

namespace keyfan::test::simulation {
namespace {

constexpr std::size_t accounts = 6;
constexpr std::size_t in_split_hash = 4;
constexpr std::size_t transactions_per_schedule = 40;

std::string key_of(std::size_t account) { return account < in_split_hash ? the_key : the_key + ":small"; }
std::string field(std::string_view kind, std::size_t account) {
  return std::string{kind} + std::to_string(account);
}

/// Each transfer also counts up its accounts' versions, and leaves a note beside each.
struct Record {
  enum class Outcome : std::uint8_t { unknown, refused, done };

  std::vector<std::size_t> written;
  Outcome outcome = Outcome::unknown;
  io::Instant began;
  io::Instant ended = io::Instant::max();
  /// By account: twice the version that it wrote, or one more than twice the version that it read.
  std::map<std::size_t, std::int64_t> places;

  [[nodiscard]] bool must_precede(const Record& other) const {
    return ended < other.began || std::ranges::any_of(places, [&](const auto& own) {
             const auto theirs = other.places.find(own.first);
             return theirs != other.places.end() && own.second < theirs->second;
           });
  }
};

class Bank {
 public:
  Bank(Redis& redis, config::Rule rule, std::uint64_t seed)
      : redis_(redis), world_(redis, std::move(rule), seed) {}

  /// Gives the number of transactions that were acknowledged.
  std::size_t run() {
    for (std::size_t account = 0; account < accounts; ++account)
      REQUIRE(calm_("HSET", key_of(account), field("balance", account), 0, field("version", account), 0)
                  .integer == 2);
    REQUIRE(world_.run(calm_.judge()));
    REQUIRE(redis_("TYPE", the_key) == "stream");
    start_proxy("proxy A");
    start_proxy("proxy B");
    Actor& mover = add_faulty("mover");
    mover.engine.spawn(keep_moving(mover));
    world_.drain();
    world_.run_for(parts::owner_time);
    REQUIRE(faults_ == std::vector<std::string>{});
    check_effects();
    check_order();

    for (const std::size_t account : {std::size_t{0}, in_split_hash})
      REQUIRE(calm_("DEL", key_of(account)).integer == 1);
    world_.run_for(70s);
    world_.clean_up(true);
    world_.run_for(70s);
    REQUIRE(redis_.keys() == std::vector<std::string>{});
    return std::ranges::count(history_, Record::Outcome::done, &Record::outcome);
  }

 private:
  Actor& add_faulty(const std::string& name) {
    using enum Fate::Kind;
    Actor& actor = world_.add(name);
    actor.fate = [this](const Command& /*words*/) {
      constexpr std::array kinds{refused, lost, late, stall_before, stall_after, die_before, die_after};
      constexpr std::array<io::Duration, 5> delays{30ms, 30ms, 1700ms, 12s, 1h};
      if (left_ == 0 || world_.below(odds_) != 0) return Fate{};
      return Fate{kinds.at(world_.below(kinds.size())), delays.at(world_.below(delays.size()))};
    };
    return actor;
  }

  void start_proxy(const std::string& name) {
    Actor& proxy = add_faulty(name);
    proxy.on_death = [this, name] { start_proxy(name); };
    for (int client = 0; client < 2; ++client) proxy.engine.spawn(be_client(proxy));
  }

  io::Task<> keep_moving(Actor& mover) {
    while (left_ > 0) {
      co_await io::sleep(mover, world_.up_to(400ms));
      const std::uint64_t choice = world_.below(4);
      if (choice == 0)
        co_await io::attempt(form_of(world_.rule()).move_out(mover.engine, the_key, world_.rule()));
      if (choice == 1) co_await io::attempt(mover.janitor.pass(parts::owner_time));
      if (choice == 2) co_await io::attempt(rebucket(mover, 2 + world_.below(5)));
      co_await io::attempt(mover.judge());
    }
    co_return {};
  }

  static io::Task<resp::Value> transact(Actor& proxy, std::vector<Command> commands) {
    std::deque<std::vector<std::string_view>> words;
    std::deque<std::vector<cluster::KeyPosition>> keys;
    std::vector<Call> calls;
    for (const Command& command : commands) {
      words.emplace_back(command.begin(), command.end());
      const CommandSpec* spec = proxy.engine.commands()->find(words.back());
      spec->find_keys(words.back(), keys.emplace_back());
      calls.push_back({spec, words.back(), keys.back()});
    }
    locking::Transaction transaction{.calls = calls};
    auto reply = co_await io::attempt(locking::run(proxy.engine, std::move(transaction)));
    co_return resp::Value::parse(reply ? *reply : resp::error(reply.failure.message));
  }

  io::Task<> be_client(Actor& proxy) {
    for (;;) {
      co_await io::sleep(proxy, world_.up_to(60ms));
      if (left_ == 0) co_return {};
      const std::size_t number = transactions_per_schedule - left_--;
      Record& record = history_.emplace_back();
      record.began = world_.now();
      const std::uint64_t choice = world_.below(5);
      io::Task<resp::Value> work = choice == 0   ? audit(proxy, record)
                                   : choice == 1 ? read_several(proxy, record)
                                                 : transfer(proxy, record, number);
      const resp::Value reply = co_await std::move(work);
      if (reply.fault().may_have_run()) continue;
      if (reply.is_error() && !reply.fault().did_not_run()) faults_.push_back(reply.text);
      record.outcome = reply.is_error() ? Record::Outcome::refused : Record::Outcome::done;
      record.ended = world_.now();
    }
  }

  io::Task<resp::Value> transfer(Actor& proxy, Record& record, std::size_t number) {
    const std::size_t from = world_.below(accounts);
    record.written = {from, (from + 1 + world_.below(accounts - 1)) % accounts};
    std::vector<Command> commands;
    for (const std::size_t account : record.written) {
      commands.push_back(command("HINCRBY", key_of(account), field("version", account), 1));
      commands.push_back(
          command("HINCRBY", key_of(account), field("balance", account), account == from ? -1 : 1));
      commands.push_back(
          command("HINCRBY", key_of(account), field("note" + std::to_string(number) + ":", account), 1));
    }
    resp::Value reply = co_await transact(proxy, std::move(commands));
    for (std::size_t i = 0; i < 2 && !reply.is_error(); ++i)
      record.places[record.written[i]] = 2 * reply[3 * i].integer;
    co_return std::move(reply);
  }

  io::Task<resp::Value> audit(Actor& proxy, Record& record) {
    std::vector<Command> commands;
    commands.reserve(accounts);
    for (std::size_t account = 0; account < accounts; ++account)
      commands.push_back(
          command("HMGET", key_of(account), field("balance", account), field("version", account)));
    resp::Value reply = co_await transact(proxy, std::move(commands));
    std::int64_t sum = 0;
    for (std::size_t account = 0; account < reply.items.size(); ++account) {
      sum += std::stoll(reply[account][0].text);
      record.places[account] = 2 * std::stoll(reply[account][1].text) + 1;
    }
    if (sum != 0) faults_.push_back("an audit found a sum of " + std::to_string(sum));
    co_return std::move(reply);
  }

  static io::Task<resp::Value> read_several(Actor& proxy, Record& record) {
    Command words{"HMGET", the_key};
    for (std::size_t account = 0; account < in_split_hash; ++account)
      words.push_back(field("version", account));
    resp::Value reply = co_await proxy.serve(std::move(words));
    for (std::size_t account = 0; account < reply.items.size(); ++account)
      record.places[account] = 2 * std::stoll(reply[account].text) + 1;
    co_return std::move(reply);
  }

  std::int64_t stored(std::size_t account, const std::string& name) {
    const resp::Value reply = calm_("HGET", key_of(account), name);
    INFO("once all is quiet, HGET gives " << reply.text);
    REQUIRE_FALSE(reply.is_error());
    return reply.is_null() ? 0 : std::stoll(reply.text);
  }

  /// Each transfer has happened once and whole, or not at all, as its client was told.
  void check_effects() {
    std::array<std::int64_t, accounts> versions{};
    std::array<std::int64_t, accounts> balances{};
    for (std::size_t number = 0; number < history_.size(); ++number) {
      const Record& record = history_[number];
      if (record.written.empty()) continue;
      INFO("transfer " << number);
      const auto note = [&](std::size_t account) {
        return stored(account, field("note" + std::to_string(number) + ":", account));
      };
      const std::int64_t times = note(record.written[0]);
      REQUIRE(note(record.written[1]) == times);
      REQUIRE(times <= (record.outcome == Record::Outcome::refused ? 0 : 1));
      REQUIRE(times >= (record.outcome == Record::Outcome::done ? 1 : 0));
      for (const std::size_t account : record.written) versions.at(account) += times;
      balances.at(record.written[0]) -= times;
      balances.at(record.written[1]) += times;
    }
    for (std::size_t account = 0; account < accounts; ++account) {
      REQUIRE(stored(account, field("version", account)) == versions.at(account));
      REQUIRE(stored(account, field("balance", account)) == balances.at(account));
    }
  }

  /// Some order of the acknowledged transactions agrees with every version that they saw, and with the clock.
  void check_order() {
    std::vector<const Record*> left;
    for (const Record& record : history_) {
      if (record.outcome == Record::Outcome::done) left.push_back(&record);
    }
    while (!left.empty()) {
      const auto first = std::ranges::find_if(left, [&left](const Record* one) {
        return std::ranges::none_of(left, [one](const Record* other) { return other->must_precede(*one); });
      });
      REQUIRE(first != left.end());
      left.erase(first);
    }
  }

  Redis& redis_;
  World world_;
  Actor& calm_ = world_.add("calm");
  std::uint64_t odds_ = 20 << world_.below(4);
  std::size_t left_ = transactions_per_schedule;
  std::deque<Record> history_;
  std::vector<std::string> faults_;
};

TEST_CASE("simulation: transfers between accounts") {
  Redis redis;
  const std::uint64_t schedules = 20 * number_from_environment("LENGTH", 1);
  std::uint64_t seed = number_from_environment("SEED", 1);
  std::size_t acknowledged = 0;
  for (std::uint64_t i = 0; i < schedules; ++i, seed = std::mt19937_64{seed}()) {
    INFO("SEED=" << seed);
    acknowledged += Bank{redis, hash_workload(3).rule, seed}.run();
  }
  CHECK(acknowledged > schedules * transactions_per_schedule / 2);
}

}  // namespace
}  // namespace keyfan::test::simulation
