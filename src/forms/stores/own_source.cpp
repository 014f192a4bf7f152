#include "forms/stores/own_source.hpp"

#include "parts/failures.hpp"
#include "parts/mover.hpp"

namespace keyfan::stores {

bool reads_destination(const Call& call) {
  return std::ranges::any_of(call.keys.subspan(1),
                             [&](const auto& key) { return call.words[key.word] == call.key(); });
}

Reply onto_own_source(Engine& engine, Call call, std::function<Reply(Hold&)> held,
                      std::function<Reply()> in_place) {
  const LiveRule* rule = engine.rules()->find(call.key());
  if (rule == nullptr || !form_of(*rule).splits) co_return co_await in_place();
  const parts::Seen seen = co_await parts::open_at_rest(engine.store(), std::string{call.key()});
  if (!seen->descriptor) co_return co_await in_place();

  const parts::Kind kind = seen->descriptor->layout.kind;
  const std::optional<parts::Kind> wanted = call.spec->kind;
  if (kind != wanted && (kind != parts::Kind::set || wanted != parts::Kind::zset))
    co_return resp::error(resp::wrong_type);
  co_await split_form(kind).settle(engine, seen);
  Hold hold{engine.store(), seen};
  co_await hold.hold_parts();
  auto stored = co_await io::attempt(held(hold));
  co_await io::attempt(hold.release());
  if (!stored) co_await io::fail(stored.failure);
  co_return std::move(*stored);
}

}  // namespace keyfan::stores
