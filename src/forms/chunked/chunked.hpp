#pragma once

#include "forms/splitting/split_form.hpp"

/// Strings that are cut into fixed ranges of bytes, each a part of its own, and absent where never written.
namespace keyfan::chunked {

/// The two differ only in their name and their default `part_size`.
const SplitForm& string_form();
const SplitForm& bitmap_form();

/// SplitForm::copy.
io::Task<> copy_value(const stores::Transfer& transfer, stores::Hold& source, stores::Copy& copy);

/// BITOP on any mix of keys, in bounded batches.
Reply bitop(Engine& engine, Call call);

}  // namespace keyfan::chunked
