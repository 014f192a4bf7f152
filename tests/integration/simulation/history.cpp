#include "integration/simulation/history.hpp"

#include <algorithm>
#include <set>

#include "parts/timing.hpp"

namespace keyfan::test::simulation {
namespace {

/// Looks for an order, depth first. An operation without a reply may be left out.
class Search {
 public:
  Search(std::vector<Operation> operations, std::size_t element)
      : operations_(std::move(operations)), element_(element), placed_(operations_.size(), ' ') {
    std::ranges::stable_partition(operations_, [](const Operation& each) { return each.reply.has_value(); });
  }

  /// If the last one placed has no reply, `without_last` is what was held before it.
  bool from(Held held, io::Instant now, std::optional<Held> without_last = std::nullopt) {
    if (!tried_.emplace(placed_, held).second) return false;
    io::Instant first_end = io::Instant::max();
    for (std::size_t i = 0; i < operations_.size(); ++i) {
      if (placed_[i] == ' ' && operations_[i].reply) first_end = std::min(first_end, operations_[i].end);
    }
    if (first_end == io::Instant::max()) return true;

    for (std::size_t i = 0; i < operations_.size(); ++i) {
      const Operation& next = operations_[i];
      if (placed_[i] != ' ' || next.start > first_end || next.end < now) continue;
      Held after = held;
      const bool fits = next.apply(element_, after, next.reply ? &*next.reply : nullptr);
      if (next.reply ? !fits : after == held) continue;
      // Where the last one made no difference to this, the order that leaves it out is as good.
      if (without_last && leads(next, *without_last, after)) continue;
      placed_[i] = 'x';
      if (from(after, std::max(now, next.start), next.reply ? std::nullopt : std::optional{held}))
        return true;
      placed_[i] = ' ';
    }
    return false;
  }

 private:
  [[nodiscard]] bool leads(const Operation& operation, Held held, Held after) const {
    const bool fits = operation.apply(element_, held, operation.reply ? &*operation.reply : nullptr);
    return (fits || !operation.reply) && held == after;
  }

  std::vector<Operation> operations_;
  std::size_t element_;
  std::string placed_;
  std::set<std::pair<std::string, Held>> tried_;
};

std::string text_of(const resp::Value& value) {
  if (value.is_null()) return "nil";
  if (value.type == resp::Value::Type::integer) return std::to_string(value.integer);
  std::string text = value.items.empty() ? quote(value.text.substr(0, 80)) : "";
  for (const resp::Value& item : value.items) text += text_of(item) + ' ';
  return text;
}

std::string text_of(io::Instant moment) {
  return moment == io::Instant::max() ? "never" : std::to_string(moment.time_since_epoch() / 1us);
}

}  // namespace

Operation& History::begin(Operation operation, io::Instant now) {
  operation.start = now;
  return operations_.emplace_back(std::move(operation));
}

void History::end(Operation& operation, resp::Value reply, io::Instant now) {
  if (reply.fault().did_not_run()) operation.may_have_run = false;
  if (reply.is_error() && (!operation.may_have_run || reply.fault().may_have_run())) return;
  operation.end = now;
  // A write that spans parts may have changed some before the key was given another type.
  if (!reply.is_wrong_type() || operation.element || !operation.writes) operation.reply = std::move(reply);
}

/// The deletion that an EXPIRE brings, unless it was surely called off. It is certain if nothing could have.
std::optional<Operation> History::expiry_from(const Operation& cause) const {
  if (cause.reply && cause.reply->integer == 0) return std::nullopt;
  Operation deletion{
      .apply = [](std::size_t, Held& held, const resp::Value*) { return (held = nothing) == 0; },
      .start = std::max(cause.start, cause.deadline - 1ms)};
  if (!cause.reply) return deletion;
  deletion.end = std::max(cause.end, cause.deadline) + parts::lease_time + 1ms;
  deletion.reply.emplace();
  for (const Operation& other : operations_) {
    if (&other == &cause || other.expiry == Operation::Expiry::keeps || !other.may_have_run) continue;
    if (other.start <= deletion.end && other.end >= cause.start) deletion.reply.reset();
    if (other.expiry != Operation::Expiry::may_clear && other.start > cause.end && other.end < deletion.start)
      return std::nullopt;
  }
  return deletion;
}

bool History::explains(std::size_t element, bool reads_apart) const {
  std::vector<Operation> relevant;
  for (const Operation& operation : operations_) {
    if (!operation.may_have_run || operation.element.value_or(element) != element) continue;
    if (operation.apply && (operation.writes || operation.reply)) relevant.push_back(operation);
    if (operation.expiry != Operation::Expiry::sets) continue;
    if (auto deletion = expiry_from(operation)) relevant.push_back(std::move(*deletion));
  }
  if (!reads_apart) return Search{std::move(relevant), element}.from(nothing, {});
  const auto reads = std::ranges::stable_partition(relevant, &Operation::writes);
  return std::ranges::all_of(reads, [&](const Operation& read) {
    std::vector<Operation> operations{relevant.begin(), reads.begin()};
    operations.push_back(read);
    return Search{std::move(operations), element}.from(nothing, {});
  });
}

std::size_t History::acknowledged() const {
  return std::ranges::count_if(operations_, [](const Operation& each) { return each.reply.has_value(); });
}

std::string History::text(std::size_t element) const {
  std::string text;
  for (const Operation& operation : operations_) {
    if (operation.element.value_or(element) != element) continue;
    text += text_of(operation.start) + ".." + text_of(operation.end);
    for (const std::string& word : operation.words) text += ' ' + quote(word.substr(0, 16));
    text += " -> ";
    text += operation.reply ? text_of(*operation.reply) : operation.may_have_run ? "unknown" : "not run";
    text += '\n';
  }
  return text;
}

}  // namespace keyfan::test::simulation
