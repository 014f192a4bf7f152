#include "session/databases/keyspace.hpp"

#include <unordered_set>

#include "session/worker.hpp"

namespace keyfan::server::databases {
namespace {

const cluster::Script step_script{
    "allow-oom",
#include "session/databases/step.lua.inc"
};

using Visit = std::function<void(std::string& key)>;

/// A key may come twice. With no `visit`, it removes them.
io::Task<> walk(Session& session, std::string_view pattern, Visit visit) {
  const Database& database = *Database::numbered(session.database);
  const int removes = visit ? 0 : 1;
  for (std::string cursor = "0";;) {
    cluster::Command step =
        cluster::Command::eval(step_script, database.slot, 2, database.never_keys, cursor, pattern, removes);
    resp::Value page = co_await cluster::try_call(session.worker().router(), std::move(step));
    if (page.fault().is_migrating() && !session.is_leaving()) continue;
    if (page.is_error()) co_await io::fail(page.text);
    co_await io::took_effect(removes == 1);
    for (resp::Value& key : page.items[1].items) visit(key.text);
    cursor = page[0].text;
    if (cursor == "0") co_return {};
  }
}

}  // namespace

Reply keys(Session& session, Call call) {
  std::unordered_set<std::string> found;
  const Visit keep = [&found](std::string& key) { found.insert(std::move(key)); };
  co_await walk(session, call.words[1], keep);
  resp::Writer reply;
  reply.array(found.size());
  for (const std::string& key : found) reply.bulk(key);
  co_return reply.take();
}

Reply size(Session& session) {
  std::unordered_set<std::size_t> found;
  const Visit count = [&found](const std::string& key) { found.insert(std::hash<std::string>{}(key)); };
  co_await walk(session, "*", count);
  co_return resp::integer(std::ssize(found));
}

Reply flush(Session& session) {
  co_await walk(session, "*", nullptr);
  co_return resp::ok();
}

}  // namespace keyfan::server::databases
