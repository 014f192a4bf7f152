#include "strategies/engine.hpp"

#include <array>

#include "cluster/errors.hpp"
#include "resp/framer.hpp"
#include "strategies/bloom/bloom.hpp"
#include "strategies/bucketed/set.hpp"
#include "strategies/bucketed/sorted/zset.hpp"
#include "strategies/chunked/chunked.hpp"
#include "strategies/events/announce.hpp"
#include "strategies/grouped/grouped.hpp"
#include "strategies/grouped/mirror.hpp"
#include "strategies/grouped/overwrite.hpp"
#include "strategies/grouped/place.hpp"
#include "strategies/packed/packed.hpp"
#include "strategies/plain.hpp"
#include "strategies/refusal.hpp"
#include "strategies/rename/rename.hpp"
#include "strategies/segmented/segmented.hpp"
#include "strategies/set_options.hpp"
#include "strategies/several_keys.hpp"
#include "strategies/sort/sort.hpp"
#include "strategies/splitting.hpp"

namespace keyfan::strategies {
namespace {

struct AcrossKeys {
  std::string_view name;
  Reply (*run)(Engine& engine, Call call);
};

/// Commands whose keys may lie in several slots, and under any rules.
constexpr std::array across_keys{
    AcrossKeys{"bitop", chunked::bitop},
    AcrossKeys{"mget", scatter},
    AcrossKeys{"mset", scatter},
    AcrossKeys{"sdiff", bucketed::set_algebra},
    AcrossKeys{"sdiffstore", bucketed::set_algebra},
    AcrossKeys{"sinter", bucketed::set_algebra},
    AcrossKeys{"sintercard", bucketed::set_algebra},
    AcrossKeys{"sinterstore", bucketed::set_algebra},
    AcrossKeys{"smove", bucketed::smove},
    AcrossKeys{"sunion", bucketed::set_algebra},
    AcrossKeys{"sunionstore", bucketed::set_algebra},
    AcrossKeys{"zdiff", bucketed::sorted::algebra},
    AcrossKeys{"zdiffstore", bucketed::sorted::algebra},
    AcrossKeys{"zinter", bucketed::sorted::algebra},
    AcrossKeys{"zintercard", bucketed::sorted::algebra},
    AcrossKeys{"zinterstore", bucketed::sorted::algebra},
    AcrossKeys{"zmpop", bucketed::sorted::zmpop},
    AcrossKeys{"zrangestore", bucketed::sorted::zrangestore},
    AcrossKeys{"zunion", bucketed::sorted::algebra},
    AcrossKeys{"zunionstore", bucketed::sorted::algebra},
};

packed::KeyByKey key_by_key(std::string_view name) {
  if (scatter_for(name) != nullptr) return scatter;
  const auto* row = std::ranges::find(across_keys, name, &AcrossKeys::name);
  return row == across_keys.end() ? nullptr : row->run;
}

/// Why any splitting rule refuses the command.
std::string_view splitting_refusal(const Call& call, const Plan& plan) {
  if (plan.access == Access::unknown) return "it cannot be done on a key that may be split";
  if (plan.access == Access::native || plan.access == Access::checked) return {};
  if (compares_value(call)) return "a value that may be split cannot be compared and set in one step";
  if (call.words.size() > splitting::most_guarded_words && scatter_for(call.info->name) == nullptr) {
    return "it has more than 7,000 arguments";
  }
  if (plan.access == Access::guarded && std::ranges::count(call.words, parts::descriptor_field) > 0) {
    return "that field name is keyfan's own";
  }
  return {};
}

}  // namespace

Engine::Engine(cluster::Sender& sender, parts::Recalls& recalls, std::uint64_t seed,
               std::function<void(std::string_view)> sample)
    : store_(sender, recalls, seed), sample_(std::move(sample)) {}

void Engine::use(std::shared_ptr<const cluster::CommandTable> commands) {
  if (commands == commands_) return;
  commands_ = std::move(commands);
  std::vector<Plan>& plans = tables_.emplace_front(commands_, std::vector<Plan>{}).second;
  for (const cluster::CommandInfo& info : commands_->all()) plans.push_back(plan_for(info));
}

const Plan& Engine::plan(const Call& call) const {
  static constexpr Plan unknown;
  for (const auto& [table, plans] : tables_) {
    if (call.info->index < plans.size() && &table->all()[call.info->index] == call.info)
      return plans[call.info->index];
  }
  return unknown;
}

std::string Engine::refusal(const Call& call, const LiveRule& rule) const {
  if (rename::covers(call)) return {};
  const Strategy& strategy = strategy_of(rule);
  std::string_view why = strategy.splits ? splitting_refusal(call, plan(call)) : std::string_view{};
  if (strategy.packs)
    why = grouped::groups(&rule)
              ? grouped::refusal(*this, call)
              : packed::refusal(*this, call, call.keys.size() > 1 ? key_by_key(call.info->name) : nullptr);
  if (why.empty() && strategy.refuses != nullptr) why = strategy.refuses(call);
  return why.empty() ? std::string{} : refusal_text(call, rule, why);
}

std::string Engine::refusal(const Call& call) const {
  const LiveRule* last = nullptr;
  for (const cluster::KeyPosition& key : call.keys) {
    const LiveRule* rule = rules_->find(call.words[key.word]);
    if (rule == nullptr || std::exchange(last, rule) == rule) continue;
    if (std::string error = refusal(call, *rule); !error.empty()) return error;
  }
  // Redis would say so too, but inside MULTI only once EXEC sends it on.
  if (last == nullptr && bloom::servers_lack(*call.info)) return commands_->unknown(call.words);
  return {};
}

Reply Engine::run_once(Call call) {
  const std::string& name = call.info->name;
  // Its last word would pass for a key, perhaps of another slot.
  if (name == "msetnx" && call.words.size() % 2 == 0) return io::ready(resp::error(resp::wrong_arity(name)));
  if (rename::covers(call)) return rename::execute(*this, call);
  if (sort::covers(*this, call)) return sort::execute(*this, call);
  // First, since all that follows takes a key that is not split to be plain.
  if (grouped::has_key(*this, call)) return grouped::execute_together(*this, call);
  if (packed::has_key(*this, call)) return packed::execute_together(*this, call, key_by_key(name));
  const bool has_pieces = call.keys.size() > 1 && scatter_for(name) != nullptr;
  if (has_pieces) return scatter(*this, call);
  if (const auto* row = std::ranges::find(across_keys, name, &AcrossKeys::name); row != across_keys.end()) {
    return row->run(*this, call);
  }
  bool splits = false;
  for (const cluster::KeyPosition& key : call.keys) {
    const LiveRule* rule = rules_->find(call.words[key.word]);
    if (rule == nullptr) continue;
    if (call.keys.size() == 1 && name != "msetnx") return strategy_of(*rule).execute(*this, call, *rule);
    splits |= strategy_of(*rule).splits;
  }
  if (!is_in_one_slot(call)) return io::ready(resp::error(cluster::cross_slot));
  if (splits && plan(call).kind == parts::Kind::list) return segmented::pop_among(*this, call);
  return splits ? splitting::execute_together(*this, call) : cluster::frame(sender(), as_sent(call));
}

Reply Engine::run(Call call) {
  return events::concern(*this, call) ? events::announce(*this, call, keep_trying(call)) : keep_trying(call);
}

Reply Engine::keep_trying(Call call) {
  for (parts::Patience patience{sender()};;) {
    const auto rules = rules_;  // Keeps the rule of this attempt alive.
    auto reply = co_await io::attempt(run_once(call));
    if (reply) co_return std::move(*reply);
    if (reply.failure.message != parts::outdated) co_return resp::error(reply.failure.message);
    for (const cluster::KeyPosition& key : call.keys) store_.leases().end(call.words[key.word]);
    const auto waited = co_await io::attempt(patience.wait());
    if (!waited) co_return resp::error(waited.failure.message);
  }
}

io::Task<> Engine::after_write(Call call) {
  const auto rules = rules_;
  std::vector<io::Task<>> hooks;
  for (const cluster::KeyPosition& key : call.keys) {
    const LiveRule* rule = key.written ? rules->find(call.words[key.word]) : nullptr;
    if (rule == nullptr || strategy_of(*rule).after_write == nullptr) continue;
    hooks.push_back(strategy_of(*rule).after_write(*this, std::string{call.words[key.word]}, *rule));
  }
  if (grouped::writes_draining_object(*this, call)) hooks.push_back(grouped::mirror_objects(*this, call));
  co_await cluster::after_effect(io::all(std::move(hooks)));
  co_return {};
}

Reply Engine::execute(Call call) {
  if (const std::string error = refusal(call); !error.empty()) co_return resp::error(error);
  const auto spared = co_await io::attempt(grouped::spare_objects(*this, call));
  if (!spared) co_return resp::error(spared.failure.message);
  resp::Frame reply = co_await run(call);
  // A script can return any error after it has written.
  const bool did_not_run =
      resp::is_error(reply) && cluster::says_not_run(resp::payload(reply)) && !call.info->has("@scripting");
  if (call.info->read_only || did_not_run) co_return std::move(reply);
  const auto settled = co_await io::attempt(after_write(call));
  if (!settled && !resp::is_error(reply)) reply = resp::error(settled.failure.message);
  co_return std::move(reply);
}

Reply Engine::run_words(std::vector<std::string> words, resp::Protocol protocol, bool whole) {
  const std::vector<std::string_view> views{words.begin(), words.end()};
  const cluster::CommandInfo* info = commands_->find(views);
  if (info == nullptr) co_return resp::error(commands_->unknown(views));
  if (!info->accepts(views.size())) co_return resp::error(resp::wrong_arity(info->name));
  std::vector<cluster::KeyPosition> keys;
  info->find_keys(views, keys);
  if (keys.empty()) co_return resp::error(resp::syntax_error);
  const Call call{info, views, keys, protocol};
  Reply reply = whole ? execute(call) : run(call);
  co_return co_await std::move(reply);
}

Reply Engine::execute(std::vector<std::string> words, resp::Protocol protocol) {
  return run_words(std::move(words), protocol, true);
}

Reply Engine::step(std::vector<std::string> words, resp::Protocol protocol) {
  return run_words(std::move(words), protocol, false);
}

bool Engine::should_sample(const Call& call, const LiveRule& rule, std::uint32_t parts) {
  using namespace std::chrono_literals;
  if (!rule.active) return false;
  if (parts == 0 && rule.split_at == 0) return true;
  // A few samples a second are free, so that a quiet proxy notices a big key at its first write.
  if (next_free_sample_ <= recent) {
    next_free_sample_ = std::max(next_free_sample_, recent - 1s) + (parts == 0 ? 20ms : 250ms);
    return true;
  }
  // Beyond those, a key is sampled about eight times while it grows by its limit, and a plain one also on
  // one write in 256, since it may be big already.
  std::size_t bytes = 0;
  for (const std::string_view word : call.words.subspan(2)) bytes += word.size();
  const auto share = [](std::uint64_t amount, std::uint64_t limit) {
    return static_cast<double>(amount) / static_cast<double>(std::max<std::uint64_t>(limit, 1));
  };
  const double growth = std::max(share(call.words.size() - 2, rule.split_at == 0 ? 5000 : rule.split_at),
                                 share(bytes, rule.split_size));
  const double chance = parts == 0 ? std::max(8 * growth, 1.0 / 256) : 8 * growth / parts;
  return static_cast<double>(store_.random() >> 11) < chance * 0x1p53;
}

void send_as(const cluster::Command& command, Shortcut& shortcut) {
  struct Prepared final : cluster::Request {
    void finish(io::Bytes /*reply*/) override {}
  } request;
  command.prepare(request, true);
  shortcut.wire = std::move(request.wire);
  shortcut.preamble = request.preamble;
}

cluster::Command as_sent(const Call& call) {
  cluster::Command command{cluster::slot_of(call.key()), call.words};
  return std::move(command.speaking(call.protocol));
}

}  // namespace keyfan::strategies
