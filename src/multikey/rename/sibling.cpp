// Two grouped keys of one object share a hash and a TTL, so one script does it all.

#include "multikey/rename/transfer.hpp"

namespace keyfan::rename {
namespace {

const cluster::Script sibling_script{
    "allow-oom",
#include "multikey/rename/sibling.lua.inc"
};

}  // namespace

io::Task<bool> transfer_to_sibling(const Transfer& transfer) {
  cluster::Command script = transfer.source.script(sibling_script);
  script.add(transfer.destination.field(), transfer.replaces ? "1" : "", transfer.keeps_source ? "1" : "",
             parts::millis_of(transfer.source.deadline(*transfer.at_source)));
  const resp::Value answer = co_await cluster::call(transfer.engine().sender(), std::move(script));
  if (answer.text == "changed") co_await io::start_over();
  co_return answer.text == "landed";
}

}  // namespace keyfan::rename
