#pragma once

#include <string>
#include <string_view>

#include "io/http.hpp"
#include "parts/store.hpp"

namespace keyfan::server {
struct Shared;
}

namespace keyfan::server::admin {

/// Answers /api/key, the only route that queries the cluster: one key at a time, with a rest after each.
class KeyReports {
 public:
  KeyReports(cluster::Sender& sender, const Shared& shared)
      : shared_(shared), store_(sender, recalls_, /*seed=*/0) {}

  /// `digits` spell the key in hex.
  io::Task<io::http::Response> answer(std::string_view digits);

 private:
  io::Task<std::string> report(std::string key);

  const Shared& shared_;
  parts::Recalls recalls_;
  parts::Store store_;
  io::Instant busy_until_;
};

}  // namespace keyfan::server::admin
