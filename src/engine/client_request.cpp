#include "engine/client_request.hpp"

#include "engine/engine.hpp"
#include "engine/exchange.hpp"
#include "resp/framer.hpp"

namespace keyfan {
namespace {

bool unless_refused(io::Bytes& reply, resp::Protocol /*protocol*/) {
  return resp::fault_of(reply.view()).kind != io::Fault::Kind::refused;
}

class AsPlanned final : public Responder {
 public:
  bool respond(ClientRequest& request) const override {
    const Plan& plan = request.plan;
    if (plan.action == Action::send || plan.action == Action::scatter) return request.forward();
    if (plan.action == Action::ask_form) return form_of(*plan.rule).respond(request);
    if (plan.rule != nullptr || plan.must_be_followed || request.call.keys.size() != 1 || request.failed_way)
      return request.run_in_engine();
    const auto guarded = host_guard().guarded(request.call, *request.engine.rules());
    if (!guarded) return request.run_in_engine();
    Shortcut shortcut{.slot = plan.footprint.slot, .line = line_for(request.call.protocol)};
    shortcut.way = way(WayGroup::hosts);
    shortcut.settle = unless_refused;
    send_as(*guarded, shortcut);
    return request.send(shortcut);
  }
};

}  // namespace

bool ClientRequest::run_in_engine() {
  return run(Footprint::alone, [&runner = engine](Call own) { return runner.execute(own); });
}

const Responder& as_planned() {
  static const AsPlanned responder;
  return responder;
}

}  // namespace keyfan
