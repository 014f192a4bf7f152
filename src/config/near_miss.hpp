#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

// Text that is valid as it stands, but that its writer most likely meant in another syntax.
namespace keyfan::config {

/// Where `text` has a variable as a shell or a template writes one: `$NAME`, `$(NAME)`, `%NAME%`, `{{NAME}}`.
std::optional<std::size_t> foreign_variable(std::string_view text);

/// Why the glob is unlikely to match what was meant, and what to write; empty if it is not.
std::string glob_complaint(std::string_view glob);

/// The same glob, with a backslash before each character that would draw one of those two complaints. Its
/// classes must be sound.
std::string unmistakable(std::string glob);

}  // namespace keyfan::config
