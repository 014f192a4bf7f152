#include "forms/splitting/set_options.hpp"

#include "engine/dialect.hpp"

namespace keyfan {
namespace {

/// `unit` is ex, px, exat or pxat.
io::Task<parts::Expiry> read_expiry(const Call& call, std::string_view unit, std::string_view text,
                                    parts::NodeTime now) {
  const auto amount = resp::to_integer(text);
  if (!amount) co_await io::fail(std::string{resp::not_an_integer});
  std::int64_t millis = 0;
  if (*amount <= 0 || __builtin_mul_overflow(*amount, unit.starts_with('e') ? 1000 : 1, &millis) ||
      __builtin_add_overflow(millis, unit.ends_with("at") ? 0 : parts::millis_of(now), &millis)) {
    co_await io::fail("ERR invalid expire time in '" + call.spec->name + "' command");
  }
  co_return parts::Expiry::set(parts::node_time(millis));
}

std::string_view expiry_option(std::string_view word) {
  for (const std::string_view option : {"ex", "px", "exat", "pxat", "keepttl"}) {
    if (resp::is(word, option)) return option;
  }
  return {};
}

}  // namespace

resp::Frame SetRequest::reply(bool written, const std::optional<std::string>& old,
                              resp::Protocol protocol) const {
  if (answers_integer) return resp::integer(written ? 1 : 0);
  if (get) return old ? resp::bulk(*old) : resp::null(protocol);
  return written ? resp::ok() : resp::null(protocol);
}

bool is_set(const Call& call) {
  const std::string& name = call.spec->name;
  return name == "set" || name == "setnx" || name == "setex" || name == "psetex" || name == "getset";
}

bool only_overwrites(const Call& call) {
  const auto is_ttl = [](std::string_view word) {
    return resp::to_number<std::int32_t>(word) > 0 && resp::to_integer(word);
  };
  if (call.spec->name != "set") return is_among(call.spec->name, "psetex setex") && is_ttl(call.words[2]);
  return call.words.size() == 3 ||
         (call.words.size() == 5 && (resp::is(call.words[3], "ex") || resp::is(call.words[3], "px")) &&
          is_ttl(call.words[4]));
}

bool compares_value(const Call& call) {
  if (call.spec->name != "set") return false;
  return std::ranges::any_of(call.words.subspan(3), [](std::string_view word) {
    return is_option(word, "ifeq") || is_option(word, "ifne") || is_option(word, "ifdeq") ||
           is_option(word, "ifdne");
  });
}

io::Task<SetRequest> read_set(Call call, parts::NodeTime now) {
  const std::string& name = call.spec->name;
  SetRequest request;
  std::string_view unit;
  std::string_view amount;
  if (name.ends_with("setex")) {
    request.value = call.words[3];
    request.expiry = co_await read_expiry(call, name == "setex" ? "ex" : "px", call.words[2], now);
    co_return request;
  }
  request.value = call.words[2];
  request.if_absent = request.answers_integer = name == "setnx";
  request.get = name == "getset";
  for (std::size_t i = 3; i < call.words.size(); ++i) {
    const std::string_view word = call.words[i];
    const std::string_view option = expiry_option(word);
    if (resp::is(word, "nx") && !request.if_present) {
      request.if_absent = true;
    } else if (resp::is(word, "xx") && !request.if_absent) {
      request.if_present = true;
    } else if (resp::is(word, "get")) {
      request.get = true;
    } else if (!option.empty() && (unit.empty() || unit == option) &&
               (option == "keepttl" || i + 1 < call.words.size())) {
      unit = option;
      if (option != "keepttl") amount = call.words[++i];
    } else {
      co_await io::fail(std::string{resp::syntax_error});
    }
  }
  if (unit == "keepttl") {
    request.expiry = parts::Expiry::keep();
  } else if (!unit.empty()) {
    request.expiry = co_await read_expiry(call, unit, amount, now);
  }
  co_return request;
}

io::Task<parts::Expiry> read_getex(Call call, parts::NodeTime now) {
  std::string_view chosen;
  std::string_view amount;
  for (std::size_t i = 2; i < call.words.size(); ++i) {
    const bool persists = resp::is(call.words[i], "persist");
    const std::string_view option = persists ? "persist" : expiry_option(call.words[i]);
    const bool is_timed = !persists && !option.empty() && option != "keepttl" && i + 1 < call.words.size();
    if ((!is_timed && !persists) || (!chosen.empty() && chosen != option))
      co_await io::fail(std::string{resp::syntax_error});
    chosen = option;
    if (is_timed) amount = call.words[++i];
  }
  if (chosen.empty()) co_return parts::Expiry::keep();
  if (chosen == "persist") co_return parts::Expiry::set(std::nullopt);
  co_return co_await read_expiry(call, chosen, amount, now);
}

}  // namespace keyfan
