#pragma once

#include <string>
#include <string_view>

namespace keyfan::test {

/// The absolute path of a file in the checkout: `source_path("config/keyfan.yaml")`.
std::string source_path(std::string_view relative);

/// The keyfan program that was built with these tests.
std::string keyfan_binary();

}  // namespace keyfan::test
