// A source that is not split cannot be held, since its commands may go to Redis unchecked. So it leaves its
// name in one step, as a parcel: a write before that travels with it, and one after it starts a new key, as
// after any RENAME. The parcel stays until the ticket says whether the destination has the value.

#include "io/log.hpp"
#include "io/sha1.hpp"
#include "multikey/rename/landing.hpp"
#include "multikey/rename/rejoin.hpp"
#include "multikey/rename/transfer.hpp"
#include "parts/ticket.hpp"

namespace keyfan::rename {
namespace {

using cluster::Command;
using journal::Entry;
using parts::Seen;
using Outcome = Landing::Outcome;

const cluster::Script take_script{
    "allow-oom",
#include "multikey/rename/take.lua.inc"
};

/// Reads the value, and with an entry also makes it that entry's parcel.
io::Task<resp::Value> fetch(const Site& source, Seen seen, const Entry* entry, bool needs_text) {
  std::vector<std::string> parcel{entry != nullptr ? entry->parcel()
                                                   : Entry{.source_slot = source.slot()}.parcel()};
  Command script = source.script(take_script, std::move(parcel));
  script
      .add(entry != nullptr ? "take" : "read",
           entry != nullptr ? std::to_string(parts::millis_of(entry->deadline)) : "",
           parts::Expiry::set(seen->expires).text(), needs_text ? "1" : "")
      .via(cluster::Line::bulk);
  return cluster::call(source.engine->sender(), std::move(script));
}

/// Why `fetch` gave no value.
std::string fault_in(const resp::Value& fetched, const Site& destination) {
  return fetched.text == "unfit" ? refusal(destination, only_text) : std::string{io::outdated};
}

Delivery delivery_of(const resp::Value& fetched, bool replaces, const Entry* entry) {
  const auto millis = resp::to_number<std::int64_t>(fetched[1].text);
  return {.dump = fetched[0].text,
          .expiry = parts::Expiry::set(millis ? std::optional{parts::node_time(*millis)} : std::nullopt),
          .replaces = replaces,
          .entry = entry};
}

/// Any other failure may pass.
bool is_refusal(const io::Failure& failure) { return failure.kind == io::Fault::Kind::refused; }

enum class End : std::uint8_t { delivered, returned, stranded, unknown };

/// After a landing that did not happen. The journal must keep its entry while the parcel exists.
io::Task<End> unless_still_parcel(cluster::Sender& sender, const Entry& entry) {
  const resp::Value left = co_await cluster::call(sender, Command::on_key("EXISTS", entry.parcel()));
  if (left.integer == 1) co_await io::fail(io::unknown_outcome("returning the value took too long"));
  co_return End::unknown;
}

/// Starts the rename anew, for whoever finishes it. Its ticket is void, and the parcel has no name to return
/// to.
io::Task<End> send_again(Engine& engine, const Entry& entry) {
  const Site stored{engine, entry.parcel()};
  const Seen parcel = co_await stored.open();
  Entry next = journal::successor_of(entry, engine.store(), *parcel);
  co_await journal::open(engine.sender(), next);
  co_await fetch(stored, parcel, &next, false);
  co_return co_await unless_still_parcel(engine.sender(), entry);
}

/// Keeps a value that can go to neither name under one of its own.
io::Task<End> strand(Engine& engine, const Entry& entry) {
  const Site spare{engine, entry.last_resort()};
  const Delivery delivery{.staged = entry.parcel()};
  const Landing kept = co_await land(spare, nullptr, delivery);
  if (!kept.is_done()) co_return co_await unless_still_parcel(engine.sender(), entry);
  io::log_warning("could not rename " + io::quoted(entry.source) + " to " + io::quoted(entry.destination) +
                  ", and its name has a new value; the old one is now " + io::quoted(spare.key));
  co_return End::stranded;
}

/// Settles the ticket, and drops the parcel or returns it. `is_taken` if the destination has another value.
io::Task<End> conclude(const Site& source, const Entry& entry, bool is_taken) {
  cluster::Sender& sender = source.engine->sender();
  const bool used = co_await parts::ticket::settle(sender, entry.ticket(), entry.source_slot);
  if (used) {
    co_await cluster::call(sender, Command::on_key("UNLINK", entry.parcel()));
    co_return End::delivered;
  }
  for (parts::Patience patience{sender}; source.key == entry.source && source.slot() == entry.source_slot;) {
    const Delivery delivery{.staged = entry.parcel()};
    const Landing back = co_await land(source, nullptr, delivery);
    if (back.is_done()) co_return End::returned;
    if (back.outcome == Outcome::late) co_return co_await unless_still_parcel(sender, entry);
    if (entry.replaces || !is_taken || back.outcome != Outcome::exists) break;
    const Rejoining rejoining = co_await rejoin(source, entry);
    if (rejoining == Rejoining::done) co_return End::returned;
    if (rejoining == Rejoining::conflict) co_return co_await strand(*source.engine, entry);
    const resp::Value left = co_await cluster::call(sender, Command::on_key("EXISTS", entry.parcel()));
    if (left.integer == 0) co_return End::unknown;
    co_await patience.wait();
  }
  if (!entry.replaces) co_return co_await send_again(*source.engine, entry);
  co_return co_await strand(*source.engine, entry);
}

/// From the moment at which the source is a parcel.
io::Task<bool> deliver(const Transfer& transfer, const Entry& entry, const resp::Value& fetched) {
  const Delivery delivery = delivery_of(fetched, transfer.replaces, &entry);
  auto landing = co_await io::attempt(land(transfer.destination, transfer.at_destination, delivery));
  if (!landing) {
    // With no name to return to, the parcel had better wait for the destination.
    auto now = co_await io::attempt(transfer.source.open());
    if (!now || (*now)->exists())
      co_await io::fail(io::unknown_outcome("the rename will be finished shortly"));
  }
  const bool is_taken = landing && landing->outcome == Outcome::exists;
  auto end = co_await io::attempt(conclude(transfer.source, entry, is_taken));
  if (end) co_await io::attempt(journal::close(transfer.engine().sender(), entry));

  const End how = end.value.value_or(End::unknown);
  if (how == End::delivered || (how == End::unknown && landing && landing->is_done())) co_return true;
  if (how == End::stranded) {
    co_await io::fail("ERR keyfan could not rename " + io::quoted(entry.source) +
                      ", and that name was written meanwhile: its old value is now " +
                      io::quoted(entry.last_resort()));
  }
  if (how == End::unknown) co_await io::fail(io::unknown_outcome("the rename was interrupted"));
  if (!landing && !landing.failure.may_have_run()) co_await io::fail(landing.failure);
  if (!landing || landing->is_done()) co_await io::fail(io::not_run("the destination was out of reach"));
  co_return co_await result_of(*landing);
}

io::Task<bool> send(const Transfer& transfer) {
  cluster::Sender& sender = transfer.engine().sender();
  Entry entry =
      journal::entry_for(transfer.source, *transfer.at_source, transfer.destination, transfer.replaces);
  co_await journal::open(sender, entry);
  const resp::Value fetched =
      co_await fetch(transfer.source, transfer.at_source, &entry, transfer.destination.is_hosted());
  if (fetched.items.empty()) {
    co_await io::attempt(journal::close(sender, entry));
    co_await io::fail(fault_in(fetched, transfer.destination));
  }
  co_return co_await deliver(transfer, entry, fetched);
}

io::Task<bool> send_unless_taken(const Transfer& transfer) {
  const Seen seen = co_await transfer.destination.open();
  if (seen->exists()) co_return false;
  co_return co_await send(transfer);
}

/// RENAMENXs to one name take turns, so that the losers never touch their sources. Nothing relies on that.
io::Task<bool> send_in_turn(const Transfer& transfer) {
  cluster::Sender& sender = transfer.engine().sender();
  const std::string turn = "keyfan:renamenx:{" + std::string{cluster::tag_for(transfer.destination.slot())} +
                           "}:" + io::sha1_hex(transfer.destination.key);
  const auto time = std::chrono::ceil<parts::Millis>(sender.timeout() / 2);
  const resp::Value taken =
      co_await cluster::try_call(sender, Command::on_key("SET", turn, 1, "NX", "PX", time.count()));
  if (taken.is_null()) co_await io::start_over();
  auto done = co_await io::attempt(send_unless_taken(transfer));
  if (!taken.is_error()) co_await cluster::frame(sender, Command::on_key("UNLINK", turn));
  if (!done) co_await io::fail(done.failure);
  co_return *done;
}

}  // namespace

io::Task<bool> transfer_plain(const Transfer& transfer) {
  const bool needs_text = transfer.destination.is_hosted();
  if (transfer.keeps_source) {
    const resp::Value fetched = co_await fetch(transfer.source, transfer.at_source, nullptr, needs_text);
    if (fetched.items.empty()) co_await io::fail(fault_in(fetched, transfer.destination));
    const Delivery delivery = delivery_of(fetched, transfer.replaces, nullptr);
    const Landing landing = co_await land(transfer.destination, transfer.at_destination, delivery);
    co_return co_await result_of(landing);
  }

  io::Task<bool> moving = transfer.replaces ? send(transfer) : send_in_turn(transfer);
  co_return co_await std::move(moving);
}

io::Task<> forward_parcel(Engine& engine, const Entry& entry, Seen parcel) {
  auto found = co_await io::attempt(Site::of(engine, entry.source));
  if (!found && !is_refusal(found.failure)) co_await io::fail(found.failure);
  const Site source = found.value.value_or(Site{engine, entry.last_resort()});
  auto destination = co_await io::attempt(Site::of(engine, entry.destination));
  // A parcel too big to read in time is tried only until its ticket expires, and then returns.
  const resp::Value ticket = co_await cluster::call(engine.sender(), Command::on_key("GET", entry.ticket()));
  if (ticket.text == "open" && destination && destination->slot() == entry.destination_slot) {
    const Site stored{engine, entry.parcel()};
    const resp::Value fetched = co_await fetch(stored, parcel, nullptr, destination->is_hosted());
    // The destination may have been written since, so it is never overwritten.
    const Seen at_source = co_await source.open();
    const Delivery delivery = delivery_of(fetched, false, &entry);
    if (!fetched.items.empty()) {
      const auto landing = co_await io::attempt(land(*destination, nullptr, delivery));
      if (!landing && at_source->exists() && !is_refusal(landing.failure)) co_await io::fail(landing.failure);
    }
  }
  Seen at_destination;
  if (destination && !entry.replaces) at_destination = co_await destination->open();
  const bool is_taken = at_destination && at_destination->exists();
  co_await conclude(source, entry, is_taken);
  if (destination) co_await destination->tell_host();
  co_return co_await source.tell_host();
}

}  // namespace keyfan::rename
