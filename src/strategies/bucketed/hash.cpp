#include "strategies/bucketed/hash.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "resp/framer.hpp"
#include "strategies/bucketed/collections.hpp"
#include "strategies/bucketed/elements.hpp"
#include "strategies/bucketed/judge.hpp"
#include "strategies/bucketed/picks.hpp"
#include "strategies/bucketed/scan.hpp"
#include "strategies/splitting.hpp"

namespace keyfan::strategies::bucketed {
namespace {

using parts::Seen;

constexpr Projection fields{"HKEYS", 0, 1};
constexpr Projection values{"HVALS", 1, 1};
constexpr Projection pairs{"HGETALL", 0, 2};

/// For a command that has `stride` words for each field, when it names one field.
template <std::size_t stride>
bool one_field(const Call& call, const parts::Descriptor& descriptor, Shortcut& shortcut) {
  if (call.words.size() != 2 + stride) return false;
  aim(call, descriptor.layout, shortcut);
  return true;
}

Reply read_field(Engine& engine, Call call, const LiveRule& /*rule*/, Seen seen) {
  resp::Frame reply = co_await on_element(engine, call, std::move(seen), Effect::reads);
  if (resp::is_null(reply)) co_return resp::null(call.protocol);
  co_return std::move(reply);
}

Reply write_field(Engine& engine, Call call, const LiveRule& /*rule*/, Seen seen) {
  return on_element(engine, call, std::move(seen), Effect::writes);
}

Reply hincrby(Engine& engine, Call call, const LiveRule& /*rule*/, Seen seen) {
  resp::Frame reply = co_await on_element(engine, call, std::move(seen), Effect::writes);
  if (resp::is_error(reply)) co_return std::move(reply);
  co_return ":" + std::string{resp::payload(reply)} + "\r\n";  // A gate gives it as text.
}

Reply hset(Engine& engine, Call call, const LiveRule& /*rule*/, Seen seen) {
  if (call.words.size() % 2 != 0) co_return resp::error(resp::wrong_arity(call.info->name));
  const Elements elements{call.words.subspan(2), 2};
  const auto answers =
      co_await on_elements(engine, hashes, std::move(seen), hashes.add, elements, Effect::writes);
  co_return call.info->name == "hmset" ? resp::ok() : resp::integer(sum_of(answers));
}

Reply hmget(Engine& engine, Call call, const LiveRule& /*rule*/, Seen seen) {
  const Elements elements{call.words.subspan(2), 1};
  const auto answers =
      co_await on_elements(engine, hashes, std::move(seen), hashes.look_up, elements, Effect::reads);
  resp::Writer reply{call.protocol};
  reply.array(elements.size());
  for (const std::string_view value : in_order(answers, elements.size())) {
    resp::is_null(value) ? reply.null() : reply.raw(value);
  }
  co_return reply.take();
}

Reply hdel(Engine& engine, Call call, const LiveRule& /*rule*/, Seen seen) {
  const Elements elements{call.words.subspan(2), 1};
  const auto answers =
      co_await on_elements(engine, hashes, std::move(seen), hashes.remove, elements, Effect::removes);
  co_return resp::integer(sum_of(answers));
}

Reply hlen(Engine& engine, Call /*call*/, const LiveRule& /*rule*/, Seen seen) {
  Reader reader{engine.store(), hashes, std::move(seen)};
  const std::uint64_t length = co_await reader.length();
  co_return resp::integer(static_cast<std::int64_t>(length));
}

template <const Projection& projection>
Reply read_all(Engine& engine, Call call, const LiveRule& /*rule*/, Seen seen) {
  Reader reader{engine.store(), hashes, std::move(seen)};
  const Frames all = co_await reader.everything(projection);
  resp::Writer reply{call.protocol};
  projection.count == 2 ? reply.map(all.count / 2) : reply.array(all.count);
  co_return reply.raw(all.text).take();
}

Reply hscan(Engine& engine, Call call, const LiveRule& /*rule*/, Seen seen) {
  return scan(Reader{engine.store(), hashes, std::move(seen)}, call);
}

Reply hrandfield(Engine& engine, Call call, const LiveRule& /*rule*/, Seen seen) {
  const Reader reader{engine.store(), hashes, std::move(seen)};
  if (call.words.size() == 2) {
    auto picked = co_await pick(reader, 1, fields);
    co_return picked.empty() ? resp::null(call.protocol) : std::move(picked[0]);
  }

  constexpr std::int64_t most = std::numeric_limits<std::int64_t>::max();
  const auto count = resp::to_integer(call.words[2]);
  const bool with_values = call.words.size() > 3;
  if (!count) co_return resp::error(resp::not_an_integer);
  if (*count < -most) {
    co_return resp::error("ERR value is out of range, value must between " + std::to_string(-most) + " and " +
                          std::to_string(most));
  }
  if (call.words.size() > 4 || (with_values && !resp::is(call.words[3], "withvalues"))) {
    co_return resp::error(resp::syntax_error);
  }
  if (with_values && (*count < -most / 2 || *count > most / 2))
    co_return resp::error("ERR value is out of range");

  const Projection projection = with_values ? pairs : fields;
  const auto picked = co_await pick(reader, *count, projection);
  const bool nested = with_values && call.protocol == resp::Protocol::resp3;
  resp::Writer reply{call.protocol};
  reply.array(picked.size() * (nested ? 1 : projection.count));
  for (const std::string& element : picked) (nested ? reply.array(2) : reply).raw(element);
  co_return reply.take();
}

struct Row {
  Handler handler;
  std::size_t stride;  ///< Words for each field that the command names; 0 if it is about the whole hash.
};

constexpr auto rows = std::to_array<Row>({
    {{"hget", read_field, one_field<1>}, 1},
    {{"hexists", read_field, one_field<1>}, 1},
    {{"hstrlen", read_field, one_field<1>}, 1},
    {{"hmget", hmget, one_field<1>}, 1},
    {{"hset", hset, one_field<2>}, 2},
    {{"hmset", hset, one_field<2>}, 2},
    {{"hsetnx", write_field, one_field<2>}, 2},
    {{"hincrby", hincrby, one_field<2>}, 2},
    {{"hincrbyfloat", write_field, one_field<2>}, 2},
    {{"hdel", hdel}, 1},
    {{"hlen", hlen}, 0},
    {{"hkeys", read_all<fields>}, 0},
    {{"hvals", read_all<values>}, 0},
    {{"hgetall", read_all<pairs>}, 0},
    {{"hscan", hscan}, 0},
    {{"hrandfield", hrandfield}, 0},
});

constexpr auto handlers = [] {
  std::array<Handler, rows.size()> result{};
  std::ranges::transform(rows, result.begin(), &Row::handler);
  return result;
}();

std::vector<std::string> touches(const Call& call, const LiveRule& /*rule*/, const parts::Sighting& seen) {
  const auto* row =
      std::ranges::find(rows, call.info->name, [](const Row& each) { return each.handler.name; });
  if (!is_split(hashes, seen) || row == rows.end()) return {seen.key};
  const parts::Layout& layout = seen.descriptor->layout;
  parts::PartSet buckets = row->stride == 0 ? layout.parts : parts::PartSet{};
  for (std::size_t at = 2; row->stride > 0 && at < call.words.size(); at += row->stride) {
    buckets.add(parts::bucket_of(call.words[at], bucket_count(seen)));
  }
  std::vector<std::string> names;
  for (const std::uint32_t bucket : buckets.list()) names.push_back(layout.name(bucket));
  return names;
}

}  // namespace

const Strategy& hash() {
  static constexpr Strategy strategy{
      .name = config::Strategy::bucketed_hash,
      .shortcut = splitting::shortcut,
      .execute = splitting::execute,
      .splits = true,
      .kind = hashes.kind,
      .handlers = handlers,
      .judge = [](Engine& engine, std::string key,
                  const LiveRule& rule) { return judge(engine, hashes, std::move(key), rule); },
      .tidy = [](Engine& engine, Seen seen) { return tidy(engine, hashes, std::move(seen)); },
      .touches = touches,
  };
  return strategy;
}

}  // namespace keyfan::strategies::bucketed
