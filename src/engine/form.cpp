#include "engine/form.hpp"

#include "engine/engine.hpp"
#include "engine/exchange.hpp"

namespace keyfan {

bool Form::respond(ClientRequest& request) const {
  const Plan& plan = request.plan;
  Shortcut quick{.wire = request.wire, .slot = plan.footprint.slot, .line = line_for(request.call.protocol)};
  quick.way_ahead = request.way_ahead();
  // Only a script of the form's own could check for a host on the way.
  const bool has_one = !plan.must_be_followed && (!plan.may_erase_host || packs) &&
                       shortcut(request.engine, request.call, *plan.rule, quick);
  return has_one && quick.way != request.failed_way ? request.send(quick) : respond_in_steps(request);
}

bool Form::respond_in_steps(ClientRequest& request) const { return request.run_in_engine(); }

Reply Form::execute_together(Engine& engine, Call call) const { return execute_as_plain(engine, call); }

io::Task<> Form::after_write(Engine& /*engine*/, std::string /*key*/, const LiveRule& /*rule*/) const {
  co_return {};
}

io::Task<> Form::after_flush(Engine& /*engine*/, std::vector<config::Address> /*nodes*/) const {
  co_return {};
}

io::Task<double> Form::judge(Engine& /*engine*/, std::string /*key*/, const LiveRule& /*rule*/) const {
  co_return 0;
}

io::Task<bool> Form::move_out(Engine& /*engine*/, std::string /*key*/, const LiveRule& /*rule*/) const {
  co_return false;
}

bool has_key_that(bool FormTraits::*trait, const Call& call, const RuleSet& rules) {
  return std::ranges::any_of(call.keys, [&](const cluster::KeyPosition& key) {
    return traits_of(rules.find(call.words[key.word])).*trait;
  });
}

Reply execute_as_plain(Engine& engine, Call call) {
  if (call.spec->across != nullptr && !call.is_on_one_key()) return call.spec->across(engine, call);
  if (!call.is_in_one_slot()) return io::ready(resp::error(resp::cross_slot));
  return cluster::frame(engine.sender(), as_sent(call));
}

}  // namespace keyfan
