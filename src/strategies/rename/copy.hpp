#pragma once

#include <optional>

#include "parts/lifecycle.hpp"
#include "strategies/rename/hold.hpp"
#include "strategies/rename/transfer.hpp"

// Copying each kind of split value into a draft for the destination, in batches of bounded size.
namespace keyfan::strategies::rename {

struct Copy {
  std::optional<parts::Draft> draft;
  bool is_plain = true;  ///< The draft's one part becomes the key itself.
};

/// Fills `copy`, whose draft is the caller's to discard after a failure. For a rename it leaves `source` held
/// with the very value that it has copied. Fails with parts::outdated if the source has changed or ended.
io::Task<> copy_split(const Transfer& transfer, Source& source, Copy& copy);

/// For `copy_split`: begins the draft with so many parts, or with none as a plain value.
io::Task<> begin_copy(const Transfer& transfer, Copy& copy, std::uint32_t parts);

/// As `copy_split`, for one kind.
io::Task<> copy_list(const Transfer& transfer, Source& source, Copy& copy);

}  // namespace keyfan::strategies::rename
