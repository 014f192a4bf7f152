#include "parts/fences.hpp"

#include <algorithm>
#include <span>

#include "parts/index.hpp"
#include "parts/kinds.hpp"
#include "parts/locks/lock.hpp"
#include "parts/window.hpp"

namespace keyfan::parts {
namespace {

using cluster::Command;

const cluster::Script fence_script{
    "allow-oom",
#include "parts/fence.lua.inc"
};

/// The first few parts show how large the others are.
constexpr std::size_t sample_size = 4;

/// Gives the parts that need the other form of the script.
io::Task<std::vector<std::uint32_t>> fence(cluster::Sender& sender, const Layout& layout,
                                           std::vector<std::uint32_t> parts, bool unlink, bool patient) {
  // Parts that someone else has fenced show nothing, so this is the limit even for what seem empty ones.
  const std::size_t widest = std::clamp<std::size_t>(parts.size() / 64, 16, cluster::default_window);
  std::vector<std::uint32_t> left;
  std::int64_t largest = 0;
  for (std::size_t done = 0; done < parts.size();) {
    const std::size_t end = done == 0 && !unlink ? std::min(sample_size, parts.size()) : parts.size();
    std::vector<Command> commands;
    for (const std::uint32_t part : std::span{parts}.subspan(done, end - done)) {
      const cluster::Slot slot = layout.slot(part);
      commands.push_back(unlink
                             ? Command::eval(fence_script, slot, 5, gate_keys(layout, part), never_key(slot))
                             : Command::eval(fence_script, slot, 1, layout.name(part)));
      commands.back().add(name_of(kind_of_parts(layout.kind)));
      if (!patient) commands.back().impatient();
    }
    const std::size_t window = std::min(widest, window_for(sender, largest, elements_at_once));
    const auto replies =
        co_await past_locks(sender, layout, std::span{parts}.subspan(done), std::move(commands), window);
    for (const resp::Value& freed : replies) {
      if (freed.integer < 0) left.push_back(parts[done]);
      largest = std::max(largest, freed.integer);
      ++done;
    }
  }
  co_return std::move(left);
}

}  // namespace

std::vector<std::string> gate_keys(const std::string& name) {
  return {name, name + ":aside", name + ":gate", name + ":log"};
}

std::string undo_key(const std::string& name) { return name + ":undo"; }

io::Task<> retire(Store& store, Layout layout, std::string key, bool gated, bool patient) {
  std::vector<std::uint32_t> parts = layout.parts.list();
  if (!gated && kind_of_parts(layout.kind) != Kind::string)
    parts = co_await fence(store.sender(), layout, std::move(parts), false, patient);
  co_await fence(store.sender(), layout, std::move(parts), true, patient);
  co_return co_await index::mark_fenced(store.sender(), std::move(layout), std::move(key));
}

}  // namespace keyfan::parts
