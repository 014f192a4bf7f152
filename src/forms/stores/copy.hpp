#pragma once

#include <optional>

#include "forms/stores/hold.hpp"
#include "forms/stores/site.hpp"
#include "parts/lifecycle.hpp"

// What the forms share to copy a split value into a draft for another name; see SplitForm::copy.
namespace keyfan::stores {

/// One attempt at a RENAME, RENAMENX or COPY between two different names.
struct Transfer {
  [[nodiscard]] Engine& engine() const { return *source.engine; }

  Site source;
  Site destination;
  /// Recent looks. The source existed, and if split it was stable.
  parts::Seen at_source;
  parts::Seen at_destination;
  bool keeps_source = false;
  bool replaces = false;
};

struct Copy {
  std::optional<parts::Draft> draft;
  bool is_plain = true;  ///< The draft's one part becomes the key itself.
};

/// Begins the draft with so many parts, or with none as a plain value.
io::Task<> begin_copy(const Transfer& transfer, Copy& copy, std::uint32_t parts);

/// For a kind whose writes are not logged, so that a rename holds them from the start.
io::Task<> hold_unless_kept(const Transfer& transfer, Hold& source);

}  // namespace keyfan::stores
