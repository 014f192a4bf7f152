#include "forms/splitting/first_write.hpp"

#include "forms/splitting/eviction.hpp"
#include "resp/framer.hpp"

namespace keyfan::first_write {

bool may_be(Engine& engine, const Call& call, const LiveRule& rule) {
  if (rule.split_at != 0 || !rule.active || call.spec->read_only) return false;
  return form_of(rule).splits_kind(call.spec->kind) && call.spec->kind != parts::Kind::string &&
         engine.store().leases().find(call.key()) == nullptr && !was_kept_whole(engine, rule);
}

Reply execute(Engine& engine, Call call) {
  const std::string key{call.key()};
  auto before = co_await io::attempt(engine.store().look(key));
  if (!before) co_return resp::error(before.failure.message);
  resp::Frame reply = co_await engine.execute(call);
  const auto rules = engine.rules();
  const LiveRule* rule = rules->find(key);
  if (!(*before)->exists() && !resp::is_error(reply) && rule != nullptr) {
    co_await io::attempt(form_of(*rule).judge(engine, key, *rule));
  }
  co_return std::move(reply);
}

}  // namespace keyfan::first_write
