#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <vector>

#include "forms/bucketed/elements.hpp"
#include "forms/bucketed/form.hpp"
#include "forms/bucketed/scan.hpp"
#include "forms/splitting/splitting.hpp"

// The handlers, and the shape of a table of them, that do not depend on the collection's type.
namespace keyfan::bucketed {

struct Row {
  Handler handler;
  std::size_t stride;  ///< Words for each element that the command names; 0 if it is about the whole key.
};

template <std::size_t count>
constexpr std::array<Handler, count> handlers_of(const std::array<Row, count>& rows) {
  std::array<Handler, count> result{};
  std::ranges::transform(rows, result.begin(), &Row::handler);
  return result;
}

/// Form::touches for the commands in `rows`.
std::vector<std::string> touched(const Collection& type, std::span<const Row> rows, const Call& call,
                                 const parts::Sighting& seen);

/// The shortcut of a command that has `stride` words for each element, when it names one.
template <std::size_t stride>
bool one_element(const Call& call, const parts::Descriptor& descriptor, Shortcut& shortcut) {
  if (call.words.size() != 2 + stride) return false;
  aim(call, descriptor.layout, shortcut);
  return true;
}

/// Reads the count of HRANDFIELD or its kin. Fails with Redis's error.
io::Task<std::int64_t> read_pick_count(std::string_view word);
/// The same from the whole command, which may end in the option `with_values`, given in lower case.
io::Task<std::int64_t> read_pick_count(resp::Words words, std::string_view with_values);

template <const Collection& type>
Reply remove_named(Engine& engine, Call call, const LiveRule& /*rule*/, parts::Seen seen) {
  const Elements elements{call.words.subspan(2), 1};
  const auto answers =
      co_await on_elements(engine, type, std::move(seen), type.remove, elements, Effect::removes);
  co_return resp::integer(sum_of(answers));
}

template <const Collection& type>
Reply count_all(Engine& engine, Call /*call*/, const LiveRule& /*rule*/, parts::Seen seen) {
  Reader reader{engine.store(), type, std::move(seen)};
  const std::uint64_t length = co_await reader.length();
  co_return resp::integer(static_cast<std::int64_t>(length));
}

template <const Collection& type>
Reply scan_step(Engine& engine, Call call, const LiveRule& /*rule*/, parts::Seen seen) {
  return scan(Reader{engine.store(), type, std::move(seen)}, call);
}

}  // namespace keyfan::bucketed
