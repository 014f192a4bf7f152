#include <cstdlib>
#include <limits>

#include "forms/chunked/commands.hpp"
#include "forms/chunked/replacement.hpp"
#include "forms/chunked/take.hpp"
#include "forms/splitting/keyspace.hpp"
#include "forms/splitting/set_options.hpp"
#include "forms/splitting/splitting.hpp"

namespace keyfan::chunked {
namespace {

Reply read_and_remove(Engine& engine, parts::Seen seen) {
  const Ending remove = [&engine](parts::Seen held, const std::string& /*text*/) {
    return parts::remove(engine.store(), std::move(held));
  };
  const auto text = co_await take(engine, std::move(seen), remove);
  if (text) co_return resp::bulk(*text);
  co_await io::start_over();
  co_return {};
}

io::Task<bool> make_plain(Engine& engine, parts::Seen held, std::string text) {
  Replacement plain = co_await Replacement::begin(engine, held, nullptr, text.size());
  co_await plain.append(text);
  const bool installed = co_await plain.install(held, parts::Expiry::keep());
  if (!installed) co_await plain.discard();
  co_return installed;
}

bool may_be_float(const std::string& text) {
  char* end = nullptr;
  static_cast<void>(std::strtold(text.c_str(), &end));
  return !text.empty() && end == text.c_str() + text.size();
}

}  // namespace

Reply get(Engine& engine, Call /*call*/, const LiveRule& /*rule*/, parts::Seen seen) {
  const Value value = co_await current(engine, seen);
  co_return co_await read_as_reply(engine, value, 0, value.shape.length);
}

Reply getdel(Engine& engine, Call /*call*/, const LiveRule& /*rule*/, parts::Seen seen) {
  seen = co_await engine.store().open(seen->key);
  co_return co_await read_and_remove(engine, seen);
}

Reply getex(Engine& engine, Call call, const LiveRule& /*rule*/, parts::Seen seen) {
  seen = co_await engine.store().open(seen->key);
  if (!is_split_string(*seen)) co_await io::start_over();
  const parts::Expiry expiry = co_await read_getex(call, seen->now);
  if (expiry.at && *expiry.at <= seen->now) co_return co_await read_and_remove(engine, seen);
  const Value value = co_await value_of(engine, seen);
  resp::Frame reply = co_await read_as_reply(engine, value, 0, value.shape.length);
  if (!expiry.changes || expiry.at == seen->expires) co_return std::move(reply);
  // Every APPEND changes the descriptor, so the look from before a long read might never serve.
  seen = co_await engine.store().open(seen->key);
  if (!seen->descriptor || seen->descriptor->layout.id != value.layout().id) co_await io::start_over();
  const auto names_span = [](std::string_view word) { return resp::is(word, "ex") || resp::is(word, "px"); };
  const bool is_span = std::ranges::any_of(call.words.subspan(2), names_span);
  co_await keyspace::set_expiry(engine, seen, expiry.at, is_span);
  co_return std::move(reply);
}

Reply set(Engine& engine, Call call, const LiveRule& rule, parts::Seen seen) {
  // A TTL must not count from the time of a lease, which may be a second old.
  seen = co_await engine.store().open(seen->key);
  const SetRequest request = co_await read_set(call, seen->now);
  std::optional<Replacement> replacement;
  std::optional<parts::Patience> patience;
  for (;;) {
    if (replacement) seen = co_await engine.store().open(seen->key);
    const bool wrong_type = request.get && seen->exists() && seen->type != "string";
    if (wrong_type || request.stopped_by(seen->exists())) {
      if (replacement) co_await replacement->discard();
      if (wrong_type) co_return resp::error(resp::wrong_type);
      if (!request.get || !seen->exists()) co_return request.reply(false, std::nullopt, call.protocol);
      std::vector<std::string> words{"GET", seen->key};
      co_return co_await engine.step(std::move(words), call.protocol);
    }
    if (!replacement) {
      replacement.emplace(co_await Replacement::begin(engine, seen, &rule, request.value.size()));
      co_await replacement->append(request.value);
      co_await replacement->secure();
      patience.emplace(engine.sender());
    }
    std::optional<std::string> old;
    bool installed = false;
    if (request.get && seen->descriptor) {
      const Ending overwrite = [&](parts::Seen held, const std::string& /*text*/) {
        return replacement->install(std::move(held), request.expiry);
      };
      old = co_await take(engine, seen, overwrite);
      installed = old.has_value();
    } else {
      std::optional<std::string>* wanted = request.get ? &old : nullptr;
      installed = co_await replacement->install(seen, request.expiry, wanted);
    }
    if (installed) co_return request.reply(true, old, call.protocol);
    co_await patience->wait();
  }
}

Reply count(Engine& engine, Call call, const LiveRule& /*rule*/, parts::Seen seen) {
  constexpr std::uint64_t longest_number = 5120;
  const bool real = call.spec->name == "incrbyfloat";
  if (call.spec->name == "decrby" &&
      resp::to_integer(call.words[2]) == std::numeric_limits<std::int64_t>::min())
    co_return resp::error("ERR decrement would overflow");
  const Value value = co_await current(engine, seen);
  std::string text;
  if (value.shape.length <= longest_number) text = co_await read(engine, value, 0, value.shape.length);
  if (real && !may_be_float(text)) co_return resp::error("ERR value is not a valid float");
  if (!real && !resp::to_integer(text)) co_return resp::error(resp::not_an_integer);

  // A number is small, so it becomes plain again and Redis does the arithmetic.
  const Ending join = [&engine](parts::Seen held, const std::string& number) {
    return make_plain(engine, std::move(held), number);
  };
  co_await take(engine, value.seen, join);
  co_return co_await splitting::on_plain(engine, call);
}

}  // namespace keyfan::chunked
