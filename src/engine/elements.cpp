#include "engine/elements.hpp"

#include <numeric>

#include "engine/dialect.hpp"

namespace keyfan {
namespace {

/// Every batch repeats the options, and a gate takes only so many words.
constexpr std::size_t most_options = 100;

}  // namespace

std::vector<std::size_t> Elements::places() const {
  std::vector<std::size_t> all(size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

std::optional<Elements> fields_of(const Call& call) {
  const std::string& name = call.spec->name;
  const resp::Words words = call.words.subspan(2);
  // In these the keyword has a fixed place, and Valkey does not look at it.
  const bool is_first = call.spec->read_only || name == "hpersist" || name == "hgetdel";
  std::size_t keyword = 0;
  while (!is_first && keyword < words.size() && !is_option(words[keyword], "fields")) ++keyword;
  if (keyword + 2 >= words.size()) return std::nullopt;
  const resp::Words rest = words.subspan(keyword + 2);
  const std::size_t stride = name == "hsetex" ? 2 : 1;
  const std::int64_t count = resp::to_integer(words[keyword + 1]).value_or(0);
  if (count < 1 || static_cast<std::size_t>(count) > rest.size() / stride) return std::nullopt;
  const Elements fields{.words = rest.first(count * stride),
                        .stride = stride,
                        .options = words.first(keyword + 1),
                        .counted = true,
                        .tail = rest.subspan(count * stride)};
  if (fields.options.size() + fields.tail.size() > most_options) return std::nullopt;
  return fields;
}

}  // namespace keyfan
