#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <optional>
#include <string>

#include "io/clock.hpp"
#include "resp/value.hpp"
#include "support/client.hpp"

namespace keyfan::test::simulation {

/// What one element of the key holds: a positive number, or one of these.
using Held = std::int64_t;
constexpr Held nothing = 0;
constexpr Held other_type = -1;

/// A client's command, and what it means for each element.
struct Operation {
  enum class Expiry : std::uint8_t { keeps, may_clear, clears, sets };

  Command words;
  /// Applies it to an element, and says whether Redis could then have given `reply`. A null `reply` stands
  /// for any. Unset if it has no bearing on elements.
  std::function<bool(std::size_t element, Held& held, const resp::Value* reply)> apply;
  /// The one element that it is about, if it is not about all.
  std::optional<std::size_t> element;
  bool writes = true;
  Expiry expiry = Expiry::keeps;
  io::Instant deadline;  ///< The expiry that it sets.

  io::Instant start;
  io::Instant end = io::Instant::max();
  std::optional<resp::Value> reply;  ///< None while the outcome is unknown.
  bool may_have_run = true;
};

/// What clients asked and heard.
class History {
 public:
  Operation& begin(Operation operation, io::Instant now);
  static void end(Operation& operation, resp::Value reply, io::Instant now);

  /// Whether one order of the operations explains all that was heard about this element: each acknowledged
  /// one runs once, between its start and its end; one of unknown outcome at most once, at any later time;
  /// and one that got TRYAGAIN never. An expiry may come up to a lease late.
  /// With `reads_apart`, each read may have an order of its own.
  [[nodiscard]] bool explains(std::size_t element, bool reads_apart = false) const;
  [[nodiscard]] std::size_t acknowledged() const;
  [[nodiscard]] std::string text(std::size_t element) const;

 private:
  [[nodiscard]] std::optional<Operation> expiry_from(const Operation& cause) const;

  std::list<Operation> operations_;
};

}  // namespace keyfan::test::simulation
