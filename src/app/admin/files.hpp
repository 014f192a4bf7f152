#pragma once

#include <string_view>

namespace keyfan::server::admin {

/// One of the files in page/, as it was at build time.
struct File {
  std::string_view name;
  std::string_view type;
  std::string_view text;
};

/// Null if the path of this URL names none.
const File* file_at(std::string_view path);

}  // namespace keyfan::server::admin
