#pragma once

#include <string>

#include "config/load.hpp"

namespace keyfan::server {

/// Notices when the configuration's files, or its certificates, are replaced or written.
class FileWatch {
 public:
  explicit FileWatch(const config::Loaded& file) { take_as_read(file); }

  /// True once they differ from what was read, and have stayed the same since the last call, so that no
  /// half-written file is taken.
  bool has_changed(const config::Loaded& file);
  void take_as_read(const config::Loaded& file);

 private:
  std::string read_;
  std::string seen_;
};

}  // namespace keyfan::server
