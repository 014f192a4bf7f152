#pragma once

#include "parts/layout.hpp"

// A Bloom filter is the one kind whose stored name, type and parts differ.
namespace keyfan::parts {

/// What TYPE tells a client about a split key.
inline std::string_view type_of(Kind kind) { return kind == Kind::bloom ? "MBbloom--" : name_of(kind); }

/// The Redis type of its parts.
constexpr Kind kind_of_parts(Kind kind) { return kind == Kind::bloom ? Kind::string : kind; }

}  // namespace keyfan::parts
