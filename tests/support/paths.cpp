#include "support/paths.hpp"

namespace keyfan::test {

std::string source_path(std::string_view relative) { return KEYFAN_SOURCE_DIR "/" + std::string(relative); }

std::string keyfan_binary() { return KEYFAN_BINARY; }

}  // namespace keyfan::test
