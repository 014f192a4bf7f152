#include <algorithm>

#include "forms/bucketed/reader.hpp"
#include "forms/bucketed/sorted/ranges.hpp"
#include "forms/bucketed/sorted/zset.hpp"
#include "forms/bucketed/whole.hpp"

namespace keyfan::bucketed::sorted {
namespace {

/// Members of a stored range that are held at a time, unless there are very many buckets.
constexpr std::uint64_t stored_at_once = 16'384;

/// Only the key's strategy knows every form in which it could have another type.
io::Task<parts::Seen> open_source(Engine& engine, std::string key) {
  std::vector<std::string> words{"ZCARD", key};
  const resp::Frame length = co_await engine.step(std::move(words));
  if (resp::is_error(length)) co_await io::fail(std::string{resp::payload(length)});
  co_return co_await engine.store().lease(std::move(key));
}

Reply compute(Engine& engine, Call call, stores::Hold* hold) {
  Range range;
  range.parse(call.spec->name, call.words.subspan(3));
  parts::Seen seen = hold != nullptr ? hold->seen() : nullptr;
  if (!seen) seen = co_await open_source(engine, std::string{call.words[2]});
  if (seen->exists() && seen->type != parts::name_of(zsets.kind)) co_return resp::error(resp::wrong_type);
  Reader reader{engine.store(), zsets, seen};
  Slice slice = co_await slice_of(reader, range);

  const std::uint64_t most = co_await reader.length();
  NewValue value{engine, zsets, std::string{call.words[1]}, std::min(slice.limit, most), hold};
  Window window = range.window;
  for (std::uint64_t left = slice.limit; left > 0; left -= slice.limit, slice.offset = 0) {
    slice.limit = std::min(left, std::max(stored_at_once, std::uint64_t{4} * reader.buckets));
    const Members found = co_await merge(reader, window, slice);
    std::vector<Member> members;
    members.reserve(found.size());
    for (std::size_t at = 0; at < found.words.size(); at += 2) {
      members.push_back({std::string{found.words[at]}, std::string{found.words[at + 1]}});
    }
    if (!members.empty()) window = window.past(members.back().name, members.back().score, slice.reverse);
    co_await value.add(std::move(members));
    if (found.size() < slice.limit) break;
  }
  co_return resp::integer(co_await value.install());
}

}  // namespace

Reply zrangestore(Engine& engine, Call call) {
  auto native = co_await try_natively(engine, call);
  if (native) co_return std::move(*native);
  Range range;
  const std::string_view fault = range.parse(call.spec->name, call.words.subspan(3));
  if (!fault.empty()) co_return resp::error(fault);
  co_await range.window.check_dialect(engine.sender(), call.key());
  co_return co_await run_algebra(engine, call, compute);
}

}  // namespace keyfan::bucketed::sorted
