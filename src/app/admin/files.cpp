#include "app/admin/files.hpp"

#include <algorithm>

namespace keyfan::server::admin {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view html = "text/html; charset=utf-8";
constexpr std::string_view css = "text/css; charset=utf-8";
constexpr std::string_view mjs = "text/javascript; charset=utf-8";
constexpr std::string_view svg = "image/svg+xml";

constexpr File files[]{
#include "page.inc"
};

}  // namespace

const File* file_at(std::string_view path) {
  const auto* found = std::ranges::find(files, path == "/" ? "/index.html" : path, &File::name);
  return found != std::end(files) ? found : nullptr;
}

}  // namespace keyfan::server::admin
