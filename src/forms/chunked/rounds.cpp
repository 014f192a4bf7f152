// Writers of one split string would each race for its descriptor, so those that wait together go as one.

#include <algorithm>

#include "engine/engine.hpp"
#include "forms/chunked/commands.hpp"
#include "forms/splitting/set_options.hpp"
#include "resp/framer.hpp"

namespace keyfan::chunked {
namespace {

constexpr std::size_t most_appended = std::size_t{256} << 10;

}  // namespace

io::Task<splitting::Frames> append_together(Engine& engine, std::span<const Call> calls) {
  std::size_t count = 1;
  std::size_t size = calls[0].words[2].size();
  for (; count < calls.size() && size + calls[count].words[2].size() <= most_appended; ++count)
    size += calls[count].words[2].size();
  std::string bytes;
  for (const Call& call : calls.first(count > 1 ? count : 0)) bytes += call.words[2];
  const std::array words{calls[0].words[0], calls[0].key(),
                         count > 1 ? std::string_view{bytes} : calls[0].words[2]};
  const Call all{calls[0].spec, words, calls[0].keys};
  const resp::Frame reply = co_await engine.execute(all);
  if (resp::is_error(reply)) co_return splitting::error_for_all(reply, count);

  splitting::Frames lengths;
  lengths.reserve(count);
  std::int64_t length = resp::to_integer(resp::payload(reply)).value_or(0) - static_cast<std::int64_t>(size);
  for (const Call& call : calls.first(count))
    lengths.push_back(resp::integer(length += std::ssize(call.words[2])));
  co_return std::move(lengths);
}

io::Task<splitting::Frames> set_together(Engine& engine, std::span<const Call> calls) {
  const std::size_t count =
      std::max<std::ptrdiff_t>(1, std::ranges::find_if_not(calls, only_overwrites) - calls.begin());
  const resp::Frame reply = co_await engine.execute(calls[count - 1]);
  co_return resp::is_error(reply) ? splitting::error_for_all(reply, count) : splitting::Frames(count, reply);
}

}  // namespace keyfan::chunked
