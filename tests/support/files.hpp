#pragma once

#include <string>
#include <string_view>

namespace keyfan::test {

/// The whole file, or nothing if it is absent.
std::string read_file(const std::string& path);

/// A new directory that is removed with this object.
class TempDir {
 public:
  TempDir();
  ~TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;

  const std::string& path() const { return path_; }
  std::string path(std::string_view name) const { return path_ + "/" + std::string(name); }

  /// Creates or replaces a file, and the folders above it. Returns its path.
  std::string write(std::string_view name, std::string_view text) const;

 private:
  std::string path_;
};

}  // namespace keyfan::test
