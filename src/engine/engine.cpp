#include "engine/engine.hpp"

#include <set>

#include "engine/events/announce.hpp"
#include "resp/framer.hpp"

namespace keyfan {

Engine::Engine(cluster::Sender& sender, parts::Recalls& recalls, std::uint64_t seed,
               std::function<void(std::string_view)> sample)
    : store_(sender, recalls, seed), sample_(std::move(sample)) {}

void Engine::use(std::shared_ptr<const Commands> commands) {
  if (commands != commands_) earlier_commands_.push_back(std::exchange(commands_, std::move(commands)));
}

Reply Engine::run_once(Call call) {
  const CommandSpec& spec = *call.spec;
  // Its last word would pass for a key, perhaps of another slot.
  if (spec.name == "msetnx" && call.words.size() % 2 == 0)
    return io::ready(resp::error(resp::wrong_arity(spec.name)));
  if (spec.takes_over != nullptr && spec.takes_over(*rules_, call)) return spec.own_way(*this, call);
  const LiveRule* rule = leading_rule(call, *rules_);
  if (rule == nullptr) return execute_as_plain(*this, call);
  const Form& form = form_of(*rule);
  return call.is_on_one_key() ? form.execute(*this, call, *rule) : form.execute_together(*this, call);
}

Reply Engine::run(Call call) {
  return events::concern(*this, call) ? events::announce(*this, call, keep_trying(call)) : keep_trying(call);
}

Reply Engine::keep_trying(Call call) {
  for (parts::Patience patience{sender()};;) {
    const auto rules = rules_;  // Keeps the rule of this attempt alive.
    auto reply = co_await io::attempt(run_once(call));
    if (reply && reply.took_effect && resp::fault_of(*reply).did_not_run())
      co_return resp::error(io::Failure{std::string{resp::payload(*reply)}}.after_effect().message);
    if (reply) co_return std::move(*reply);
    if (!reply.failure.is_outdated()) co_return resp::error(reply.failure.message);
    for (const cluster::KeyPosition& key : call.keys) store_.leases().end(call.words[key.word]);
    const auto waited = co_await io::attempt(patience.wait());
    if (!waited) co_return resp::error(waited.failure.message);
  }
}

Reply Engine::complete(std::span<const Call> calls, resp::Frame reply) {
  const auto rules = rules_;
  std::set<std::string_view> copied;
  std::vector<io::Task<>> steps;
  for (const Call& call : calls) {
    for (const cluster::KeyPosition& position : call.keys) {
      const std::string_view key = call.words[position.word];
      if (position.written && traits_of(rules->find(key)).copies && copied.insert(key).second)
        steps.push_back(complete_write_to(std::string{key}));
    }
    if (rules->has_objects() && host_guard().must_follow(call, *rules))
      steps.push_back(io::sequel(host_guard().follow(*this, call)));
  }
  if (steps.empty()) co_return std::move(reply);
  const auto done = co_await io::attempt(io::all(std::move(steps)));
  co_return done || resp::is_error(reply) ? std::move(reply) : resp::error(done.failure.message);
}

io::Task<> Engine::complete_write_to(std::string key) {
  const auto rules = rules_;
  const LiveRule* rule = rules->find(key);
  if (rule != nullptr) co_await io::sequel(form_of(*rule).after_write(*this, std::move(key), *rule));
  co_return {};
}

Reply Engine::execute(Call call) {
  const Plan plan = resolve(call, *rules_, {.has_stored_names = true});
  if (plan.refusal) co_return resp::error(plan.refusal.text(call, *commands_));
  if (plan.may_erase_host) {
    const auto spared = co_await io::attempt(host_guard().check(*this, call));
    if (!spared) co_return resp::error(spared.failure.message);
  }
  resp::Frame reply = co_await run(call);
  if (call.spec->read_only || resp::fault_of(reply).did_not_run()) co_return std::move(reply);
  const std::span<const Call> one{&call, 1};
  co_return co_await complete(one, std::move(reply));
}

Reply Engine::run_words(std::vector<std::string> words, resp::Protocol protocol, bool whole) {
  const std::vector<std::string_view> views{words.begin(), words.end()};
  const CommandSpec* info = commands_->find(views);
  if (info == nullptr) co_return resp::error(commands_->unknown(views));
  if (!info->accepts(views.size())) co_return resp::error(resp::wrong_arity(info->name));
  std::vector<cluster::KeyPosition> keys;
  info->find_keys(views, keys);
  if (keys.empty()) co_return resp::error(resp::syntax_error);
  const Call call{info, views, keys, protocol};
  if (whole) co_return co_await execute(call);
  resp::Frame reply = co_await run(call);
  const bool is_nothing = resp::is_error(reply) || resp::is_null(reply) || reply == "*0\r\n";
  co_await io::took_effect(!call.spec->read_only && !is_nothing);
  co_return std::move(reply);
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
  return store_.happens(parts == 0 ? std::max(8 * growth, 1.0 / 256) : 8 * growth / parts);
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

}  // namespace keyfan
