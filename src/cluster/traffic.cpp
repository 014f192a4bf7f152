#include "cluster/traffic.hpp"

#include <map>
#include <mutex>
#include <thread>
#include <utility>

namespace keyfan::cluster {
namespace {

std::mutex mutex;
std::map<std::pair<std::string, std::thread::id>, Traffic> all;

}  // namespace

Traffic& Traffic::with(const config::Address& node) {
  const std::scoped_lock lock{mutex};
  return all[{node.text(), std::this_thread::get_id()}];
}

void Traffic::for_each(const std::function<void(const std::string&, const Traffic&)>& visit) {
  const std::scoped_lock lock{mutex};
  for (const auto& [owner, traffic] : all) visit(owner.first, traffic);
}

}  // namespace keyfan::cluster
