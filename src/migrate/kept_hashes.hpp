#pragma once

#include "migrate/run.hpp"

// The hashes that a removed grouping rule has left beside its strings.
namespace keyfan::migration {

/// For the grouping rules that have not been draining for a step; see HostedForm::clear_after_draining.
io::Task<> clear_mirrors(Run& run);

/// Deletes each field that was a key of a removed rule, and is no grouped key now.
io::Task<> drop_kept_fields(Run& run);

/// Gives up if the plan would bring back such a field in place of a string that has changed since.
io::Task<> refuse_outdated_fields(Run& run, const Plan& plan);

}  // namespace keyfan::migration
