#pragma once

#include "forms/chunked/fields.hpp"
#include "forms/chunked/value.hpp"

// A split string within a transaction, which has locked its descriptor. Growth is then a write like any
// other.
namespace keyfan::chunked::locked {

/// Each field's reply.
io::Task<std::vector<std::optional<std::int64_t>>> run_fields(Engine& engine, Value value,
                                                              const FieldRequest& request);

/// Writes bytes that are not empty, and gives the length.
io::Task<std::uint64_t> write(Engine& engine, Value value, std::uint64_t offset, std::string_view bytes);

}  // namespace keyfan::chunked::locked
