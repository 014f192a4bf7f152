#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "forms/bucketed/reader.hpp"

namespace keyfan::bucketed {

/// The most picks with repeats that one command may ask for: the reply is not bounded by the key's size.
constexpr std::int64_t most_repeating_picks = 1'000'000;

/// Random elements, each as likely as any other, as the RESP2 frames of `projection`: the name, or the name
/// and the value. A positive `count` gives that many different ones, or all; a negative one exactly
/// -`count`, with repeats, unless the key is empty.
io::Task<std::vector<std::string>> pick(Reader reader, std::int64_t count, Projection projection);

/// The reply of HRANDFIELD or its kin with no count: one name, or null.
io::Task<resp::Frame> pick_one(Reader reader, Projection names, resp::Protocol protocol);

struct Share {
  std::uint32_t bucket = 0;
  std::uint64_t count = 0;
};

/// How many of `count` different random elements, or of all if there are no more, lie in each bucket.
io::Task<std::vector<Share>> allot(Reader& reader, std::uint64_t count);

}  // namespace keyfan::bucketed
