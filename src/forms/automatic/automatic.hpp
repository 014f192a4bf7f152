#pragma once

#include "forms/splitting/split_form.hpp"

namespace keyfan::automatic {

/// `strategy: auto`: each key is left to the form of its type.
const SplitForm& form();

}  // namespace keyfan::automatic
