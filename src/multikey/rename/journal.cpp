#include "multikey/rename/journal.hpp"

#include "cluster/topology.hpp"
#include "parts/failures.hpp"
#include "parts/replicas.hpp"
#include "parts/ticket.hpp"
#include "rules/database.hpp"

namespace keyfan::rename::journal {
namespace {

using cluster::Command;

/// All of format 1's entries lie here.
constexpr std::string_view first_journal = start;
constexpr std::string_view format = "2";

const cluster::Script enter_script{"allow-oom", "return redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])"};

std::string name_in(std::string_view stem, cluster::Slot slot, parts::Id id) {
  return std::string{stem} + ":{" + std::string{cluster::tag_for(slot)} + "}:" + text_of(id);
}

/// A flush of database 0 must spare what belongs with another's key.
std::string start_beside(std::string_view key) {
  return std::string{key.starts_with(Database::start) ? Database::start : "keyfan:"};
}

/// The order of the journals. Its first few slots lie evenly, so every node has an early one.
cluster::Slot slot_at(std::size_t rank) { return cluster::slot_numbered(rank * 10125); }

std::string journal_in(cluster::Slot slot) {
  return std::string{first_journal} + ":{" + std::string{cluster::tag_for(slot)} + "}";
}

/// The journal of the node that owns `slot`.
std::string journal_beside(const cluster::Topology& topology, cluster::Slot slot) {
  std::size_t rank = 0;
  while (topology.owner(slot_at(rank)) != topology.owner(slot)) ++rank;
  return journal_in(slot_at(rank));
}

parts::NodeTime deadline_after(parts::Store& store, const parts::Sighting& seen) {
  return store.node_now(seen) + std::chrono::ceil<parts::Millis>(store.sender().timeout()) +
         std::chrono::seconds{1};
}

}  // namespace

std::optional<Entry> Entry::parse(std::string_view text) {
  if (const std::string_view number = resp::next_word(text); number != format && number != "1")
    return std::nullopt;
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

std::string Entry::parcel() const { return name_in(start_beside(source) + "parcel", source_slot, id); }
std::string Entry::ticket() const {
  return parts::ticket::name(start_beside(destination), destination_slot, id);
}
std::string Entry::last_resort() const {
  const Database* database = Database::of(source);
  return stored_name(database != nullptr ? database->number : 0,
                     name_in("keyfan-unrenamed", source_slot, id));
}

Entry entry_for(const Site& source, const parts::Sighting& seen, const Site& destination, bool replaces) {
  parts::Store& store = source.engine->store();
  return {.id = parts::Id{store.random()},
          .deadline = std::min(deadline_after(store, seen), source.deadline(seen)),
          .replaces = replaces,
          .source_slot = source.slot(),
          .destination_slot = destination.slot(),
          .source = source.key,
          .destination = destination.key,
          .journal = journal_beside(store.sender().topology(), source.slot())};
}

Entry successor_of(const Entry& entry, parts::Store& store, const parts::Sighting& seen) {
  Entry next = entry;
  next.may_be_dropped = false;
  next.id = parts::Id{store.random()};
  next.deadline = deadline_after(store, seen);
  next.journal = journal_beside(store.sender().topology(), entry.source_slot);
  return next;
}

io::Task<> open(cluster::Sender& sender, Entry& entry) {
  const parts::ReplicaBarrier barrier{sender};
  const cluster::Slot slot = cluster::slot_of(entry.journal);
  std::vector<Command> commands;
  commands.push_back(Command::eval(enter_script, slot, 1, entry.journal, text_of(entry.id), entry.text()));
  commands.push_back(parts::ticket::open(entry.ticket()));
  const auto made = co_await io::attempt(cluster::call_all(sender, std::move(commands)));
  if (!made) {
    const std::string& error = made.failure.message;
    const std::string told = io::Fault::of(error).may_have_run() ? io::not_run("a node is away") : error;
    co_await io::fail(told);
  }
  const bool replicated = co_await barrier.pass(slot);
  if (replicated) co_return {};
  // A failover that drops the entry drops all that is done to the source after it, so lag stops nothing.
  const bool is_unbroken = co_await barrier.is_unbroken(slot);
  if (!is_unbroken) co_await io::fail(parts::unreplicated());
  entry.may_be_dropped = true;
  co_return {};
}

io::Task<> close(cluster::Sender& sender, const Entry& entry) {
  // A failover must not bring back a source whose ticket is gone: it would count as not renamed.
  const parts::ReplicaBarrier barrier{sender};
  const bool replicated = co_await barrier.pass_before(entry.source_slot, entry.destination_slot);
  if (!replicated) co_await io::fail(parts::unreplicated());
  co_await cluster::call(sender, Command::on_key("UNLINK", entry.ticket()));
  // Nor a used ticket, which has no TTL. On the journal's own node, it would bring back the entry too.
  if (!parts::share_a_node(sender.topology(), entry.destination_slot, cluster::slot_of(entry.journal))) {
    const bool is_gone = co_await barrier.pass(entry.destination_slot);
    if (!is_gone) co_await io::fail(parts::unreplicated());
  }
  co_await cluster::call(sender, Command::on_key("HDEL", entry.journal, text_of(entry.id)));
  co_return {};
}

io::Task<std::vector<Entry>> Reader::read(cluster::Sender& sender) {
  constexpr int most = 1000;
  // A node's journal is hardly ever beyond the first few.
  const int others = next_ < 128 ? 4 : 1;
  in_use_.emplace(first_journal);
  for (const cluster::Primary& primary : sender.topology().primaries())
    in_use_.insert(journal_beside(sender.topology(), primary.first_slot));
  std::set<std::string> journals = in_use_;
  for (int i = 0; i < others; ++i) journals.insert(journal_in(slot_at(next_++)));

  std::vector<io::Task<resp::Value>> picks;
  picks.reserve(journals.size());
  for (const std::string& journal : journals) {
    Command pick = Command::on_key("HRANDFIELD", journal, most, "WITHVALUES");
    picks.push_back(cluster::try_call(sender, std::move(pick.impatient())));
  }
  const std::vector<resp::Value> replies = co_await io::all(std::move(picks), journals.size());
  std::vector<Entry> entries;
  auto pairs = replies.begin();
  for (const std::string& journal : journals) {
    if (pairs->is_error() || !pairs->items.empty()) in_use_.insert(journal);
    for (std::size_t i = 1; i < pairs->items.size(); i += 2) {
      if (auto entry = Entry::parse((*pairs)[i].text))
        entries.emplace_back(std::move(*entry)).journal = journal;
    }
    ++pairs;
  }
  co_return std::move(entries);
}

}  // namespace keyfan::rename::journal
