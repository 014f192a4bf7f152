#include "forms/chunked/chunked.hpp"

#include <algorithm>
#include <array>

#include "config/bigness.hpp"
#include "engine/dialect.hpp"
#include "forms/chunked/commands.hpp"
#include "forms/chunked/fields.hpp"
#include "forms/chunked/replacement.hpp"
#include "forms/chunked/reshape.hpp"
#include "forms/locking/transaction.hpp"
#include "forms/splitting/loss.hpp"
#include "forms/splitting/set_options.hpp"
#include "forms/splitting/splitting.hpp"
#include "io/counted.hpp"

namespace keyfan::chunked {
namespace {

bool has_short_reply(const Call& set) {
  return std::ranges::none_of(set.words.subspan(3),
                              [](std::string_view word) { return is_option(word, "get"); });
}

constexpr std::array handlers{
    Handler{"setbit", run_fields, fields_shortcut},
    Handler{"getbit", run_fields, fields_shortcut},
    Handler{"bitfield", run_fields, fields_shortcut},
    Handler{"bitfield_ro", run_fields, fields_shortcut},
    Handler{"bitcount", bitcount},
    Handler{"bitpos", bitpos},
    Handler{"strlen", string_length},
    Handler{"getrange", getrange},
    Handler{"substr", getrange},
    Handler{"setrange", write_range},
    Handler{"append", write_range, nullptr, always, append_together},
    Handler{"get", get},
    Handler{"getdel", getdel},
    Handler{"getex", getex},
    Handler{"set", set, nullptr, has_short_reply, set_together},
    Handler{"setnx", set},
    Handler{"setex", set, nullptr, always, set_together},
    Handler{"psetex", set, nullptr, always, set_together},
    Handler{"getset", set},
    Handler{"incr", count},
    Handler{"decr", count},
    Handler{"incrby", count},
    Handler{"decrby", count},
    Handler{"incrbyfloat", count},
};

/// Nothing for a command that only reads, or that Redis will refuse.
Reach reach_of(const Call& call, const Handler* handler) {
  if (handler == nullptr || call.spec->read_only || compares_value(call)) return {};
  if (handler->run == run_fields) return {read_fields(call).reach()};
  if (handler->run == set) return {call.words[call.spec->name.ends_with("setex") ? 3 : 2].size()};
  const std::size_t size = call.words.back().size();
  if (handler->run != write_range || size == 0) return {};
  if (call.words.size() == 3) return {size, true};
  const std::int64_t offset = resp::to_integer(call.words[2]).value_or(-1);
  return {offset < 0 || offset + size > longest_string ? 0 : offset + size};
}

/// Whether a write must first see how long its key is. A short APPEND leaves the split to the background.
bool may_split(const LiveRule& rule, Reach reach) { return splits_at(&rule, reach.bytes); }

/// Leaves the split to the background.
Reply write_whole(Engine& engine, Call call) {
  resp::Frame reply = co_await splitting::on_plain(engine, call);
  engine.sample(call.key());
  co_return std::move(reply);
}

/// The bytes that a command names; all of them unless it is a simple case.
std::vector<std::pair<std::uint64_t, std::uint64_t>> ranges_of(const Call& call, std::uint64_t length) {
  const std::string& name = call.spec->name;
  const auto handler = std::ranges::find(handlers, name, &Handler::name);
  if (handler == handlers.end())
    return {{0, name == "del" || name == "unlink" || name == "mget" || name == "bitop" ? length : 0}};
  std::vector<std::pair<std::uint64_t, std::uint64_t>> ranges;
  if (handler->run == run_fields) {
    for (const Field& field : read_fields(call).fields) ranges.emplace_back(field.begin(), field.end());
  } else if (handler->run == write_range) {
    const std::uint64_t end = reach_of(call, &*handler).on(length);
    if (end > 0) ranges.emplace_back(end - call.words.back().size(), end);
  } else if (handler->run == getrange) {
    const auto first = resp::to_number<std::uint32_t>(call.words[2]);
    const auto last = resp::to_number<std::uint32_t>(call.words[3]);
    ranges.emplace_back(first.value_or(0), last ? std::min(*last + std::uint64_t{1}, length) : length);
  } else if (handler->run != string_length) {
    ranges.emplace_back(0, length);
  }
  return ranges;
}

class StringForm final : public SplitForm {
 public:
  explicit StringForm(config::Strategy name) : SplitForm(name, parts::Kind::string, handlers) {}

  void bind(CommandSpec& spec) const override {
    SplitForm::bind(spec);
    if (spec.name == "bitop") spec.across = bitop;
  }

  [[nodiscard]] Locking locking() const override { return Locking::both; }

  [[nodiscard]] bool runs_locked(const Call& call) const override {
    const auto run = call.spec->handler->run;
    return run != set && run != getdel && run != getex && run != count;
  }

  bool shortcut(Engine& engine, const Call& call, const LiveRule& rule, Shortcut& shortcut) const override {
    const Reach reach = reach_of(call, call.spec->handler);
    if (may_split(rule, reach)) {
      const parts::Seen leased = engine.store().leases().trusted(call.key(), engine.recent);
      if (!leased || !is_split_string(*leased)) return false;
    }
    if (!splitting::shortcut(engine, call, rule, shortcut)) return false;
    // About eight times while the string grows by its limit.
    shortcut.sample |=
        reach.appends && engine.store().happens(8 * config::Bigness{rule}.of_string(reach.bytes));
    return true;
  }

  Reply execute(Engine& engine, Call call, const LiveRule& rule) const override {
    auto reply = co_await io::attempt(execute_unlocked(engine, call, rule));
    if (reply) co_return std::move(*reply);
    if (reply.failure.kind != io::Fault::Kind::needs_locks) co_await io::fail(reply.failure);
    co_return co_await keyfan::locking::run_alone(engine, call);
  }

