#include "forms/grouped/kept_field.hpp"

#include "forms/grouped/object.hpp"

namespace keyfan::grouped {
namespace {

const cluster::Script drop_script{
    "allow-oom",
#include "forms/grouped/kept_field.lua.inc"
};

}  // namespace

io::Task<bool> drop_kept_field(Engine& engine, Place place, parts::NodeTime until) {
  cluster::Command script = cluster::Command::eval(drop_script, place.slot(), 1, place.object, place.field,
                                                   parts::millis_of(until));
  const resp::Value dropped = co_await cluster::call(engine.sender(), std::move(script));
  if (dropped.is_null()) co_await io::start_over();
  co_await engine.complete_write_to(std::string{place.object});
  co_return dropped.integer == 1;
}

}  // namespace keyfan::grouped
