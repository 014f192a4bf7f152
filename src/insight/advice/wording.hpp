#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "insight/advice/finding.hpp"
#include "io/counted.hpp"

// The sentences of the comments. Each is one line, whatever a key's name holds.
namespace keyfan::advice {

using io::counted;

/// `900 bytes`, `1.5 MiB`.
std::string size_text(std::uint64_t bytes);

/// What is wrong with keys, of which the worst is first.
std::string evidence(std::span<const Key> keys);
std::string crowd_evidence(const Finding& crowd, std::uint64_t count);

/// What `rule` would bring to the finding's keys. `count` is a crowd's size.
std::string gain(const Finding& finding, const config::Rule& rule, std::uint64_t count);
/// What would keep a key of `rule` whole; empty if it splits none.
std::string whole_uses(const config::Rule& rule);

/// What to do about the rule that hides a finding.
std::string way_past(const Finding& finding);

}  // namespace keyfan::advice
