#include "cluster/hold.hpp"

#include <algorithm>

namespace keyfan::cluster {
namespace {

std::uintptr_t origin_of(const Request& request) { return reinterpret_cast<std::uintptr_t>(request.origin); }

}  // namespace

void Hold::bounce(Request& request) {
  bounced_.push_back(&request);
  if (request.origin != nullptr) exposed_.emplace(Subject{origin_of(request), request.key}, &request);
}

void Hold::note_effect(const Request& later) {
  const auto overtake = [&](auto place, auto end) {
    while (place != end) {
      Request& earlier = *place->second;
      earlier.progress.overtaken =
          earlier.progress.sequence < later.progress.sequence && (earlier.writes || later.writes);
      place = earlier.progress.overtaken ? exposed_.erase(place) : std::next(place);
    }
  };
  const std::uintptr_t origin = origin_of(later);
  if (later.key.empty())
    return overtake(exposed_.lower_bound({origin, {}}), exposed_.lower_bound({origin + 1, {}}));
  for (const std::string_view key : {later.key, std::string_view{}}) {
    const auto [first, end] = exposed_.equal_range({origin, key});
    overtake(first, end);
  }
}

std::vector<Request*> Hold::end_round() {
  std::vector<Request*> overtaken;
  std::ranges::sort(bounced_, std::greater{}, [](const Request* r) { return r->progress.sequence; });
  for (Request* request : bounced_) {
    if (request->progress.overtaken) {
      overtaken.push_back(request);
    } else {
      queue.push_front(request);
    }
  }
  bounced_.clear();
  exposed_.clear();
  return overtaken;
}

}  // namespace keyfan::cluster
