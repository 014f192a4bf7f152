#pragma once

#include <optional>
#include <string>

#include "config/settings.hpp"
#include "io/tls.hpp"

namespace keyfan::config {

class Field;

/// A `tls` map, with its paths taken from `folder`. Throws Error unless its files can be used.
Tls read_tls(const Field& map, io::TlsContext::Side side, const std::string& folder);

/// Null without TLS. A process reads each set of files once, which `read_tls` has done for its results.
const io::TlsContext* context_of(const std::optional<Tls>& tls, io::TlsContext::Side side);

}  // namespace keyfan::config
