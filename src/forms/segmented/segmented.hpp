#pragma once

#include "forms/splitting/split_form.hpp"

namespace keyfan::segmented {

const SplitForm& form();

/// SplitForm::copy.
io::Task<> copy_value(const stores::Transfer& transfer, stores::Hold& source, stores::Copy& copy);

/// LMOVE, RPOPLPUSH or LMPOP, in one step, on keys of one slot in any form.
Reply pop_among(Engine& engine, Call call);

}  // namespace keyfan::segmented
