#pragma once

#include <optional>

#include "session/session.hpp"

// Who a session's client is, and what it is denied. Each denial enters ACL LOG.
namespace keyfan::server::users {

/// Makes the session the default user's, as when it was new.
void log_out(Session& session);
/// A failure leaves the client as it was.
bool log_in(Session& session, std::string_view name, std::string_view password);

/// The error for a call that the session's user may not make in this database.
std::optional<resp::Frame> deny(Session& session, const Call& call, unsigned database);
/// For an error reply, which may tell that a script's call was denied.
void note_error(Session& session, std::string_view error);

/// Gives the session its user as the worker now knows it. False if the client must go: that user is gone or
/// off, or may no longer hear what the client listens to.
bool follow_reload(Session& session);

}  // namespace keyfan::server::users
