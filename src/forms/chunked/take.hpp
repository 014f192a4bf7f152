#pragma once

#include <functional>
#include <optional>
#include <string>

#include "forms/chunked/value.hpp"

namespace keyfan::chunked {

/// Removes or overwrites the key that `held` showed, whose value is `text`. False, with nothing changed, if
/// its descriptor has changed since.
using Ending = std::function<io::Task<bool>(parts::Seen held, const std::string& text)>;

/// Reads the split string that `seen` showed and ends it, as one step: it holds the key's other commands in
/// between, so the text has every write that was acknowledged. Nothing, with nothing changed, if someone else
/// came first.
io::Task<std::optional<std::string>> take(Engine& engine, parts::Seen seen, Ending end);

}  // namespace keyfan::chunked
