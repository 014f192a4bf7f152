#include "parts/leases.hpp"

#include <xxhash.h>

#include <algorithm>

namespace keyfan::parts {
namespace {

constexpr std::size_t hints_kept = 4096;

bool same_way(const Descriptor& a, const Descriptor& b) {
  return a.layout.id == b.layout.id && a.state == b.state && a.move == b.move;
}

}  // namespace

std::size_t Leases::Hash::operator()(std::string_view key) const {
  return XXH3_64bits(key.data(), key.size());
}

const Lease* Leases::find(std::string_view key) const {
  if (leases_.empty()) return nullptr;
  const auto found = leases_.find(key);
  return found == leases_.end() ? nullptr : &found->second;
}

void Leases::note(std::shared_ptr<const Sighting> sighting, std::uint32_t recalls) {
  const io::Instant asked = sighting->asked;
  if (leases_.size() >= sweep_at_) {
    std::erase_if(leases_, [&](const auto& entry) { return entry.second.until <= asked; });
    sweep_at_ = std::max(hints_kept, 2 * leases_.size());
  }
  Lease& lease = leases_[sighting->key];
  if (lease.sighting && lease.sighting->asked > asked) return;
  if (!lease.sighting || !same_way(*lease.sighting->descriptor, *sighting->descriptor))
    lease.serial = ++serial_;
  lease.until =
      asked + (sighting->expires ? std::min(lease_time, *sighting->expires - sighting->now) : lease_time);
  lease.slot = cluster::slot_of(sighting->key);
  lease.recalls = recalls;
  lease.sighting = std::move(sighting);
}

void Leases::end(std::string_view key) {
  if (const auto found = leases_.find(key); found != leases_.end()) found->second.until = {};
}

void Leases::forget(std::string_view key) {
  if (const auto found = leases_.find(key); found != leases_.end()) leases_.erase(found);
}

}  // namespace keyfan::parts
