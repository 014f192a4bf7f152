#include "forms/locking/refresh.hpp"

#include "engine/events/announce.hpp"
#include "forms/locking/queue.hpp"
#include "forms/splitting/keyspace.hpp"
#include "forms/splitting/split_form.hpp"
#include "resp/framer.hpp"

namespace keyfan::locking {
namespace {

bool adds_one_element(const Call& call) {
  if (call.words.size() == 3) return call.spec->name == "sadd";
  return call.words.size() == 4 &&
         is_among(call.spec->name, "hincrby hincrbyfloat hmset hset hsetnx zadd zincrby");
}

}  // namespace

bool is_write_and_refresh(Engine& engine, const Transaction& transaction, const parts::Sighting& split) {
  if (transaction.calls.size() != 2 || !transaction.watches.empty() || !split.expires) return false;
  if (events::are_on(engine)) return false;  // Subscribers would hear of the EXPIRE first.
  const Call& write = transaction.calls[0];
  const Call& refresh = transaction.calls[1];
  if (!adds_one_element(write) || write.spec->kind != split.descriptor->layout.kind ||
      write.key() != split.key)
    return false;
  return refresh.key() == split.key && keyspace::is_refresh(engine, refresh, split);
}

Reply refresh_and_write(Engine& engine, Transaction& transaction, parts::Seen split) {
  const auto rules = engine.rules();
  const Call& write = transaction.calls[0];
  Member refresh{.calls = transaction.calls.subspan(1),
                 .protocol = transaction.protocol,
                 .watches = &transaction.watches};
  const auto extended = co_await io::attempt(run_locked(engine, refresh));
  const LiveRule* rule = rules->find(split->key);
  const bool is_current = rule != nullptr && engine.store().now() - split->asked < parts::lease_time;
  if (!extended || refresh.reply != "*1\r\n:1\r\n" || !is_current) co_await io::start_over();
  co_await end_if_lapsed(engine, write, split);
  auto own = co_await io::attempt(write.spec->handler->run(engine, write, *rule, split));
  resp::Frame reply = own ? std::move(*own) : resp::error(own.failure.message);
  if (!own && own.failure.kind != io::Fault::Kind::other) co_await io::fail(own.failure);
  if (resp::is_error(reply) && resp::fault_of(reply).kind != io::Fault::Kind::other)
    co_await io::fail(std::string{resp::payload(reply)});
  co_return "*2\r\n" + reply + ":1\r\n";
}

}  // namespace keyfan::locking
