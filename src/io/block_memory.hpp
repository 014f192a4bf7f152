#pragma once

#include <cstddef>

namespace keyfan::io {

/// The bytes in all threads' Blocks, those in use and those kept for reuse.
std::size_t block_memory();

}  // namespace keyfan::io
