#pragma once

#include <optional>
#include <set>

#include "cluster/router.hpp"
#include "io/scope.hpp"

namespace keyfan::server {

struct Shared;

/// Measures the numbered databases that this proxy's clients have used, and logs one that outgrows its share.
/// While they use none, it sends nothing.
class DatabaseWatch {
 public:
  DatabaseWatch(io::Loop& loop, Shared& shared);

 private:
  io::Task<> keep_watching();
  io::Task<> measure(std::vector<unsigned> numbers);

  io::Loop& loop_;
  Shared& shared_;
  std::optional<cluster::Router> router_;
  std::set<unsigned> outgrown_;
  io::Scope tasks_;
};

}  // namespace keyfan::server
