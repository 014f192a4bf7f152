#pragma once

#include <memory>
#include <optional>
#include <string>

#include "config/settings.hpp"
#include "io/tls.hpp"

namespace keyfan::config {

class Field;

/// A `tls` map, with its paths taken from `folder`, or a flag. Throws Error unless its files can be used.
std::optional<Tls> read_tls(const Field& map, io::TlsContext::Side side, const std::string& folder);

/// Null without TLS. The files are read at the first call, which `read_tls` has made for its results.
std::shared_ptr<const io::TlsContext> context_of(const std::optional<Tls>& tls, io::TlsContext::Side side);

/// Reads the files of both sides again, for the connections that follow. If one is unfit, it throws
/// std::runtime_error and changes nothing.
void renew_certificates(const Settings& settings);

}  // namespace keyfan::config
