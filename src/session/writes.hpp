#pragma once

#include <string_view>

namespace keyfan::server {

struct Pending;
class Session;

/// Every request that is no read ends here, after it ran or may have and before its client hears of it. It is
/// noted for WAIT, sampled, and entered once in Shared::changes, or else followed by `top` or `touch_every`.
/// A hosted key's write also counts for its host, so its reader must watch both names.
void complete_write(Session& session, const Pending& pending, std::string_view reply);

}  // namespace keyfan::server
