#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "config/settings.hpp"
#include "support/client.hpp"

namespace keyfan::test {

/// How to fill and read one type of collection, whose elements are numbers.
struct CollectionType {
  [[nodiscard]] Command adding(const std::string& key, int first, int end) const {
    Command words{add, key};
    for (int number = first; number < end; ++number) words.insert(words.end(), width, std::to_string(number));
    return words;
  }
  [[nodiscard]] Command reading(const std::string& key) const {
    return name == "list" || name == "zset" ? command(read, key, 0, -1) : command(read, key);
  }
  /// Whether these are the numbers from 0 up to `end`, and in that order if the type has one.
  [[nodiscard]] bool are_numbered(const std::vector<std::string>& elements, int end) const {
    std::vector<int> numbers;
    numbers.reserve(elements.size());
    for (const std::string& element : elements) numbers.push_back(std::stoi(element));
    if (name == "hash" || name == "set") std::ranges::sort(numbers);
    int next = 0;
    return std::ssize(numbers) == end && std::ranges::all_of(numbers, [&](int n) { return n == next++; });
  }

  std::string name;
  config::Strategy strategy;
  std::string add;
  std::size_t width;
  std::string read;
};

inline const std::array<CollectionType, 4>& collection_types() {
  static const std::array<CollectionType, 4> types{{
      {"hash", config::Strategy::bucketed_hash, "HSET", 2, "HVALS"},
      {"set", config::Strategy::bucketed_set, "SADD", 1, "SMEMBERS"},
      {"zset", config::Strategy::bucketed_zset, "ZADD", 2, "ZRANGE"},
      {"list", config::Strategy::segmented_list, "RPUSH", 1, "LRANGE"},
  }};
  return types;
}

}  // namespace keyfan::test
