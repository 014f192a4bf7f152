// Two grouped keys of one object share a hash and a TTL, so one script does it all.

#include "strategies/rename/transfer.hpp"

namespace keyfan::strategies::rename {
namespace {

const cluster::Script sibling_script{
    "allow-oom",
#include "parts/descriptor.lua.inc"
#include "parts/sighting.lua.inc"
#include "strategies/field_expiry.lua.inc"
#include "strategies/rename/site.lua.inc"

#include "strategies/rename/sibling.lua.inc"
};

}  // namespace

io::Task<bool> transfer_to_sibling(const Transfer& transfer) {
  cluster::Command script = transfer.source.script(sibling_script);
  script.add(transfer.destination.field(), transfer.replaces ? "1" : "", transfer.keeps_source ? "1" : "",
             parts::millis_of(transfer.source.deadline(*transfer.at_source)));
  const resp::Value answer = co_await cluster::call(transfer.engine().sender(), std::move(script));
  if (answer.text == "changed") co_await io::fail(std::string{parts::outdated});
  co_return answer.text == "landed";
}

}  // namespace keyfan::strategies::rename
