#pragma once

#include <span>
#include <string>
#include <string_view>

namespace keyfan::config {

/// A user's text in double quotes, on one line and cut to a readable length.
std::string quote(std::string_view text);

std::string lower_case(std::string_view text);

/// `did you mean "x"?` for the nearest of `valid`, or the whole list if none is near `word`.
std::string suggest(std::string_view word, std::span<const std::string_view> valid);

}  // namespace keyfan::config
