#include "session/transactions/transaction.hpp"

#include <array>

#include "cluster/private_line.hpp"
#include "forms/locking/transaction.hpp"
#include "io/log.hpp"
#include "session/databases/translation.hpp"
#include "session/dispatch.hpp"
#include "session/session.hpp"
#include "session/worker.hpp"

namespace keyfan::server {
namespace {

using cluster::Command;
using cluster::PrivateLine;

/// Why the command cannot be part of any transaction; empty if it can.
std::string refusal(Worker& worker, const Call& call) {
  const CommandSpec& info = *call.spec;
  if (info.has("no_multi")) {
    // Valkey, which flags MULTI itself so, names the command.
    const bool is_named = worker.engine().commands()->named("multi")->has("no_multi");
    return "ERR Command " + (is_named ? "'" + info.name + "' " : "") + "not allowed inside a transaction";
  }
  if (!info.is(Trait::outside_multi)) return {};
  return "ERR keyfan does not serve " + resp::upper_case(info.name) +
         " inside MULTI: send it before or after";
}

io::Task<> release(cluster::PrivateLines& lines, std::shared_ptr<PrivateLine> line) {
  Command command{cluster::Slot{}, "UNWATCH"};
  const resp::Frame reply = co_await line->exchange(std::move(command));
  if (!resp::is_error(reply)) lines.give(std::move(line));
  co_return {};
}

/// Ends the session's transaction, and has its lines made ready for other clients.
void drop(Session& session) {
  session.queuing = false;
  const std::shared_ptr<Transaction> transaction = std::exchange(session.transaction, nullptr);
  if (!transaction) return;
  Worker& worker = session.worker();
  for (auto& [slot, watch] : transaction->watches) {
    if (watch.line) worker.spawn(release(worker.private_lines(), std::move(watch.line)));
  }
}

resp::Frame multi(Session& session, const Call& /*call*/) {
  if (std::exchange(session.queuing, true)) return resp::error("ERR MULTI calls can not be nested");
  transaction_of(session);
  return resp::ok();
}

Reply unwatch(Session& session, Call /*call*/) {
  drop(session);
  co_return resp::ok();
}

Reply discard(Session& session, Call call) {
  return session.queuing ? unwatch(session, call) : io::ready(resp::error("ERR DISCARD without MULTI"));
}

/// For an EXEC that runs nothing.
Reply run_nothing(Session& session, Call call) {
  if (!session.queuing) co_return resp::error("ERR EXEC without MULTI");
  const bool is_doomed = session.transaction->doomed;
  drop(session);
  if (is_doomed) co_return resp::error("EXECABORT Transaction discarded because of previous errors.");
  co_return resp::Writer{call.protocol}.null_array().take();
}

bool exec(Dispatch& request) {
  if (request.transaction) return execute(request, [](Session& /*session*/) {});
  const Session& client = request.session;
  if (!client.queuing || client.transaction->doomed || client.transaction->unsure)
    return request.run_alone(run_nothing);
  request.transaction = client.transaction;
  return execute(request, [](Session& session) {
    session.queuing = false;
    session.transaction = nullptr;
  });
}

constexpr std::array table{
    Local{.name = "discard", .run = discard}, Local{.name = "exec", .respond = exec},
    Local{.name = "multi", .answer = multi},  Local{.name = "unwatch", .run = unwatch},
    Local{.name = "watch", .run = watch},
};

}  // namespace

std::span<const Local> transaction_commands() { return table; }

Transaction& transaction_of(Session& session) {
  if (!session.transaction) session.transaction = std::make_shared<Transaction>();
  return *session.transaction;
}

void Reach::add(const RuleSet& rules, std::string_view key) {
  const cluster::Slot its_slot = cluster::slot_of(key);
  if (!slot) {
    first_key = key;
    database = Database::of(key);
  }
  if (Database::of(key) != database) hindrance = "its keys are in several databases";
  if (key != first_key) other_keys = (other_keys * 31 + std::hash<std::string_view>{}(key)) | 1;
  is_across_slots |= slot.value_or(its_slot) != its_slot;
  slot = its_slot;
  const LiveRule* rule = rules.find(key);
  const FormTraits& form = traits_of(rule);
  has_hidden_keys |= form.hides_keys();
  if (rule != nullptr && rule->transactions)
    (rule->transactions == config::Transactions::strict ? has_strict_rule : has_relaxed_rule) = true;
  if (!form.has_plain_form() && hindrance.empty())
    hindrance =
        io::quoted(key) + " is under rule " + io::quoted(rule->name) + ", whose keys have no plain form";
  if (!form.is_lockable() && !unlockable_key) unlockable_key = key;
}

void Reach::add(const RuleSet& rules, const Call& call, const Plan& plan, const Local* local) {
  const CommandSpec& spec = *call.spec;
  is_plain &= local == nullptr && !call.keys.empty() && !plan.may_erase_host && !plan.must_be_followed &&
              plan.action != Action::script &&
              (spec.read_only || !has_key_that(&FormTraits::copies, call, rules));
  if (local != nullptr) {
    if (local->run != nullptr && spec.name != "select" && (spec.has("@keyspace") || spec.has("@scripting")))
      hindrance = resp::upper_case(spec.name) + " concerns every node";
    return;
  }
  if (plan.reads_hidden_keys)
    hindrance = "its " + resp::upper_case(spec.name) + " may read keys under a rule";
  for (const cluster::KeyPosition& key : call.keys) add(rules, call.words[key.word]);
  if (!unlockable_key && unlockable_command == nullptr && !locking::is_lockable(rules, call))
    unlockable_command = &spec;
}

std::string Reach::obstacle() const {
  if (!hindrance.empty() || !is_across_slots) return hindrance;
  const std::string start = "its keys are in several slots, and ";
  if (unlockable_key) return start + io::quoted(*unlockable_key) + " is under no splitting rule";
  return unlockable_command == nullptr
             ? ""
             : start + "its " + resp::upper_case(unlockable_command->name) + " cannot run under locks";
}

std::string strict_refusal(const Worker& worker, const Reach& reach) {
  const std::string obstacle = reach.obstacle();
  if (obstacle.empty() || reach.is_relaxed(worker.engine())) return {};
  return "ERR keyfan cannot make this transaction atomic: " + obstacle +
         "; `transactions: relaxed` runs it in order, without isolation";
}

resp::Frame enqueue(Session& session, const Call& call, const Plan& plan, std::string_view request,
                    const CommandSpec* translated) {
  Worker& worker = session.worker();
  Transaction& transaction = *session.transaction;
  if (const std::string error = refusal(worker, call); !error.empty()) return resp::error(error);
  const Local* local = worker.route(call).local;
  if (local == nullptr && plan.refusal && plan.action != Action::block)
    return refuse(worker, call, plan.refusal);
  if (!transaction.doomed) {
    if (transaction.queue.empty()) transaction.rules = worker.engine().rules();
    transaction.reach.add(*worker.engine().rules(), call, plan, local);
    if (const std::string error = strict_refusal(worker, transaction.reach); !error.empty())
      return resp::error(error);
    transaction.weight += request.size() + overhead;
    if (transaction.weight > weight_limit) return resp::error(too_big);
    if (translated != nullptr) transaction.translated.emplace_back(transaction.queue.size(), translated);
    transaction.queue.push_back(io::Bytes::copy(request));
    if (call.spec->name == "select") {
      const std::int64_t number = resp::to_integer(call.words[1]).value_or(-1);
      if (number >= 0 && number < worker.databases()) transaction.selected = static_cast<unsigned>(number);
    }
  }
  return "+QUEUED\r\n";
}

std::optional<resp::Frame> translate_back(const Transaction& transaction, std::string_view reply) {
  if (resp::is_error(reply) || resp::is_null(reply) || reply.empty()) return std::nullopt;
  const std::vector<std::string_view> replies = resp::elements(reply);
  resp::Frame shown;
  for (const auto& [place, spec] : transaction.translated) {
    const std::optional<resp::Frame> own = databases::translate_back(*spec, replies[place]);
    if (!own) continue;
    shown.append(reply.substr(0, replies[place].data() - reply.data())).append(*own);
    reply.remove_prefix(replies[place].data() + replies[place].size() - reply.data());
  }
  return shown.empty() ? std::nullopt : std::optional{shown.append(reply)};
}

resp::Frame refuse_exec(Session& session, std::string_view error) {
  // A WATCH may still be using the lines, so they are closed and not given back.
  session.queuing = false;
  session.transaction = nullptr;
  return resp::error("EXECABORT Transaction discarded because of: " +
                     std::string{error.substr(error.find(' ') + 1)});
}

void doom(Session& session, const Call& call) {
  if (call.words.size() == 1 && call.spec != nullptr && call.spec->name == "multi" &&
      call.spec->is(Trait::skips_queue))
    return;
  session.transaction->doomed = true;
  session.transaction->queue = {};
}

}  // namespace keyfan::server
