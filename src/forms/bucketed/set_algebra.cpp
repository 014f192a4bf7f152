#include <algorithm>
#include <limits>
#include <unordered_set>

#include "forms/bucketed/set.hpp"
#include "forms/bucketed/whole.hpp"

namespace keyfan::bucketed {
namespace {

enum class Operation : std::uint8_t { unite, intersect, subtract };

/// The result of an operation, page by page. Only that of a union may give a member twice.
class Outcome {
 public:
  Outcome(Operation operation, std::vector<Operand> operands)
      : operation_(operation), operands_(std::move(operands)) {
    if (operation == Operation::intersect) std::ranges::sort(operands_, {}, &Operand::size);
    unread_ = std::span{operands_}.first(operation == Operation::unite ? operands_.size() : 1);
  }

  /// Before the first page: the size that it cannot exceed.
  [[nodiscard]] std::uint64_t bound() const {
    std::uint64_t sum = 0;
    for (const Operand& operand : unread_) sum += operand.size();
    return sum;
  }
  [[nodiscard]] bool at_end() const { return unread_.empty(); }

  io::Task<std::vector<Member>> page() {
    std::vector<io::Task<std::vector<Member>>> reads;
    for (Operand& operand : unread_.first(std::min(unread_.size(), cluster::bulk_window)))
      reads.push_back(operand.page());
    auto pages = co_await io::all(std::move(reads));
    while (!unread_.empty() && unread_[0].at_end()) unread_ = unread_.subspan(1);
    std::vector<Member> members;
    for (std::vector<Member>& each : pages) std::ranges::move(each, std::back_inserter(members));

    for (std::size_t other = 1; operation_ != Operation::unite && other < operands_.size(); ++other) {
      const auto found = co_await operands_[other].look_up(members);
      std::vector<Member> kept;
      for (std::size_t i = 0; i < members.size(); ++i) {
        if (found[i].has_value() == (operation_ == Operation::intersect))
          kept.push_back(std::move(members[i]));
      }
      members = std::move(kept);
    }
    co_return std::move(members);
  }

 private:
  Operation operation_;
  std::vector<Operand> operands_;
  std::span<Operand> unread_;
};

Reply list(Outcome& outcome, resp::Protocol protocol) {
  std::unordered_set<std::string> members;
  while (!outcome.at_end()) {
    std::vector<Member> page = co_await outcome.page();
    for (Member& member : page) members.insert(std::move(member.name));
  }
  resp::Writer reply{protocol};
  reply.set(members.size());
  for (const std::string& member : members) reply.bulk(member);
  co_return reply.take();
}

Reply store(Engine& engine, Outcome& outcome, std::string key, stores::Hold* hold) {
  NewValue value{engine, sets, std::move(key), outcome.bound(), hold};
  while (!outcome.at_end()) {
    std::vector<Member> page = co_await outcome.page();
    co_await value.add(std::move(page));
  }
  const std::int64_t count = co_await value.install();
  co_return resp::integer(count);
}

Reply sintercard(Engine& engine, Call call) {
  const std::int64_t keys = resp::to_integer(call.words[1]).value_or(0);
  if (keys < 1) co_return resp::error("ERR numkeys should be greater than 0");
  if (std::cmp_greater(keys, call.words.size() - 2))
    co_return resp::error("ERR Number of keys can't be greater than number of args");
  std::int64_t limit = 0;
  for (resp::Words rest = call.words.subspan(2 + keys); !rest.empty(); rest = rest.subspan(2)) {
    if (rest.size() < 2 || !resp::is(rest[0], "limit")) co_return resp::error(resp::syntax_error);
    limit = resp::to_integer(rest[1]).value_or(-1);
    if (limit < 0) co_return resp::error("ERR LIMIT can't be negative");
  }
  if (limit == 0) limit = std::numeric_limits<std::int64_t>::max();

  auto operands = co_await Operand::open_all(engine, call.words.subspan(2, keys), false);
  Outcome outcome{Operation::intersect, std::move(operands)};
  std::int64_t count = 0;
  while (!outcome.at_end() && count < limit) {
    const std::vector<Member> page = co_await outcome.page();
    count += std::ssize(page);
  }
  co_return resp::integer(std::min(count, limit));
}

Reply compute(Engine& engine, Call call, stores::Hold* hold) {
  const std::string& name = call.spec->name;
  if (name == "sintercard") co_return co_await sintercard(engine, call);

  const bool stores = name.ends_with("store");
  const resp::Words keys = call.words.subspan(stores ? 2 : 1);
  auto operands = co_await Operand::open_all(engine, keys, false, hold);
  Operation operation = name.starts_with("sunion") ? Operation::unite : Operation::subtract;
  if (name.starts_with("sinter")) operation = Operation::intersect;
  Outcome outcome{operation, std::move(operands)};
  if (stores) co_return co_await store(engine, outcome, std::string{call.words[1]}, hold);
  co_return co_await list(outcome, call.protocol);
}

}  // namespace

Reply set_algebra(Engine& engine, Call call) {
  auto native = co_await try_natively(engine, call);
  if (native) co_return std::move(*native);
  co_return co_await run_algebra(engine, call, compute);
}

}  // namespace keyfan::bucketed
