#pragma once

#include "engine/client_request.hpp"

/// A command on a split key that takes several steps would hold up its client's pipeline for each of them. So
/// the commands on that key that have arrived with it join it, as a **burst**, which keeps their order
/// itself. Its kind's form serves as many together as it can; the others take the ordinary way, one by one.
namespace keyfan::burst {

/// Whether the request may be part of one.
bool suits(const ClientRequest& request);
/// Whether one of its client on its key is still gathering.
bool is_open(const ClientRequest& request);
/// Joins that one, or starts one. As ClientRequest's ways to start.
bool join(ClientRequest& request);

}  // namespace keyfan::burst
