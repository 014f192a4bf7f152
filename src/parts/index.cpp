#include "parts/index.hpp"

#include <utility>

#include "parts/activity.hpp"
#include "resp/words.hpp"

namespace keyfan::parts::index {
namespace {

using cluster::Command;

const cluster::Script change_script{
    "allow-oom",
#include "parts/index_change.lua.inc"
};
const cluster::Script take_script{
    "allow-oom",
#include "parts/index_take.lua.inc"
};

const cluster::Script put_off_script{
    "allow-oom",
#include "parts/index_put_off.lua.inc"
};

const cluster::Script add_script{"allow-oom", "return redis.call('ZADD', KEYS[1], 'NX', unpack(ARGV))"};

struct Shard {
  explicit Shard(std::uint64_t number)
      : slot(slot_of(Id{number})),
        entries(std::string{reserved_prefix} + "index:{" + std::string{cluster::tag_for(slot)} +
                "}:" + std::to_string(number)),
        schedule(entries + ":due") {}
  explicit Shard(Id id) : Shard(static_cast<std::uint64_t>(id) % shard_count) {}

  cluster::Slot slot;
  std::string entries;
  std::string schedule;
};

Command change(std::string_view step, Id id, NodeTime deadline = {}, Millis due_in = owner_time) {
  const Shard shard{id};
  return Command::eval(change_script, shard.slot, 2, shard.entries, shard.schedule, step, text_of(id),
                       millis_of(deadline), due_in.count());
}

Command describing(Command command, const Layout& layout, std::string_view key) {
  const std::string place = std::string{name_of(layout.kind)} + ' ' + std::to_string(layout.rule) + ' ' +
                            std::to_string(cluster::number_of(layout.start));
  command.add(layout.parts.text(), place, key);
  return command;
}

io::Task<bool> took_effect(cluster::Sender& sender, Command command) {
  const resp::Value reply = co_await cluster::call(sender, std::move(command));
  co_return reply.integer == 1;
}

io::Task<> run(cluster::Sender& sender, Command command) {
  co_await cluster::call(sender, std::move(command));
  co_return {};
}

std::optional<Phase> phase_named(std::string_view name) {
  if (name == "live") return Phase::live;
  if (name == "condemned") return Phase::condemned;
  if (name == "fenced") return Phase::fenced;
  return std::nullopt;
}

std::optional<Entry> parse_entry(std::string_view id_text, std::string_view text) {
  if (resp::next_word(text) != "1") return std::nullopt;
  const auto id = resp::to_number<std::uint64_t>(id_text, 16);
  const auto phase = phase_named(resp::next_word(text));
  const auto deadline = resp::to_number<std::int64_t>(resp::next_word(text));
  const auto kind = kind_named(resp::next_word(text));
  const auto rule = resp::to_number<std::uint32_t>(resp::next_word(text));
  const auto start = resp::to_number<std::uint16_t>(resp::next_word(text));
  auto parts = PartSet::parse(resp::next_word(text));
  if (!id || !phase || !deadline || !kind || !rule || !start || !parts) return std::nullopt;
  return Entry{*phase, node_time(*deadline),
               Layout{*kind, *rule, Id{*id}, cluster::slot_numbered(*start), std::move(*parts), {}},
               std::string{text}};
}

}  // namespace

std::vector<cluster::Slot> slots_behind(const Layout& layout) {
  std::vector<cluster::Slot> slots = layout.slots();
  slots.push_back(slot_of(layout.id));
  return slots;
}

io::Task<> enter(cluster::Sender& sender, Layout layout, std::string key, NodeTime deadline) {
  return run(sender, describing(change("enter", layout.id, deadline), layout, key));
}

io::Task<bool> renew(cluster::Sender& sender, Id id, NodeTime deadline) {
  return took_effect(sender, change("renew", id, deadline));
}

io::Task<bool> cover(cluster::Sender& sender, Id id, PartSet parts) {
  return took_effect(sender, change("cover", id).add(parts.text()));
}

io::Task<bool> condemn(cluster::Sender& sender, Id id, NodeTime deadline) {
  return took_effect(sender, change("condemn", id, deadline));
}

io::Task<> mark_fenced(cluster::Sender& sender, Layout layout, std::string key) {
  return run(sender, describing(change("fence", layout.id, {}, fence_time), layout, key));
}

io::Task<> drop(cluster::Sender& sender, Id id, NodeTime deadline) {
  return run(sender, change("drop", id, deadline));
}

io::Task<> expect_expiry(cluster::Sender& sender, Id id, Millis delay) {
  activity.expect_garbage(sender.clock().now() + delay);
  return run(sender, change("adopted", id, {}, delay).impatient());
}

io::Task<> schedule(cluster::Sender& sender, std::span<const Id> ids, Millis delay) {
  const Shard shard{ids[0]};
  Command command =
      Command::eval(put_off_script, shard.slot, 2, shard.entries, shard.schedule, delay.count());
  for (const Id id : ids) command.add(text_of(id));
  return run(sender, std::move(command));
}

io::Task<bool> contains(cluster::Sender& sender, Id id) {
  const Shard shard{id};
  return took_effect(sender, Command::on_key("HEXISTS", shard.entries, text_of(id)));
}

io::Task<std::optional<Entry>> find(cluster::Sender& sender, Id id) {
  const Shard names{id};
  const resp::Value entry =
      co_await cluster::call(sender, Command::on_key("HGET", names.entries, text_of(id)));
  co_return parse_entry(text_of(id), entry.text);
}

io::Task<Page> read(cluster::Sender& sender, std::uint32_t shard, std::uint64_t cursor) {
  constexpr int batch = 500;
  const Shard names{shard};
  const resp::Value reply =
      co_await cluster::call(sender, Command::on_key("HSCAN", names.entries, cursor, "COUNT", batch));
  Page page{.cursor = resp::to_number<std::uint64_t>(reply[0].text).value_or(0)};
  for (std::size_t i = 0; i + 1 < reply[1].items.size(); i += 2) {
    if (auto entry = parse_entry(reply[1][i].text, reply[1][i + 1].text))
      page.entries.push_back(std::move(*entry));
  }
  co_return std::move(page);
}

io::Task<> keep_scheduled(cluster::Sender& sender, const Page& page) {
  if (page.entries.empty()) return io::ready(io::Done{});
  const Shard shard{page.entries[0].layout.id};
  Command command = Command::eval(add_script, shard.slot, 1, shard.schedule);
  for (const Entry& entry : page.entries) command.add(0, text_of(entry.layout.id));
  return run(sender, std::move(command));
}

io::Task<Due> take_due(cluster::Sender& sender, std::uint32_t shard, std::size_t most, Millis early) {
  const Shard names{shard};
  Due due;
  const resp::Value in_use = co_await cluster::call(sender, Command{names.slot, "EXISTS", names.schedule});
  if (in_use.integer == 0) co_return std::move(due);

  const resp::Value reply =
      co_await cluster::call(sender, Command::eval(take_script, names.slot, 2, names.entries, names.schedule,
                                                   most, early.count(), owner_time.count()));
  due.now = node_time(reply[0].integer);
  due.shard_size = reply[1].integer;
  due.taken = reply[2].integer;
  for (const resp::Value& item : reply[3].items) {
    if (auto entry = parse_entry(item[0].text, item[1].text)) {
      due.entries.push_back(std::move(*entry));
    } else {
      due.unknown = item[0].text;
    }
  }
  co_return std::move(due);
}

}  // namespace keyfan::parts::index
