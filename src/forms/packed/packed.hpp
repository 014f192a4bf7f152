#pragma once

#include "forms/fields/field_form.hpp"

/// Small strings as fields of buckets, which are hashes in the key's own slot. A key is a field or a plain
/// key; should a writer that bypasses keyfan make it both, the plain key counts.
///
/// The commonest commands are one short script each. Any other runs as it is, in a transaction between a
/// script that makes its packed keys plain and one that packs them again, so its reply is Redis's own.
namespace keyfan::packed {

const BucketForm& form();

}  // namespace keyfan::packed
