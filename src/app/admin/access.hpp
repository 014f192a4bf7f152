#pragma once

#include <array>
#include <optional>

#include "config/settings.hpp"
#include "io/clock.hpp"
#include "io/http.hpp"

namespace keyfan::server::admin {

/// Decides who sees key names, and slows down whoever guesses at the password.
class Access {
 public:
  /// The answer to a request that may not see them; nothing if it may.
  std::optional<io::http::Response> refusal(const io::http::Request& request,
                                            const config::Settings& settings, io::Instant now);

 private:
  /// When the wrong passwords so far will be forgotten. Addresses share these by their hash, so that many
  /// addresses bring neither more memory nor ever more guesses.
  std::array<io::Instant, 64> forgiven_at_{};
};

}  // namespace keyfan::server::admin
