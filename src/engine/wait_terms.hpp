#pragma once

#include <optional>

#include "engine/call.hpp"

namespace keyfan {

/// What a blocking command's words say about waiting.
struct WaitTerms {
  explicit WaitTerms(const Call& call);

  [[nodiscard]] bool is_stream() const {
    return blocking != nullptr && blocking->shape == Blocking::Shape::stream;
  }
  /// False for XREAD and XREADGROUP without BLOCK.
  [[nodiscard]] bool may_wait() const { return !is_stream() || timeout_at != 0; }

  const Blocking* blocking;    ///< Null for a module's command.
  std::size_t timeout_at = 0;  ///< 0: there is none.
  /// In milliseconds, where 0 has no end. Nothing if Redis will find fault with it.
  std::optional<std::int64_t> timeout;

 private:
  void read_options(resp::Words words);
  void read_seconds(std::string_view word);
};

}  // namespace keyfan
