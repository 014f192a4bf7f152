#include "strategies/rename/rejoin.hpp"

#include <array>

#include "io/log.hpp"

namespace keyfan::strategies::rename {
namespace {

using cluster::Command;

const cluster::Script rejoin_script{
    "allow-oom",
#include "parts/descriptor.lua.inc"
#include "parts/sighting.lua.inc"
#include "strategies/field_expiry.lua.inc"

#include "strategies/rename/rejoin.lua.inc"
};

constexpr std::array<std::string_view, 5> collections{"hash", "list", "set", "stream", "zset"};

}  // namespace

io::Task<bool> rejoin(const Site& source, const journal::Entry& entry) {
  Engine& engine = *source.engine;
  const parts::Seen parcel = co_await engine.store().look(entry.parcel());
  const parts::Seen newer = co_await source.open();
  if (!parcel->exists() || !newer->exists()) co_return false;
  if (newer->type != parcel->type || std::ranges::count(collections, newer->type) == 0) {
    co_await cluster::call(engine.sender(), Command::on_key("UNLINK", entry.parcel()));
    io::log_warning("both " + io::quoted(entry.source) + " and " + io::quoted(entry.destination) +
                    " were written during a RENAMENX; the new value of the first replaces its old one");
    co_return true;
  }
  if (newer->descriptor)
    co_await strategy_of(newer->descriptor->layout.kind)->move_out(engine, source.key, *source.rule);
  Command script = Command::eval(rejoin_script, source.slot(), 3, source.key, entry.parcel(),
                                 parts::never_key(source.slot()), newer->type);
  const resp::Value joined = co_await cluster::call(engine.sender(), std::move(script));
  if (source.may_be_split()) engine.sample(source.key);
  co_return joined.integer == 1;
}

}  // namespace keyfan::strategies::rename
