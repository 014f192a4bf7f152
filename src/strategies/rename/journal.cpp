#include "strategies/rename/journal.hpp"

#include "cluster/errors.hpp"
#include "parts/failures.hpp"
#include "parts/replicas.hpp"
#include "parts/ticket.hpp"

namespace keyfan::strategies::rename::journal {
namespace {

using cluster::Command;

constexpr std::string_view name = "keyfan:renames";
constexpr std::string_view format = "1";

const cluster::Script enter_script{"allow-oom", "return redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])"};

std::string name_in(std::string_view start, cluster::Slot slot, parts::Id id) {
  return std::string{start} + ":{" + std::string{cluster::tag_for(slot)} + "}:" + text_of(id);
}

}  // namespace

std::optional<Entry> Entry::parse(std::string_view text) {
  if (resp::next_word(text) != format) return std::nullopt;
  const auto id = resp::to_number<std::uint64_t>(resp::next_word(text), 16);
  const auto deadline = resp::to_number<std::int64_t>(resp::next_word(text));
  const std::string_view command = resp::next_word(text);
  const auto from = resp::to_number<std::uint16_t>(resp::next_word(text));
  const auto to = resp::to_number<std::uint16_t>(resp::next_word(text));
  const auto length = resp::to_number<std::size_t>(resp::next_word(text));
  if (!id || !deadline || !from || !to || !length || *length > text.size()) return std::nullopt;
  return Entry{.id = parts::Id{*id},
               .deadline = parts::node_time(*deadline),
               .replaces = command == "rename",
               .source_slot = cluster::slot_numbered(*from),
               .destination_slot = cluster::slot_numbered(*to),
               .source = std::string{text.substr(0, *length)},
               .destination = std::string{text.substr(*length)}};
}

std::string Entry::text() const {
  return std::string{format} + " " + text_of(id) + " " + std::to_string(parts::millis_of(deadline)) +
         (replaces ? " rename " : " renamenx ") + std::to_string(cluster::number_of(source_slot)) + " " +
         std::to_string(cluster::number_of(destination_slot)) + " " + std::to_string(source.size()) + " " +
         source + destination;
}

std::string Entry::parcel() const { return name_in("keyfan:parcel", source_slot, id); }
std::string Entry::ticket() const { return name_in("keyfan:ticket", destination_slot, id); }
std::string Entry::last_resort() const { return name_in("keyfan-unrenamed", source_slot, id); }

Entry entry_for(const Site& source, const parts::Sighting& seen, const Site& destination, bool replaces) {
  parts::Store& store = source.engine->store();
  const auto allowed = std::chrono::ceil<parts::Millis>(store.sender().timeout()) + std::chrono::seconds{1};
  return {.id = parts::Id{store.random()},
          .deadline = std::min(store.node_now(seen) + allowed, source.deadline(seen)),
          .replaces = replaces,
          .source_slot = source.slot(),
          .destination_slot = destination.slot(),
          .source = source.key,
          .destination = destination.key};
}

io::Task<> open(cluster::Sender& sender, const Entry& entry) {
  const parts::ReplicaBarrier barrier{sender};
  const cluster::Slot slot = cluster::slot_of(name);
  std::vector<Command> commands;
  commands.push_back(Command::eval(enter_script, slot, 1, name, text_of(entry.id), entry.text()));
  commands.push_back(parts::ticket::open(entry.ticket()));
  const auto made = co_await io::attempt(cluster::call_all(sender, std::move(commands)));
  if (!made) {
    const std::string& error = made.failure.message;
    const std::string told =
        cluster::says_unknown_outcome(error) ? cluster::not_run("a node is away") : error;
    co_await io::fail(told);
  }
  const bool replicated = co_await barrier.pass(slot);
  if (!replicated) co_await io::fail(parts::unreplicated());
  co_return {};
}

io::Task<> close(cluster::Sender& sender, const Entry& entry) {
  // A failover must not bring back a parcel that no entry tells of.
  const parts::ReplicaBarrier barrier{sender};
  const bool replicated = co_await barrier.pass(entry.source_slot);
  if (!replicated) co_await io::fail(parts::unreplicated());
  co_await cluster::call(sender, Command::on_key("UNLINK", entry.ticket()));
  co_await cluster::call(sender, Command::on_key("HDEL", name, text_of(entry.id)));
  co_return {};
}

io::Task<std::vector<Entry>> read(cluster::Sender& sender) {
  constexpr int most = 1000;
  Command pick = Command::on_key("HRANDFIELD", name, most, "WITHVALUES");
  const resp::Value pairs = co_await cluster::call(sender, std::move(pick));
  std::vector<Entry> entries;
  for (std::size_t i = 1; i < pairs.items.size(); i += 2) {
    if (auto entry = Entry::parse(pairs[i].text)) entries.push_back(std::move(*entry));
  }
  co_return std::move(entries);
}

}  // namespace keyfan::strategies::rename::journal
