#pragma once

#include "forms/fields/field_form.hpp"

/// Strings as fields of real hashes: `user.ann-age` is the field `age` of the object `user.ann`.
///
/// Once the rule is migrated, the commonest commands become one hash command each, and any other is one
/// script on the object's node. plain_form.hpp says what happens until then.
namespace keyfan::grouped {

const HostedForm& form();

}  // namespace keyfan::grouped
