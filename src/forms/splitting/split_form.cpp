#include "forms/splitting/split_form.hpp"

#include "engine/events/announce.hpp"
#include "forms/locking/transaction.hpp"
#include "forms/splitting/burst.hpp"
#include "forms/splitting/first_write.hpp"
#include "forms/splitting/plain.hpp"
#include "forms/splitting/reads.hpp"
#include "forms/splitting/set_options.hpp"
#include "forms/splitting/splitting.hpp"

namespace keyfan {

void SplitForm::bind(CommandSpec& spec) const {
  const auto found = std::ranges::find(handlers_, spec.name, &Handler::name);
  if (spec.kind == kind && found != handlers_.end()) spec.handler = &*found;
}

std::string_view SplitForm::refusal(const Call& call, const RuleSet& /*rules*/) const {
  const Access access = call.spec->access;
  if (access == Access::guarded && std::ranges::count(call.words, parts::descriptor_field) > 0)
    return "that field name is keyfan's own";
  const bool copies_value = call.spec->name == "dump" || call.spec->name == "restore";
  if (!has_plain_form() && (splitting::needs_transaction(call) || compares_value(call) || copies_value))
    return "a Bloom filter has no form that Redis could run it on";
  return {};
}

bool SplitForm::mutes(std::string_view event) const {
  return events::is_of_renaming(event) || event == "xadd" || event == "xtrim";
}

bool SplitForm::respond(ClientRequest& request) const {
  Engine& engine = request.engine;
  if (burst::is_open(request)) return respond_in_steps(request);
  if (!has_plain_form() || !first_write::may_be(engine, request.call, *request.plan.rule))
    return Form::respond(request);
  return request.run(Footprint::alone, [&engine](Call call) { return first_write::execute(engine, call); });
}

bool SplitForm::respond_in_steps(ClientRequest& request) const {
  return burst::suits(request) ? burst::join(request) : request.run_in_engine();
}

io::Task<Served> SplitForm::run_together(Engine& engine, std::span<const Call> calls,
                                         const LiveRule& /*rule*/, parts::Seen /*seen*/) const {
  const splitting::Round round = calls[0].spec->handler->round;
  const auto differs = [round](const Call& call) { return call.spec->handler->round != round; };
  const std::span<const Call> alike{calls.begin(), std::ranges::find_if(calls, differs)};
  return splitting::in_round(engine, round, alike);
}

io::Task<Served> SplitForm::read_together(Engine& engine, std::span<const Call> calls, const LiveRule& rule,
                                          parts::Seen seen) const {
  return splitting::read_in_order(engine, calls, rule, std::move(seen));
}

bool SplitForm::shortcut(Engine& engine, const Call& call, const LiveRule& rule, Shortcut& shortcut) const {
  return splitting::shortcut(engine, call, rule, shortcut);
}

Reply SplitForm::execute(Engine& engine, Call call, const LiveRule& rule) const {
  return splitting::execute(engine, call, rule);
}

Reply SplitForm::execute_together(Engine& engine, Call call) const {
  if (call.spec->across != nullptr) return call.spec->across(engine, call);
  if (!call.is_in_one_slot())
    return locking::is_lockable(*engine.rules(), call) ? locking::run_alone(engine, call)
                                                       : io::ready(resp::error(resp::cross_slot));
  if (splitting::needs_transaction(call)) return locking::run_alone(engine, call);
  return split_form(call.spec->kind.value_or(parts::Kind::string)).execute_among(engine, call);
}

Reply SplitForm::execute_among(Engine& engine, Call call) const {
  return splitting::execute_together(engine, call);
}

io::Task<> SplitForm::end_if_lapsed(Engine& /*engine*/, Call /*call*/, parts::Seen /*seen*/) const {
  co_return {};
}

io::Task<> SplitForm::settle(Engine& /*engine*/, parts::Seen /*seen*/) const { co_return {}; }

io::Task<> SplitForm::tidy(Engine& /*engine*/, parts::Seen /*seen*/) const { co_return {}; }

io::Task<bool> SplitForm::reshape(Engine& /*engine*/, parts::Seen /*seen*/, const LiveRule& /*rule*/) const {
  co_return false;
}

io::Task<> end_if_lapsed(Engine& engine, Call call, parts::Seen seen) {
  if (!seen->descriptor) return io::ready(io::Done{});
  return split_form(seen->descriptor->layout.kind).end_if_lapsed(engine, call, seen);
}

}  // namespace keyfan
