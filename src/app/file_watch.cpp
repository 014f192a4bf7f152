#include "app/file_watch.hpp"

#include <spdlog/fmt/fmt.h>
#include <sys/stat.h>

#include <utility>

namespace keyfan::server {
namespace {

/// It follows links, as Kubernetes replaces a mounted file by turning one.
std::string state_of(const config::Loaded& file) {
  std::vector<std::string> paths = file.sources;
  for (const auto& tls : {file.settings.tls, file.settings.cluster.tls}) {
    if (tls) paths.insert(paths.end(), {tls->certificate, tls->key, tls->ca});
  }
  std::string state;
  for (const std::string& path : paths) {
    struct stat facts {};
    stat(path.c_str(), &facts);
    state +=
        fmt::format("{} {} {}.{};", facts.st_ino, facts.st_size, facts.st_mtim.tv_sec, facts.st_mtim.tv_nsec);
  }
  return state;
}

}  // namespace

bool FileWatch::has_changed(const config::Loaded& file) {
  const std::string earlier = std::exchange(seen_, state_of(file));
  return seen_ != read_ && seen_ == earlier;
}

void FileWatch::take_as_read(const config::Loaded& file) { read_ = seen_ = state_of(file); }

}  // namespace keyfan::server
