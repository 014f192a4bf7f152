#pragma once

#include "engine/form.hpp"

namespace keyfan::replicated {

/// Spreads the reads of a key over short-lived copies. The key itself stays an ordinary one and takes every
/// write. Reads make and renew the copies (refill.hpp), and a write removes them before it is acknowledged
/// (invalidate.hpp).
const Form& form();

}  // namespace keyfan::replicated
