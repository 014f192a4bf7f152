#pragma once

#include "forms/bucketed/collection.hpp"
#include "forms/splitting/split_form.hpp"

// Handler::joins and SplitForm::run_together, for collections.
namespace keyfan::bucketed {

bool has_few_words(const Call& call);
bool pops_few(const Call& call);

/// Commands that each name one element go natively, side by side unless they name the same. If some need
/// locks, all go as one transaction.
io::Task<Served> run_together(Engine& engine, const Collection& type, std::span<const Call> calls,
                              const LiveRule& rule, parts::Seen seen);

}  // namespace keyfan::bucketed
