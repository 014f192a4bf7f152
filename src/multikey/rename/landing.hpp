#pragma once

#include <optional>
#include <string>

#include "multikey/rename/journal.hpp"
#include "parts/lifecycle.hpp"

// Giving a name a whole value in one step, whatever it holds now.
namespace keyfan::rename {

/// The value is one of `dump`, `draft` and `staged`.
struct Delivery {
  std::string_view dump;
  const parts::Draft* draft = nullptr;
  bool is_plain = true;  ///< The draft's one part becomes the key itself.
  std::string staged;    ///< A plain key in the site's slot, which never replaces a value.
  parts::Expiry expiry;
  bool replaces = false;
  const journal::Entry* entry = nullptr;  ///< If any, its ticket must be open, and is used up.
  std::string seal;                       ///< Without one: a ticket that must be open, and then goes.
};

/// Short of `done`, nothing has changed.
struct Landing {
  enum class Outcome : std::uint8_t {
    done,
    exists,   ///< The name has a value, which was not to be replaced.
    late,     ///< The ticket, the deadline or the staged value has gone.
    refused,  ///< The name cannot have this value.
  };

  [[nodiscard]] bool is_done() const { return outcome == Outcome::done; }

  Outcome outcome = Outcome::late;
  std::string error;  ///< If refused.
};

/// `seen` is a look at the site, or null.
io::Task<Landing> land(const Site& site, parts::Seen seen, Delivery delivery);

/// For a landing after which nothing is left half done: true if it is done, false if the name has a value,
/// and otherwise a failure.
io::Task<bool> result_of(Landing landing);

}  // namespace keyfan::rename