  static Reply execute_unlocked(Engine& engine, Call call, const LiveRule& rule) {
    const Handler* handler = call.spec->handler;
    const Reach reach = reach_of(call, handler);
    if (!may_split(rule, reach)) co_return co_await splitting::execute(engine, call, rule);

    parts::Seen seen = co_await engine.store().lease(std::string{call.key()});
    if (is_split_string(*seen)) co_return co_await handler->run(engine, call, rule, seen);
    if (!seen->descriptor && !seen->kept_whole_by.empty())
      co_return co_await splitting::on_plain(engine, call);
    if (handler->run == set) {
      if (seen->descriptor || splits_now(engine, call.key(), &rule, reach.bytes))
        co_return co_await set(engine, call, rule, seen);
      co_return co_await write_whole(engine, call);
    }
    if (seen->descriptor) co_return co_await splitting::execute(engine, call, rule);

    std::uint64_t length = 0;
    if (seen->type == "string") {
      const resp::Value reply =
          co_await cluster::try_call(engine.sender(), cluster::Command::on_key("STRLEN", call.key()));
      if (reply.is_wrong_type()) co_await io::start_over();
      if (reply.is_error()) co_await io::fail(reply.text);
      length = reply.integer;
    } else if (seen->exists()) {
      co_return resp::error(resp::wrong_type);
    }
    if (!splits_at(&rule, std::max(length, reach.on(length))))
      co_return co_await splitting::on_plain(engine, call);
    if (!splits_first(rule, length, reach) || !splits_now(engine, call.key(), &rule, reach.on(length)))
      co_return co_await write_whole(engine, call);
    if (seen->exists()) {
      auto raw = co_await io::attempt(make_raw(engine, seen, rule));
      if (!raw && raw.failure.did_not_run()) co_return co_await write_whole(engine, call);
      if (!raw) co_await io::fail(raw.failure);
      seen = *raw;
    }
    if (!seen || (seen->exists() && !is_split_string(*seen))) co_await io::start_over();
    co_return co_await handler->run(engine, call, rule, seen);
  }

  io::Task<std::vector<std::string>> lost_parts(Engine& engine, parts::Seen seen) const override {
    const parts::Layout& layout = seen->descriptor->layout;
    const auto shape = Shape::parse(layout.shape);
    std::vector<std::string> names;
    std::vector<cluster::Command> markers;
    for (const std::uint32_t part : layout.parts.list()) {
      if (!shape || shape->raw || shape->blank.contains(part)) continue;
      names.push_back(layout.name(part));
      markers.emplace_back(layout.slot(part), "BITCOUNT", names.back(), 0, marker_start.size() - 1);
    }
    return denied(engine, std::move(names), std::move(markers));
  }

  [[nodiscard]] std::vector<std::string> touches(const Call& call, const LiveRule& /*rule*/,
                                                 const parts::Sighting& seen) const override {
    if (!is_split_string(seen)) return {seen.key};
    const parts::Layout& layout = seen.descriptor->layout;
    const auto shape = Shape::parse(layout.shape);
    if (!shape || shape->raw) return {layout.name(0)};
    const bool creates = call.spec->name == "setbit" || call.spec->name == "bitfield" ||
                         call.spec->name == "append" || call.spec->name == "setrange";
    parts::PartSet touched;
    for (const auto& [begin, end] : ranges_of(call, shape->length)) {
      if (begin < end) touched.add(shape->part_of(begin), shape->part_of(end - 1));
    }
    std::vector<std::string> names;
    for (const std::uint32_t part : touched.list()) {
      if (creates || layout.parts.contains(part)) names.push_back(layout.name(part));
    }
    if (names.empty()) names.push_back(seen.key);
    return names;
  }

  io::Task<> settle(Engine& engine, parts::Seen seen) const override {
    const Value value = co_await value_of(engine, seen);
    if (value.seen != seen) co_await io::start_over();
    co_return {};
  }

  /// A raw part has no marker that would show its loss.
  [[nodiscard]] bool may_offer(const parts::Layout& layout) const override {
    const auto shape = Shape::parse(layout.shape);
    return shape && !shape->raw;
  }

  [[nodiscard]] std::string describe(const parts::Layout& layout) const override {
    const auto shape = Shape::parse(layout.shape);
    if (!shape || shape->raw) return {};
    return "length:  " + io::counted(shape->length, "byte") + ", " + io::counted(shape->span, "byte") +
           " to a part";
  }

  io::Task<> copy(const stores::Transfer& transfer, stores::Hold& source, stores::Copy& copy) const override {
    return copy_value(transfer, source, copy);
  }
  io::Task<double> judge(Engine& engine, std::string key, const LiveRule& rule) const override {
    return chunked::judge(engine, std::move(key), rule);
  }
  io::Task<bool> move_out(Engine& engine, std::string key, const LiveRule& rule) const override {
    return chunked::move_out(engine, std::move(key), rule);
  }
  [[nodiscard]] bool misfits(const parts::Descriptor& descriptor, const LiveRule& rule) const override {
    return chunked::misfits(descriptor, rule);
  }
  io::Task<bool> reshape(Engine& engine, parts::Seen seen, const LiveRule& rule) const override {
    return chunked::reshape(engine, std::move(seen), rule);
  }
};

}  // namespace

const SplitForm& string_form() {
  static const StringForm one{config::Strategy::chunked_string};
  return one;
}

const SplitForm& bitmap_form() {
  static const StringForm one{config::Strategy::sharded_bitmap};
  return one;
}

}  // namespace keyfan::chunked
