#pragma once

#include <cstdint>
#include <map>
#include <random>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/client.hpp"

namespace keyfan::test::differential {

/// What two replies to one command must have in common. Errors must always be identical.
enum class Check {
  exact,
  unordered,  ///< The same items in any order.
  scan,       ///< The same set of items once the cursor, the third word, is followed to its end.
  pick,       ///< The same shape, and items from `Form::population`, distinct unless the count is negative.
  seconds,    ///< A TTL or deadline, which may differ by as much as the two servers' timing does.
  millis,
};

/// One way to write a command. The words of a pattern stand for themselves, except for these:
///
///     a|b|c     one of them            [ ... ]   these words, or none
///     f0..9     a prefix and a number  { ... }   these words one to four times
///     $name     one of a term's patterns
///     $key      one of the test's keys          $bytes    up to 200 random bytes     $empty  no bytes
///     $seconds  a long TTL, far from all others $millis   the same in milliseconds
struct Form {
  int weight;
  std::string_view pattern;
  Check check = Check::exact;
  /// How many strings make an item of the reply: 2 for fields with their values.
  std::size_t item_size = 1;
  /// For `Check::pick`, a command that lists all items. The key is put in as its second word.
  Command population = {};
};

using Terms = std::map<std::string_view, std::vector<std::string_view>>;

/// Related commands. Their patterns may use the family's own terms, and $value, $integer and $float.
struct Family {
  std::vector<Form> forms;
  Terms terms = {};
};

struct Step {
  Command words;
  const Form* form;
};

/// Draws random commands. One seed gives one sequence, on any platform.
class Generator {
 public:
  Generator(std::uint64_t seed, std::vector<std::string> keys);

  /// A command of the family. A few may come out spoiled, with a word missing, added or replaced by nonsense.
  Step draw(const Family& family, bool may_spoil = true);

  std::size_t below(std::size_t limit) { return engine_() % limit; }
  bool chance(std::size_t percent) { return below(100) < percent; }
  template <typename List>
  const auto& one_of(const List& list) {
    return list[below(list.size())];
  }

 private:
  void expand(std::span<const std::string_view> tokens, const Terms& terms, Command& words);
  void expand_token(std::string_view token, const Terms& terms, Command& words);
  std::string random_bytes();
  std::int64_t next_ttl();
  void spoil(Command& words);

  std::mt19937_64 engine_;
  std::vector<std::string> keys_;
  std::int64_t ttls_drawn_ = 0;
};

}  // namespace keyfan::test::differential
