#include "cluster/topology.hpp"

#include <algorithm>
#include <span>

namespace keyfan::cluster {
namespace {

Address address_in(const resp::Value& node, const Address& source) {
  // `?` stands for a host name that the cluster prefers but this node lacks; its IP comes as metadata.
  const std::string& host = node[0].text == "?" ? node[3].field("ip").text : node[0].text;
  return announced(host, static_cast<std::uint16_t>(node[1].integer), source);
}

}  // namespace

Address announced(std::string_view host, std::uint16_t port, const Address& source) {
  return {host.empty() || host == "?" ? source.host : std::string{host}, port};
}

std::optional<Topology> Topology::parse(const resp::Value& slots, const Address& source) {
  std::vector<const resp::Value*> ranges;
  for (const resp::Value& range : slots.items) {
    const std::int64_t last = range[1].integer;
    if (range.items.size() < 3 || range[0].integer < 0 || last >= std::int64_t{slot_count})
      return std::nullopt;
    ranges.push_back(&range);
  }
  if (ranges.empty()) return std::nullopt;
  std::sort(ranges.begin(), ranges.end(), [](auto* a, auto* b) { return (*a)[0].integer < (*b)[0].integer; });

  Topology topology;
  auto& primaries = topology.primaries_;
  for (const resp::Value* range : ranges) {
    const Address address = address_in((*range)[2], source);
    auto primary =
        std::find_if(primaries.begin(), primaries.end(), [&](auto& p) { return p.address == address; });
    if (primary == primaries.end()) {
      primary = primaries.insert(primary, {address, {}, slot_numbered((*range)[0].integer)});
      for (std::size_t i = 3; i < range->items.size(); ++i)
        primary->replicas.push_back(address_in((*range)[i], source));
      for (const resp::Value& node : std::span{range->items}.subspan(2)) {
        if (!node[2].text.empty()) topology.ids_.emplace(node[2].text, address_in(node, source));
      }
    }
    for (std::int64_t slot = (*range)[0].integer; slot <= (*range)[1].integer; ++slot) {
      topology.owners_[slot] = static_cast<std::uint16_t>(primary - primaries.begin());
    }
  }
  return topology;
}

const Address* Topology::address_of(std::string_view id) const {
  const auto found = ids_.find(id);
  return found == ids_.end() ? nullptr : &found->second;
}

bool Topology::admits(const Address& address, std::string_view id) const {
  return ids_.contains(id) ||
         std::ranges::none_of(ids_, [&](const auto& node) { return node.second == address; });
}

bool Topology::is_akin(const Topology& other) const {
  return ids_.empty() || other.ids_.empty() ||
         std::ranges::any_of(ids_, [&](const auto& node) { return other.ids_.contains(node.first); });
}

}  // namespace keyfan::cluster
