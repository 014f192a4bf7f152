#pragma once

#include <map>
#include <string>
#include <vector>

#include "migrate/fates.hpp"
#include "migrate/run.hpp"

namespace keyfan::migration {

/// For closed rules: makes plain every key that leaves one. Returns once a whole pass has found none, none
/// can come, and the replicas agree.
io::Task<> move_out(Run& run, const Plan& plan);

/// The packed and grouped keys that leave, of those that these stored names hold.
io::Task<std::vector<std::string>> leaving_fields(Run& run, const Plan& plan, const Fates& fates,
                                                  std::vector<std::string> names);

/// By its rule's name, one of the Bloom filters that the plan would leave without a rule to serve them.
io::Task<std::map<std::string, std::string>> stranded_filters(Run& run, const Plan& plan);

}  // namespace keyfan::migration
