#include "forms/bloom/request.hpp"

#include <algorithm>

#include "engine/scores.hpp"

namespace keyfan::bloom {
namespace {

constexpr std::int64_t most_capacity = std::int64_t{1} << 30;
constexpr std::int64_t most_expansion = 32768;
/// A higher rate is taken as this one.
constexpr double most_error_rate = 0.25;
constexpr double default_error_rate = 0.01;

Request faulty(std::string error) { return {.error = std::move(error)}; }
Request wrong_arity(const Call& call) { return faulty(resp::wrong_arity(call.spec->name)); }

bool is_rate(double rate) { return rate > 0 && rate < 1; }
bool is_capacity(std::int64_t capacity) { return capacity >= 1 && capacity <= most_capacity; }
bool is_expansion(std::int64_t expansion) { return expansion >= 0 && expansion <= most_expansion; }

Request read_reserve(const Call& call) {
  if (call.words.size() < 4 || call.words.size() > 7) return wrong_arity(call);
  const auto rate = scores::to_score(call.words[2]);
  if (!rate) return faulty("ERR bad error rate");
  if (!is_rate(*rate)) return faulty("ERR error rate must be in the range (0.000000, 1.000000)");
  const auto capacity = resp::to_integer(call.words[3]);
  if (!capacity) return faulty("ERR bad capacity");
  if (!is_capacity(*capacity)) return faulty("ERR capacity must be in the range [1, 1073741824]");

  // Words that RedisBloom does not know are passed over.
  const resp::Words options = call.words.subspan(4);
  const auto find = [&](std::string_view name) {
    return std::ranges::find_if(options, [&](std::string_view word) { return resp::is(word, name); });
  };
  Request request{.capacity = *capacity,
                  .error_rate = std::min(*rate, most_error_rate),
                  .non_scaling = find("nonscaling") != options.end()};
  auto option = find("expansion");
  if (option == options.end()) return request;
  if (++option == options.end()) return faulty("ERR no expansion");
  const auto expansion = resp::to_integer(*option);
  if (!expansion) return faulty("ERR bad expansion");
  if (*expansion != 0 && request.non_scaling) return faulty("Nonscaling filters cannot expand");
  if (!is_expansion(*expansion)) return faulty("ERR expansion must be in the range [0, 32768]");
  request.expansion = *expansion;
  request.non_scaling = *expansion == 0;
  return request;
}

/// RedisBloom knows these options by a letter or two.
Request read_insert(const Call& call) {
  if (call.words.size() < 4) return wrong_arity(call);
  Request request;
  std::optional<std::int64_t> expansion;
  for (std::size_t at = 2; at < call.words.size() && request.items.empty();) {
    const std::string_view option = call.words[at++];
    const auto has = [&](std::size_t place, char letter) {
      return place < option.size() && resp::lower(option[place]) == letter;
    };
    if (has(0, 'i')) {
      request.items = call.words.subspan(at);
    } else if (has(0, 'n') && has(2, 'c')) {
      request.creates = false;
    } else if (has(0, 'n')) {
      request.non_scaling = true;
    } else if (!has(0, 'c') && !has(0, 'e')) {
      return faulty("Unknown argument received");
    } else if (at == call.words.size()) {
      return wrong_arity(call);
    } else if (has(0, 'c')) {
      const std::int64_t capacity = resp::to_integer(call.words[at++]).value_or(0);
      if (!is_capacity(capacity)) return faulty("Bad capacity");
      request.capacity = capacity;
    } else if (has(1, 'r')) {
      const double rate = scores::to_score(call.words[at++]).value_or(0);
      if (!is_rate(rate)) return faulty("Bad error rate");
      request.error_rate = std::min(rate, most_error_rate);
    } else {
      expansion = resp::to_integer(call.words[at++]);
      if (!expansion || !is_expansion(*expansion)) return faulty("Bad expansion");
    }
  }
  if (request.items.empty()) return wrong_arity(call);
  request.non_scaling = request.non_scaling || expansion == 0;
  request.expansion = expansion;
  return request;
}

}  // namespace

Request Request::of(const Call& call) {
  const std::string& name = call.spec->name;
  const std::size_t words = call.words.size();
  if (name == "bf.reserve") return read_reserve(call);
  if (name == "bf.insert") return read_insert(call);
  if (name == "bf.card" || name == "bf.info")
    return words == 2 || (words == 3 && name == "bf.info") ? Request{} : wrong_arity(call);
  if (words < 3 || (words > 3 && !name.starts_with("bf.m"))) return wrong_arity(call);
  return {.items = call.words.subspan(2)};
}

std::optional<Shape> Request::shape(const config::Rule& rule) const {
  std::optional<Shape> shape = Shape::of(rule, !non_scaling);
  if (capacity || error_rate) {
    shape = Shape::reserved(capacity.value_or(shape->capacity()), error_rate.value_or(default_error_rate),
                            !non_scaling, rule.layout.part_size);
  }
  if (shape && expansion && !non_scaling) shape->expansion = *expansion;
  return shape;
}

}  // namespace keyfan::bloom
