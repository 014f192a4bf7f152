#pragma once

#include <boost/json/object.hpp>
#include <cstdint>
#include <string>
#include <string_view>

#include "app/admin/history.hpp"
#include "cluster/sender.hpp"

namespace keyfan::server::admin {

/// Answers /api/status: all that the page shows, but for where one key lies. It sends nothing to the cluster.
class Status {
 public:
  Status(const cluster::Sender& sender, const Shared& shared)
      : sender_(sender), shared_(shared), history_(sender.clock(), shared) {}

  /// With the seconds whose numbers are above `after`.
  std::string text(std::uint64_t after, std::string_view why_unready);

 private:
  const cluster::Sender& sender_;
  const Shared& shared_;
  History history_;
  /// The sketches are read at most once a second, however many ask, since the workers share their locks.
  boost::json::object keys_;
  io::Instant keys_read_;
};

}  // namespace keyfan::server::admin
