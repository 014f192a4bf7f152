#include "parts/activity.hpp"

#include <mutex>

namespace keyfan::parts {
namespace {

std::mutex mutex;
std::vector<const MoveInProgress*> listed;

}  // namespace

std::vector<MoveInProgress> moves_in_progress() {
  const std::scoped_lock lock{mutex};
  std::vector<MoveInProgress> moves;
  moves.reserve(listed.size());
  for (const MoveInProgress* move : listed) moves.push_back(*move);
  return moves;
}

MoveReport::~MoveReport() {
  if (move_.stage.empty()) return;
  ++(done_ ? activity.moves_done : activity.moves_failed);
  const std::scoped_lock lock{mutex};
  std::erase(listed, &move_);
}

void MoveReport::enter(std::string_view stage) {
  const std::scoped_lock lock{mutex};
  if (move_.stage.empty()) {
    move_.started = std::chrono::system_clock::now();
    listed.push_back(&move_);
  }
  move_.stage = stage;
}

}  // namespace keyfan::parts
