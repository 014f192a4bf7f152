// A source that is not split cannot be held, since its commands may go to Redis unchecked. So it leaves its
// name in one step, as a parcel: a write before that travels with it, and one after it starts a new key, as
// after any RENAME. The parcel stays until the ticket says whether the destination has the value.

#include "cluster/errors.hpp"
#include "io/log.hpp"
#include "parts/ticket.hpp"
#include "strategies/rename/landing.hpp"
#include "strategies/rename/transfer.hpp"

namespace keyfan::strategies::rename {
namespace {

using cluster::Command;
using journal::Entry;
using parts::Seen;
using Outcome = Landing::Outcome;

const cluster::Script take_script{
    "allow-oom",
#include "parts/descriptor.lua.inc"
#include "parts/sighting.lua.inc"
#include "strategies/field_expiry.lua.inc"
#include "strategies/rename/site.lua.inc"

#include "strategies/rename/take.lua.inc"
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
  return fetched.text == "unfit" ? refusal(destination, only_text) : std::string{parts::outdated};
}

Delivery delivery_of(const resp::Value& fetched, bool replaces, std::string ticket) {
  const auto millis = resp::to_number<std::int64_t>(fetched[1].text);
  return {.dump = fetched[0].text,
          .expiry = parts::Expiry::set(millis ? std::optional{parts::node_time(*millis)} : std::nullopt),
          .replaces = replaces,
          .ticket = std::move(ticket)};
}

/// Any other failure may pass.
bool is_refusal(const io::Failure& failure) { return failure.message.starts_with("ERR keyfan refuses"); }

enum class End : std::uint8_t { delivered, returned, stranded, unknown };

/// After a landing that did not happen. The journal must keep its entry while the parcel exists.
io::Task<End> unless_still_parcel(cluster::Sender& sender, const Entry& entry) {
  const resp::Value left = co_await cluster::call(sender, Command::on_key("EXISTS", entry.parcel()));
  if (left.integer == 1) co_await io::fail(cluster::unknown_outcome("returning the value took too long"));
  co_return End::unknown;
}

/// Settles the ticket, and drops the parcel or returns it.
io::Task<End> conclude(const Site& source, const Entry& entry) {
  cluster::Sender& sender = source.engine->sender();
  const bool used = co_await parts::ticket::settle(sender, entry.ticket());
  if (used) {
    co_await cluster::call(sender, Command::on_key("UNLINK", entry.parcel()));
    co_return End::delivered;
  }
  if (source.slot() == entry.source_slot) {
    const Delivery delivery{.staged = entry.parcel()};
    const Landing back = co_await land(source, nullptr, delivery);
    if (back.is_done()) co_return End::returned;
    if (back.outcome == Outcome::late) co_return co_await unless_still_parcel(sender, entry);
  }
  const Site spare{*source.engine, entry.last_resort()};
  const Delivery delivery{.staged = entry.parcel()};
  const Landing kept = co_await land(spare, nullptr, delivery);
  if (!kept.is_done()) co_return co_await unless_still_parcel(sender, entry);
  io::log_warning("could not rename " + io::quoted(entry.source) + " to " + io::quoted(entry.destination) +
                  ", and its name has a new value; the old one is now " + io::quoted(spare.key));
  co_return End::stranded;
}

/// From the moment at which the source is a parcel.
io::Task<bool> deliver(const Transfer& transfer, const Entry& entry, const resp::Value& fetched) {
  const Delivery delivery = delivery_of(fetched, transfer.replaces, entry.ticket());
  auto landing = co_await io::attempt(land(transfer.destination, transfer.at_destination, delivery));
  if (!landing) {
    // With no name to return to, the parcel had better wait for the destination.
    auto now = co_await io::attempt(transfer.source.open());
    if (!now || (*now)->exists())
      co_await io::fail(cluster::unknown_outcome("the rename will be finished shortly"));
  }
  auto end = co_await io::attempt(conclude(transfer.source, entry));
  if (end) co_await io::attempt(journal::close(transfer.engine().sender(), entry));

  const End how = end.value.value_or(End::unknown);
  if (how == End::delivered || (how == End::unknown && landing && landing->is_done())) co_return true;
  if (how == End::stranded) {
    co_await io::fail("ERR keyfan could not rename " + io::quoted(entry.source) +
                      ", and that name was written meanwhile: its old value is now " +
                      io::quoted(entry.last_resort()));
  }
  if (how == End::unknown) co_await io::fail(cluster::unknown_outcome("the rename was interrupted"));
  if (!landing && !cluster::says_unknown_outcome(landing.failure.message))
    co_await io::fail(landing.failure.message);
  if (!landing || landing->is_done()) co_await io::fail(cluster::not_run("the destination was out of reach"));
  co_return co_await result_of(*landing);
}

}  // namespace

io::Task<bool> transfer_plain(const Transfer& transfer) {
  const bool needs_text = transfer.destination.is_grouped();
  if (transfer.keeps_source) {
    const resp::Value fetched = co_await fetch(transfer.source, transfer.at_source, nullptr, needs_text);
    if (fetched.items.empty()) co_await io::fail(fault_in(fetched, transfer.destination));
    const Delivery delivery = delivery_of(fetched, transfer.replaces, "");
    const Landing landing = co_await land(transfer.destination, transfer.at_destination, delivery);
    co_return co_await result_of(landing);
  }

  cluster::Sender& sender = transfer.engine().sender();
  const Entry entry =
      journal::entry_for(transfer.source, *transfer.at_source, transfer.destination, transfer.replaces);
  co_await journal::open(sender, entry);
  const resp::Value fetched = co_await fetch(transfer.source, transfer.at_source, &entry, needs_text);
  if (fetched.items.empty()) {
    co_await io::attempt(journal::close(sender, entry));
    co_await io::fail(fault_in(fetched, transfer.destination));
  }
  co_return co_await deliver(transfer, entry, fetched);
}

io::Task<> forward_parcel(Engine& engine, const Entry& entry, Seen parcel) {
  auto found = co_await io::attempt(Site::of(engine, entry.source));
  if (!found && !is_refusal(found.failure)) co_await io::fail(found.failure.message);
  const Site source = found.value.value_or(Site{engine, entry.last_resort()});
  auto destination = co_await io::attempt(Site::of(engine, entry.destination));
  // A parcel too big to read in time is tried only until its ticket expires, and then returns.
  const resp::Value ticket = co_await cluster::call(engine.sender(), Command::on_key("GET", entry.ticket()));
  if (ticket.text == "open" && destination && destination->slot() == entry.destination_slot) {
    const Site stored{engine, entry.parcel()};
    const resp::Value fetched = co_await fetch(stored, parcel, nullptr, destination->is_grouped());
    // The destination may have been written since, so it is never overwritten.
    const Seen at_source = co_await source.open();
    const Delivery delivery = delivery_of(fetched, false, entry.ticket());
    if (!fetched.items.empty()) {
      const auto landing = co_await io::attempt(land(*destination, nullptr, delivery));
      if (!landing && at_source->exists() && !is_refusal(landing.failure))
        co_await io::fail(landing.failure.message);
    }
  }
  co_await conclude(source, entry);
  if (destination) co_await destination->tell_object();
  co_return co_await source.tell_object();
}

}  // namespace keyfan::strategies::rename
