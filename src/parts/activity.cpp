#include "parts/activity.hpp"

#include <algorithm>
#include <deque>
#include <mutex>

namespace keyfan::parts {
namespace {

std::mutex mutex;
std::vector<const MoveInProgress*> listed;
std::deque<Damage> damaged;
constexpr std::size_t most_damaged = 100;

}  // namespace

void note_damage(std::string key, Id id) {
  const std::scoped_lock lock{mutex};
  if (std::ranges::count(damaged, id, &Damage::id) > 0) return;
  ++activity.keys_damaged;
  damaged.push_front({std::move(key), id, std::chrono::system_clock::now()});
  if (damaged.size() > most_damaged) damaged.pop_back();
}

std::vector<Damage> damaged_keys() {
  const std::scoped_lock lock{mutex};
  return {damaged.begin(), damaged.end()};
}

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
