#include "engine/dialect.hpp"

namespace keyfan {
namespace {

const cluster::Script stand_in_script{
    "allow-oom",
#include "engine/stand_in.lua.inc"
};

}  // namespace

io::Task<> ask_server(cluster::Sender& sender, std::string_view key, std::vector<std::string_view> words) {
  const cluster::Slot slot = cluster::slot_of(key);
  const std::string nothing = parts::never_key(slot);
  std::ranges::replace(words, absent_key, std::string_view{nothing});
  cluster::Command question{slot, words};
  co_await cluster::call(sender, std::move(question));
  co_return {};
}

Reply on_stand_in_string(Engine& engine, Call call) {
  const cluster::Slot slot = cluster::slot_of(call.key());
  const std::string name = parts::stand_in(slot);
  const std::size_t at = call.keys[0].word;
  return cluster::frame(engine.sender(),
                        cluster::Command::eval(stand_in_script, slot, 1, name, call.words.first(at), name,
                                               call.words.subspan(at + 1)));
}

}  // namespace keyfan
