#pragma once

#include <optional>
#include <string_view>

#include "engine/call.hpp"
#include "io/task.hpp"
#include "parts/store.hpp"

namespace keyfan {

/// SET, SETNX, SETEX, PSETEX or GETSET, as what it asks for.
struct SetRequest {
  /// Whether NX or XX stops it on a key that exists, or does not.
  [[nodiscard]] bool stopped_by(bool exists) const { return exists ? if_absent : if_present; }
  /// The reply, given the old value if `get`.
  [[nodiscard]] resp::Frame reply(bool written, const std::optional<std::string>& old,
                                  resp::Protocol protocol) const;

  std::string_view value;
  bool if_absent = false;
  bool if_present = false;
  bool get = false;
  bool answers_integer = false;
  parts::Expiry expiry = parts::Expiry::set(std::nullopt);
};

bool is_set(const Call& call);
/// Whether it sets its key and TTL whatever they were, and answers OK.
bool only_overwrites(const Call& call);
/// Whether it is SET with IFEQ or one of its kin, which compare the old value.
bool compares_value(const Call& call);
/// Fails with Redis's own error. `now` is the time on the key's node.
io::Task<SetRequest> read_set(Call call, parts::NodeTime now);
/// Likewise, what GETEX does to the expiry.
io::Task<parts::Expiry> read_getex(Call call, parts::NodeTime now);

}  // namespace keyfan
