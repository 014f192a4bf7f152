#include "parts/fences.hpp"

#include <algorithm>

#include "parts/index.hpp"
#include "parts/kinds.hpp"

namespace keyfan::parts {
namespace {

using cluster::Command;

const cluster::Script fence_script{
    "allow-oom",
#include "parts/gate.lua.inc"
#include "parts/fence.lua.inc"
};

/// Gives the parts that need the other form of the script.
io::Task<std::vector<std::uint32_t>> fence(cluster::Sender& sender, const Layout& layout,
                                           std::vector<std::uint32_t> parts, bool unlink) {
  std::vector<Command> commands;
  for (const std::uint32_t part : parts) {
    const cluster::Slot slot = layout.slot(part);
    commands.push_back(unlink ? Command::eval(fence_script, slot, 5, gate_keys(layout, part), never_key(slot))
                              : Command::eval(fence_script, slot, 1, layout.name(part)));
    commands.back().add(name_of(kind_of_parts(layout.kind)));
  }
  // Overwriting a part frees it on the spot, so few at a time; very many parts are small ones.
  const std::size_t window = std::clamp<std::size_t>(parts.size() / 64, 16, cluster::default_window);
  const auto replies = co_await cluster::call_all(sender, std::move(commands), window);
  std::vector<std::uint32_t> left;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (replies[i].integer == 0) left.push_back(parts[i]);
  }
  co_return std::move(left);
}

}  // namespace

std::vector<std::string> gate_keys(const Layout& layout, std::uint32_t part) {
  const std::string name = layout.name(part);
  return {name, name + ":aside", name + ":gate", name + ":log"};
}

io::Task<> retire(Store& store, Layout layout, std::string key, bool gated) {
  std::vector<std::uint32_t> parts = layout.parts.list();
  if (!gated && kind_of_parts(layout.kind) != Kind::string)
    parts = co_await fence(store.sender(), layout, std::move(parts), false);
  co_await fence(store.sender(), layout, std::move(parts), true);
  co_return co_await index::mark_fenced(store.sender(), std::move(layout), std::move(key));
}

}  // namespace keyfan::parts
