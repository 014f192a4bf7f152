#include "forms/grouped/stand_in.hpp"

#include "resp/framer.hpp"

namespace keyfan::grouped {
namespace {

using cluster::Command;

/// The last reply but one, that of the client's command, unless an earlier one is an error.
Reply transact(Engine& engine, Call call, cluster::Slot slot, std::vector<Command> commands) {
  Command exec{slot, "EXEC"};
  exec.after(Command{slot, "MULTI"}).speaking(call.protocol);
  for (const Command& command : commands) exec.after(command);
  resp::Frame frame = co_await cluster::frame(engine.sender(), std::move(exec));
  if (resp::is_error(frame)) co_return std::move(frame);
  const auto replies = resp::elements(frame);
  co_return resp::Frame{*std::find_if(replies.begin(), replies.end() - 2, resp::is_error)};
}

bool is_wide_type(std::string_view word) {
  constexpr int exact_bits = 53;
  const bool is_type = !word.empty() && (resp::lower(word[0]) == 'i' || resp::lower(word[0]) == 'u');
  return is_type && resp::to_number<int>(word.substr(1, 2)).value_or(0) > exact_bits;
}

}  // namespace

std::vector<std::string> on_stand_in(const Call& call, cluster::Slot slot) {
  std::vector<std::string> words{call.words.begin(), call.words.end()};
  words[call.keys[0].word] = parts::stand_in(slot);
  return words;
}

bool has_wide_reply(const Call& call) {
  const std::string& name = call.spec->name;
  if (name.starts_with("bitfield")) return std::ranges::any_of(call.words.subspan(2), is_wide_type);
  return name == "incr" || name == "incrby" || name == "decr" || name == "decrby";
}

Reply run_script(Engine& engine, Call call, cluster::Slot slot, Command script) {
  if (!has_wide_reply(call))
    return cluster::frame(engine.sender(), std::move(script.speaking(call.protocol)));
  std::vector<Command> commands;
  commands.push_back(std::move(script));
  commands.emplace_back(slot, on_stand_in(call, slot));
  commands.emplace_back(slot, "UNLINK", parts::stand_in(slot));
  return transact(engine, call, slot, std::move(commands));
}

Reply on_copies(Engine& engine, Call call, std::vector<resp::Value> values) {
  const cluster::Slot slot = cluster::slot_of(call.key());
  std::vector<std::string> words{call.words.begin(), call.words.end()};
  std::vector<Command> commands;
  Command unlink{slot, "UNLINK"};
  for (std::size_t i = 0; i < values.size(); ++i) {
    std::string& name = words[call.keys[i].word];
    name = parts::stand_in(slot) + std::to_string(i);
    if (!values[i].is_null()) commands.emplace_back(slot, "SET", name, values[i].text);
    unlink.add(name);
  }
  commands.emplace_back(slot, words);
  commands.push_back(std::move(unlink));
  return transact(engine, call, slot, std::move(commands));
}

}  // namespace keyfan::grouped
