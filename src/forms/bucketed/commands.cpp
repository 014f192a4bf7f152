#include "forms/bucketed/commands.hpp"

#include <limits>

namespace keyfan::bucketed {

std::vector<std::string> touched(const Collection& type, std::span<const Row> rows, const Call& call,
                                 const parts::Sighting& seen) {
  const auto row =
      std::ranges::find(rows, call.spec->name, [](const Row& each) { return each.handler.name; });
  if (!is_split(type, seen) || row == rows.end()) return {seen.key};
  const parts::Layout& layout = seen.descriptor->layout;
  parts::PartSet buckets = row->stride == 0 ? layout.parts : parts::PartSet{};
  for (std::size_t at = 2; row->stride > 0 && at < call.words.size(); at += row->stride) {
    buckets.add(parts::bucket_of(call.words[at], bucket_count(seen)));
  }
  std::vector<std::string> names;
  for (const std::uint32_t bucket : buckets.list()) names.push_back(layout.name(bucket));
  return names;
}

io::Task<std::int64_t> read_pick_count(std::string_view word) {
  constexpr std::int64_t most = std::numeric_limits<std::int64_t>::max();
  const auto count = resp::to_integer(word);
  if (count && *count >= -most) co_return *count;
  std::string error{resp::not_an_integer};
  if (count) {
    error = "ERR value is out of range, value must between " + std::to_string(-most) + " and " +
            std::to_string(most);
  }
  co_await io::fail(std::move(error));
  co_return 0;
}

io::Task<std::int64_t> read_pick_count(resp::Words words, std::string_view with_values) {
  constexpr std::int64_t most = std::numeric_limits<std::int64_t>::max() / 2;
  const std::int64_t count = co_await read_pick_count(words[2]);
  if (words.size() == 3) co_return count;
  if (words.size() > 4 || !resp::is(words[3], with_values))
    co_await io::fail(std::string{resp::syntax_error});
  if (count < -most || count > most) co_await io::fail("ERR value is out of range");
  co_return count;
}

}  // namespace keyfan::bucketed
