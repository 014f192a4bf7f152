#include "multikey/rename/rejoin.hpp"

#include <array>

#include "forms/splitting/split_form.hpp"

namespace keyfan::rename {
namespace {

using cluster::Command;

const cluster::Script rejoin_script{
    "allow-oom",
#include "multikey/rename/rejoin.lua.inc"
};

constexpr std::array<std::string_view, 5> collections{"hash", "list", "set", "stream", "zset"};

}  // namespace

io::Task<Rejoining> rejoin(const Site& source, const journal::Entry& entry) {
  Engine& engine = *source.engine;
  const parts::Seen parcel = co_await engine.store().look(entry.parcel());
  const parts::Seen newer = co_await source.open();
  if (!parcel->exists() || !newer->exists()) co_return Rejoining::changed;
  if (newer->type != parcel->type || std::ranges::count(collections, newer->type) == 0)
    co_return Rejoining::conflict;
  if (newer->descriptor)
    co_await split_form(newer->descriptor->layout.kind).move_out(engine, source.key, *source.rule);
  Command script = Command::eval(rejoin_script, source.slot(), 3, source.key, entry.parcel(),
                                 parts::never_key(source.slot()), newer->type);
  const resp::Value joined = co_await cluster::call(engine.sender(), std::move(script));
  if (source.may_be_split()) engine.sample(source.key);
  co_return static_cast<Rejoining>(joined.integer);
}

}  // namespace keyfan::rename
