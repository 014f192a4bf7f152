#pragma once

#include <map>
#include <string>
#include <vector>

#include "config/error.hpp"
#include "config/settings.hpp"

namespace keyfan::config {

struct Loaded {
  Settings settings;
  std::vector<std::string> warnings;  ///< Each is `file:line: warning: cause`.
  std::string path;
  std::vector<std::string> sources;  ///< The files that were read, and the folders that a glob lists.
  /// `file:line` of each setting that the main file gives, by a name such as `cluster.timeout`.
  std::map<std::string, std::string> origins;
  /// Every rule in matching order. `settings.rules` lacks those that observe, so nothing can obey them.
  std::vector<Rule> all_rules;
};

/// Whether clients must show a password or a certificate.
bool authenticates_clients(const Settings& settings);

/// Reads and checks a configuration file and the files that it includes, without using the network.
/// Throws Error at the first mistake. It quotes values as written, with `${NAME}` unexpanded.
Loaded load(const std::string& path);

}  // namespace keyfan::config
