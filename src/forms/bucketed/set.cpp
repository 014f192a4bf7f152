#include "forms/bucketed/set.hpp"

#include "forms/bucketed/collections.hpp"
#include "forms/bucketed/commands.hpp"
#include "forms/bucketed/emptiness.hpp"
#include "forms/bucketed/picks.hpp"
#include "parts/through.hpp"

namespace keyfan::bucketed {
namespace {

using parts::Seen;

constexpr Projection members{"SMEMBERS", 0, 1};
constexpr std::uint64_t pops_per_command = 1000;
constexpr std::uint64_t pops_per_round = 65'536;

Reply sadd(Engine& engine, Call call, const LiveRule& /*rule*/, Seen seen) {
  const Elements elements{call.words.subspan(2), 1};
  const auto answers =
      co_await on_elements(engine, sets, std::move(seen), sets.add, elements, Effect::writes);
  co_return resp::integer(sum_of(answers));
}

Reply sismember(Engine& engine, Call call, const LiveRule& /*rule*/, Seen seen) {
  return on_element(engine, call, std::move(seen), Effect::reads);
}

Reply smismember(Engine& engine, Call call, const LiveRule& /*rule*/, Seen seen) {
  const Elements elements{call.words.subspan(2), 1};
  const auto answers =
      co_await on_elements(engine, sets, std::move(seen), sets.look_up, elements, Effect::reads);
  resp::Writer reply;
  reply.array(elements.size());
  for (const std::string_view answer : in_order(answers, elements.size())) reply.raw(answer);
  co_return reply.take();
}

Reply smembers(Engine& engine, Call call, const LiveRule& /*rule*/, Seen seen) {
  Reader reader{engine.store(), sets, std::move(seen)};
  LongReply all = co_await reader.everything(members);
  resp::Frame header = resp::Writer{call.protocol}.set(all.count()).take();
  co_return co_await all.join(reader.clock(), std::move(header));
}

Reply srandmember(Engine& engine, Call call, const LiveRule& /*rule*/, Seen seen) {
  if (call.words.size() > 3) co_return resp::error(resp::syntax_error);
  const Reader reader{engine.store(), sets, std::move(seen)};
  if (call.words.size() == 2) co_return co_await pick_one(reader, members, call.protocol);
  const std::int64_t count = co_await read_pick_count(call.words[2]);
  const auto picked = co_await pick(reader, count, members);
  resp::Writer reply;
  reply.array(picked.size());
  for (const std::string& member : picked) reply.raw(member);
  co_return reply.take();
}

/// Shares the pops out by the buckets' sizes and lets each bucket pop its share, so that no two clients get
/// one member. False if the key had too few for another round. Fails with io::outdated if the key is no
/// longer as it was seen. Whatever it did pop is in `popped`, also after a failure.
io::Task<bool> pop_round(parts::Store& store, Seen seen, std::uint64_t count, Frames& popped) {
  Reader reader{store, sets, seen};
  std::uint64_t unallotted = std::min(count, pops_per_round);
  const std::vector<Share> shares = co_await allot(reader, unallotted);
  std::vector<cluster::Command> commands;
  for (const Share& share : shares) {
    unallotted -= share.count;
    for (std::uint64_t done = 0; done < share.count; done += pops_per_command) {
      commands.push_back(parts::on_part(*seen, share.bucket, "SPOP", {}));
      commands.back().add(std::min(share.count - done, pops_per_command));
      if (count > pops_per_command) commands.back().via(cluster::Line::bulk);
    }
  }
  const auto replies = co_await cluster::frames(store.sender(), std::move(commands));
  std::string error;
  for (const resp::Frame& reply : replies) {
    if (!resp::is_error(reply)) {
      popped.add_elements_of(reply);
    } else if (error.empty() || io::Fault::of(error).did_not_run()) {
      error = resp::is_wrong_type(reply) ? io::outdated : resp::payload(reply);
    }
  }
  if (!error.empty()) co_await io::fail(std::move(error));
  co_await store.check_fresh(seen);
  co_return unallotted == 0;
}

/// As `pop_round`, on a key that was made plain in the middle of the command.
io::Task<bool> pop_plain(parts::Store& store, Seen seen, std::uint64_t count, Frames& popped) {
  const resp::Frame reply =
      co_await cluster::frame(store.sender(), cluster::Command::on_key("SPOP", seen->key, count));
  if (resp::is_wrong_type(reply)) co_await io::start_over();
  if (resp::is_error(reply)) co_await io::fail(std::string{resp::payload(reply)});
  popped.add_elements_of(reply);
  co_return false;
}

/// Pops until `popped` has `count` members, or the key has none or has ended.
io::Task<> pop(parts::Store& store, Seen seen, std::uint64_t count, Frames& popped) {
  std::optional<parts::Patience> patience;
  while (popped.count < count && seen->type == parts::name_of(sets.kind)) {
    const std::size_t before = popped.count;
    const auto round = seen->descriptor ? pop_round : pop_plain;
    auto more = co_await io::attempt(round(store, seen, count - before, popped));
    if (more && (!*more || popped.count == count)) break;
    if (!more && (!more.failure.is_outdated() || popped.count == 0)) co_await io::fail(more.failure);
    if (!patience || popped.count > before) patience.emplace(store.sender());
    seen = co_await parts::reopen(store, seen, *patience);
    if (popped.count == 0 && !is_split(sets, *seen)) co_await io::start_over();
  }
  // The members must reach the client even if this fails; the janitor also ends empty keys.
  co_await io::attempt(
      end_when_empty(store, sets, seen, static_cast<std::uint32_t>(store.random() % most_buckets)));
  co_return {};
}

io::Task<Frames> pop_locked(Engine& engine, Seen seen, std::int64_t count) {
  const Reader reader{engine.store(), sets, seen};
  const std::vector<std::string> picked = co_await pick(reader, count, members);
  std::vector<std::string_view> names;
  Frames popped{picked.size()};
  for (const std::string& frame : picked) {
    names.push_back(resp::payload(frame));
    popped.text += frame;
  }
  const Elements elements{names};
  co_await on_elements(engine, sets, seen, sets.remove, elements, Effect::removes);
  co_return std::move(popped);
}

Reply spop(Engine& engine, Call call, const LiveRule& rule, Seen seen) {
  if (call.words.size() > 3) co_return resp::error(resp::syntax_error);
  const std::int64_t count = call.words.size() == 2 ? 1 : resp::to_integer(call.words[2]).value_or(-1);
  if (count < 0) co_return resp::error("ERR value is out of range, must be positive");
  if (count > 1) co_await insist_on_locks(engine, rule, *seen);
  Frames popped;
  if (seen->locks != nullptr) {
    popped = co_await pop_locked(engine, std::move(seen), count);
  } else {
    const auto done = co_await io::attempt(pop(engine.store(), std::move(seen), count, popped));
    co_await io::took_effect(popped.count > 0);
    if (!done) co_await io::fail(done.failure);
  }
  if (call.words.size() == 2)
    co_return popped.count == 0 ? resp::null(call.protocol) : std::move(popped.text);
  co_return resp::Writer{call.protocol}.set(popped.count).raw(popped.text).take();
}

constexpr auto rows = std::to_array<Row>({
    {{"sadd", sadd, one_element<1>, has_few_words}, 1},
    {{"sismember", sismember, one_element<1>, has_few_words}, 1},
    {{"smismember", smismember, one_element<1>}, 1},
    {{"srem", remove_named<sets>, nullptr, has_few_words}, 1},
    {{"scard", count_all<sets>}, 0},
    {{"smembers", smembers}, 0},
    {{"sscan", scan_step<sets>}, 0},
    {{"srandmember", srandmember}, 0},
    {{"spop", spop}, 0},
});
constexpr auto handlers = handlers_of(rows);

class SetForm final : public CollectionForm {
 public:
  SetForm() : CollectionForm(config::Strategy::bucketed_set, sets, handlers) {}

  void bind(CommandSpec& spec) const override {
    SplitForm::bind(spec);
    if (is_among(spec.name, "sdiff sdiffstore sinter sintercard sinterstore sunion sunionstore"))
      spec.across = set_algebra;
    if (spec.name == "smove") spec.across = smove;
  }

  [[nodiscard]] std::vector<std::string> touches(const Call& call, const LiveRule& /*rule*/,
                                                 const parts::Sighting& seen) const override {
    const std::string& name = call.spec->name;
    if (!is_split(sets, seen)) return {seen.key};
    const parts::Layout& layout = seen.descriptor->layout;
    if (name == "smove") return {layout.name(parts::bucket_of(call.words[3], bucket_count(seen)))};
    const bool is_algebra =
        name.starts_with("sunion") || name.starts_with("sinter") || name.starts_with("sdiff");
    const std::array whole{Row{{name, nullptr}, 0}};
    return is_algebra ? touched(sets, whole, call, seen) : touched(sets, rows, call, seen);
  }
};

}  // namespace

const SplitForm& set_form() {
  static const SetForm one;
  return one;
}

}  // namespace keyfan::bucketed
