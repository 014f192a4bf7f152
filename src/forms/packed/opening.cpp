#include "forms/packed/opening.hpp"

#include <map>

#include "engine/permit.hpp"
#include "forms/splitting/plain.hpp"
#include "resp/framer.hpp"

namespace keyfan::packed {
namespace {

using cluster::Command;
using cluster::Script;

static_assert(longest == 64, "as in pack.lua");

const Script move_in_script{
    "allow-oom",
#include "forms/packed/move_in.lua.inc"
};
const Script open_script{
    "allow-oom",
#include "forms/packed/open.lua.inc"
};
const Script move_out_script{
    "allow-oom",
#include "forms/packed/move_out.lua.inc"
};
const Script close_script{
    "allow-oom",
#include "forms/packed/close.lua.inc"
};
const Script any_packed_script{
    "no-writes",
#include "forms/packed/any_packed.lua.inc"
};
/// The whole transaction as a script, with the command after the other arguments.
const Script whole_script{
    "allow-oom",
#include "forms/packed/around.lua.inc"
};

/// Whether the command is one for strings or for keys of any type.
bool serves_strings(const CommandSpec& spec) {
  return spec.kind == parts::Kind::string || spec.access == Access::keyspace ||
         spec.access == Access::unknown;
}

/// Of such commands. Lua has no 64-bit integers, and would make LCS's map an array.
bool survives_lua(const Call& call) {
  const std::string& name = call.spec->name;
  return name != "bitfield_ro" && name != "lcs" && name != "increx" && !call.spec->is(Trait::reads_expiry);
}

/// A command that a full Redis would run by itself. Nothing if there is no way to run it.
io::Task<std::optional<Command>> for_full_node(Engine& engine, Call call) {
  if (serves_strings(*call.spec)) {
    if (!survives_lua(call)) co_return std::nullopt;
  } else {
    if (call.keys.size() > 1 || call.spec->has("blocking")) co_return std::nullopt;
    // It cannot create its key, so only a string needs opening, and then the reply is an error.
    std::vector<std::string> words{"TYPE", std::string{call.key()}};
    const resp::Frame type = co_await engine.step(std::move(words));
    if (resp::is_error(type)) co_await io::fail(io::not_run(resp::payload(type)));
    if (resp::payload(type) != "string") co_return as_sent(call);
  }
  if (call.words.size() > splitting::most_guarded_words) co_return std::nullopt;
  Command script = Opening{engine, call}.script_around(call.words);
  co_return std::move(script.speaking(call.protocol));
}

}  // namespace

std::optional<Place> place_of(const Engine& engine, std::string_view key) {
  const LiveRule* rule = engine.rules()->find(key);
  if (rule == nullptr || rule->strategy != config::Strategy::packed_strings) return std::nullopt;
  return place_of(*rule, key);
}

std::optional<std::int64_t> packing_permit(Engine& engine, const LiveRule& rule, std::string_view key) {
  return rule.active ? permit_at_hand(engine, rule, key) : 0;
}

io::Task<> await_permits(Engine& engine, Call call) {
  const auto rules = engine.rules();
  for (const cluster::KeyPosition& key : call.keys) {
    const LiveRule* rule = key.written ? rules->find(call.words[key.word]) : nullptr;
    if (rule != nullptr && rule->active && rule->strategy == config::Strategy::packed_strings)
      co_await permit(engine, *rule, call.words[key.word]);
  }
  co_return {};
}

Opening::Opening(Engine& engine, std::span<const Call> calls) {
  std::map<std::string_view, bool> written;
  for (const Call& call : calls) {
    for (const cluster::KeyPosition& key : call.keys) written[call.words[key.word]] |= key.written;
  }
  slot_ = cluster::slot_of(written.begin()->first);
  std::vector<std::string> others;
  for (const auto& [key, writes] : written) {
    auto place = place_of(engine, key);
    if (!place) {
      others.emplace_back(key);
      continue;
    }
    keys_.emplace_back(key);
    keys_.push_back(std::move(place->bucket));
    arguments_.emplace_back(place->field);
    arguments_.push_back(
        writes ? std::to_string(packing_permit(engine, *engine.rules()->find(key), key).value_or(0))
               : "read");
  }
  keys_.insert(keys_.end(), others.begin(), others.end());
}

Command Opening::run(const Script& script) const {
  return Command::eval(script, slot_, 1 + keys_.size(), parts::stand_in(slot_), keys_, arguments_.size() / 2,
                       arguments_);
}

Command Opening::around(const Call& call) const {
  Command exec{slot_, "EXEC"};
  exec.after(Command{slot_, "MULTI"}).after(open()).after(as_sent(call)).after(close());
  return std::move(exec.speaking(call.protocol));
}

Command Opening::unopened(const Call& call) const {
  Command exec{slot_, "EXEC"};
  exec.after(Command{slot_, "MULTI"}).after(run(any_packed_script)).after(as_sent(call));
  return std::move(exec.speaking(call.protocol));
}

Command Opening::script_around(resp::Words words) const {
  Command script = run(whole_script);
  return std::move(script.add(words));
}

Command Opening::open() const { return run(open_script); }

Command Opening::open_for_good() const {
  Opening as_read = *this;
  for (std::size_t at = 1; at < arguments_.size(); at += 2) as_read.arguments_[at] = "read";
  return as_read.open();
}

Command Opening::close() const { return run(close_script); }

resp::Frame reply_within(std::string_view frame) {
  if (resp::is_error(frame)) return resp::Frame{frame};
  const auto replies = resp::elements(frame);
  for (const std::string_view step : {replies[0], replies[2]}) {
    if (resp::is_error(step)) return resp::error(io::unknown_outcome(resp::payload(step)));
  }
  return resp::Frame{replies[1]};
}

std::optional<resp::Frame> reply_if_plain(std::string_view frame) {
  if (resp::fault_of(frame).is_full()) return std::nullopt;
  if (resp::is_error(frame)) return resp::Frame{frame};
  const auto replies = resp::elements(frame);
  return replies[0] == ":0\r\n" ? std::optional{resp::Frame{replies[1]}} : std::nullopt;
}

Reply run_opened(Engine& engine, Call call) {
  if (call.spec->read_only) {
    Command read = Opening{engine, call}.unopened(call);
    const resp::Frame frame = co_await cluster::frame(engine.sender(), std::move(read));
    if (std::optional<resp::Frame> plain = reply_if_plain(frame)) co_return std::move(*plain);
  }
  co_await await_permits(engine, call);
  Command transaction = Opening{engine, call}.around(call);
  const resp::Frame reply = co_await cluster::frame(engine.sender(), std::move(transaction));
  if (!resp::fault_of(reply).is_full() || call.spec->has("denyoom")) co_return reply_within(reply);
  std::optional<Command> other = co_await for_full_node(engine, call);
  if (!other) co_return reply;
  co_return co_await cluster::frame(engine.sender(), std::move(*other));
}

Command packing(std::string_view key, const Place& place, std::int64_t permit, bool is_forced) {
  return Command::eval(move_in_script, place.slot, 3, parts::stand_in(place.slot), key, place.bucket,
                       place.field, permit, is_forced ? 1 : 0);
}

Command unpacking(std::string_view key, const Place& place) {
  return Command::eval(move_out_script, place.slot, 3, parts::stand_in(place.slot), key, place.bucket, 1,
                       place.field);
}

}  // namespace keyfan::packed
