#pragma once

#include <functional>
#include <map>
#include <string>
#include <unordered_set>
#include <vector>

#include "parts/store.hpp"

namespace keyfan::parts {

/// Has every split key examined once a primary has restarted or been replaced, since it may have come back
/// without some of their parts.
///
/// Every proxy goes through the index, which is quick. The node may have lost entries too, so one of them
/// then scans for descriptors, and enters again what the index lacks.
class Audit {
 public:
  using Examine = std::function<io::Task<>(Seen)>;

  Audit(Store& store, Examine examine) : store_(store), examine_(std::move(examine)) {}

  /// For ever. Sends nothing while `enabled` says no.
  io::Task<> run(std::function<bool()> enabled);

 private:
  io::Task<> watch(std::function<bool()> enabled);
  io::Task<> look_at_primaries();
  io::Task<> keep_auditing();
  io::Task<> visit_shard(std::uint32_t shard);
  io::Task<> visit_all(std::vector<std::string> keys);
  io::Task<> visit(std::string key);

  Store& store_;
  Examine examine_;
  std::map<std::string, std::string> runs_;  ///< Each primary's `run_id`, by its address.
  std::string newcomer_;                     ///< The `run_id` that calls for an audit, until that begins.
  std::unordered_set<std::size_t> done_;     ///< Hashes of the keys that this audit is through with.
  bool is_complete_ = true;
};

}  // namespace keyfan::parts
