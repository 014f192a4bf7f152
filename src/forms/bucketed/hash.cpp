#include <array>

#include "forms/bucketed/collections.hpp"
#include "forms/bucketed/commands.hpp"
#include "forms/bucketed/field_ttls.hpp"
#include "forms/bucketed/picks.hpp"
#include "resp/framer.hpp"

namespace keyfan::bucketed {
namespace {

using parts::Seen;

constexpr Projection fields{"HKEYS", 0, 1};
constexpr Projection values{"HVALS", 1, 1};
constexpr Projection pairs{"HGETALL", 0, 2};

Reply read_field(Engine& engine, Call call, const LiveRule& /*rule*/, Seen seen) {
  resp::Frame reply = co_await on_element(engine, call, std::move(seen), Effect::reads);
  if (resp::is_null(reply)) co_return resp::null(call.protocol);
  co_return std::move(reply);
}

Reply write_field(Engine& engine, Call call, const LiveRule& /*rule*/, Seen seen) {
  return on_element(engine, call, std::move(seen), Effect::writes);
}

Reply hincrby(Engine& engine, Call call, const LiveRule& /*rule*/, Seen seen) {
  resp::Frame reply = co_await on_element(engine, call, std::move(seen), Effect::writes);
  if (resp::is_error(reply)) co_return std::move(reply);
  co_return ":" + std::string{resp::payload(reply)} + "\r\n";  // A gate gives it as text.
}

Reply hset(Engine& engine, Call call, const LiveRule& /*rule*/, Seen seen) {
  if (call.words.size() % 2 != 0) co_return resp::error(resp::wrong_arity(call.spec->name));
  const Elements elements{call.words.subspan(2), 2};
  const auto answers =
      co_await on_elements(engine, hashes, std::move(seen), hashes.add, elements, Effect::writes);
  co_return call.spec->name == "hmset" ? resp::ok() : resp::integer(sum_of(answers));
}

Reply hmget(Engine& engine, Call call, const LiveRule& /*rule*/, Seen seen) {
  const Elements elements{call.words.subspan(2), 1};
  const auto answers =
      co_await on_elements(engine, hashes, std::move(seen), hashes.look_up, elements, Effect::reads);
  co_return array_of(answers, elements.size(), call.protocol);
}

template <const Projection& projection>
Reply read_all(Engine& engine, Call call, const LiveRule& /*rule*/, Seen seen) {
  Reader reader{engine.store(), hashes, std::move(seen)};
  LongReply all = co_await reader.everything(projection);
  resp::Writer header{call.protocol};
  projection.count == 2 ? header.map(all.count() / 2) : header.array(all.count());
  co_return co_await all.join(reader.clock(), header.take());
}

Reply hrandfield(Engine& engine, Call call, const LiveRule& /*rule*/, Seen seen) {
  const Reader reader{engine.store(), hashes, std::move(seen)};
  if (call.words.size() == 2) co_return co_await pick_one(reader, fields, call.protocol);

  const std::int64_t count = co_await read_pick_count(call.words, "withvalues");
  const bool with_values = call.words.size() > 3;
  const Projection projection = with_values ? pairs : fields;
  const auto picked = co_await pick(reader, count, projection);
  const bool nested = with_values && call.protocol == resp::Protocol::resp3;
  resp::Writer reply{call.protocol};
  reply.array(picked.size() * (nested ? 1 : projection.count));
  for (const std::string& element : picked) (nested ? reply.array(2) : reply).raw(element);
  co_return reply.take();
}

constexpr Row listing_fields(std::string_view name) {
  return {{name, field_ttls::run, field_ttls::one_field}, 1};
}

constexpr auto rows = std::to_array<Row>({
    {{"hget", read_field, one_element<1>, has_few_words}, 1},
    {{"hexists", read_field, one_element<1>, has_few_words}, 1},
    {{"hstrlen", read_field, one_element<1>, has_few_words}, 1},
    {{"hmget", hmget, one_element<1>}, 1},
    {{"hset", hset, one_element<2>, has_few_words}, 2},
    {{"hmset", hset, one_element<2>, has_few_words}, 2},
    {{"hsetnx", write_field, one_element<2>, has_few_words}, 2},
    {{"hincrby", hincrby, one_element<2>, has_few_words}, 2},
    {{"hincrbyfloat", write_field, one_element<2>, has_few_words}, 2},
    {{"hdel", remove_named<hashes>, nullptr, has_few_words}, 1},
    {{"hlen", count_all<hashes>}, 0},
    {{"hkeys", read_all<fields>}, 0},
    {{"hvals", read_all<values>}, 0},
    {{"hgetall", read_all<pairs>}, 0},
    {{"hscan", scan_step<hashes>}, 0},
    {{"hrandfield", hrandfield}, 0},
    listing_fields("hexpire"),
    listing_fields("hpexpire"),
    listing_fields("hexpireat"),
    listing_fields("hpexpireat"),
    listing_fields("httl"),
    listing_fields("hpttl"),
    listing_fields("hexpiretime"),
    listing_fields("hpexpiretime"),
    listing_fields("hpersist"),
    listing_fields("hgetex"),
    listing_fields("hgetdel"),
    listing_fields("hsetex"),
});

constexpr auto handlers = handlers_of(rows);

class HashForm final : public CollectionForm {
 public:
  HashForm() : CollectionForm(config::Strategy::bucketed_hash, hashes, handlers) {}

  [[nodiscard]] std::vector<std::string> touches(const Call& call, const LiveRule& /*rule*/,
                                                 const parts::Sighting& seen) const override {
    const auto row = std::ranges::find(handlers, call.spec->name, &Handler::name);
    if (row == handlers.end() || row->run != field_ttls::run) return touched(hashes, rows, call, seen);
    std::vector<std::string_view> words{call.words[0], call.words[1]};
    const Elements listed = fields_of(call).value_or(Elements{});
    for (const std::size_t place : listed.places()) words.push_back(listed.name(place));
    return touched(hashes, rows, {call.spec, words, call.keys}, seen);
  }

  [[nodiscard]] bool outgrows_handler(const Call& call) const override {
    return field_ttls::is_conditional(call);
  }

  io::Task<> end_if_lapsed(Engine& engine, Call call, parts::Seen seen) const override {
    const bool matters = call.spec->kind != kind || field_ttls::may_inherit(engine, call, *seen);
    return matters ? field_ttls::end_if_expired(engine, std::move(seen)) : io::ready(io::Done{});
  }

  io::Task<bool> may_lapse_soon(Engine& engine, parts::Seen seen) const override {
    return field_ttls::may_all_expire_soon(engine, std::move(seen));
  }

  void guard_against_lapse(const Engine& engine, const Call& call, const parts::Sighting& seen,
                           Shortcut& shortcut) const override {
    if (field_ttls::may_inherit(engine, call, seen)) field_ttls::guard(shortcut);
  }
};

}  // namespace

const SplitForm& hash_form() {
  static const HashForm one;
  return one;
}

}  // namespace keyfan::bucketed
