#include "multikey/rename/rename.hpp"

#include "forms/fields/field_form.hpp"
#include "forms/splitting/splitting.hpp"
#include "multikey/rename/transfer.hpp"
#include "multikey/scatter.hpp"

namespace keyfan::rename {
namespace {

using parts::Seen;

constexpr parts::Millis watch_period{5};

bool may_be_split(const Engine& engine, std::string_view key) {
  return traits_of(engine.rules()->find(key)).splits;
}

/// Nothing, and no effect, unless one command or script of Redis can do it all.
io::Task<std::optional<resp::Frame>> in_one_step(Engine& engine, Call call) {
  if (!call.is_in_one_slot() || has_key_that(&FormTraits::is_hosted, call, *engine.rules()))
    co_return std::nullopt;
  const bool guarded = may_be_split(engine, call.key(0)) || may_be_split(engine, call.key(1));
  if (has_key_that(&FormTraits::packs, call, *engine.rules())) {
    if (guarded) co_return std::nullopt;
    co_return co_await bucket_form().execute_together(engine, call);
  }
  if (!guarded) co_return co_await cluster::frame(engine.sender(), as_sent(call));
  auto reply = co_await io::attempt(splitting::on_plain(engine, call));
  if (!reply && !reply.failure.is_outdated()) co_await io::fail(reply.failure);
  if (reply && may_be_split(engine, call.key(1))) engine.sample(call.key(1));
  co_return std::move(reply.value);
}

/// Redis judges COPY's options, and whether it has memory, on names that do not exist.
io::Task<> check_copy(Engine& engine, Call call) {
  const std::string from = parts::never_key(cluster::slot_of(call.key(1)));
  const std::string to = call.key(0) == call.key(1) ? from : from + "2";
  co_await cluster::call(engine.sender(), cluster::Command::on_key("COPY", from, to, call.words.subspan(3)));
  co_return {};
}

/// Waits for as long as another move or rename of the key lasts, since that decides the reply.
io::Task<Seen> open_source(const Site& source) {
  if (!source.may_be_split()) co_return co_await source.open();
  parts::Store& store = source.engine->store();
  for (;;) {
    Seen seen = co_await store.look(source.key);
    const bool is_held = seen->descriptor && seen->descriptor->state == parts::State::held &&
                         seen->now < seen->descriptor->deadline;
    if (seen->descriptor && !is_held) seen = co_await source.open();
    if (!seen->descriptor || seen->descriptor->state == parts::State::stable) co_return seen;
    co_await io::sleep(store.sender().clock(), watch_period);
  }
}

io::Task<bool> carry_out(const Transfer& transfer) {
  if (transfer.source.is_sibling_of(transfer.destination)) return transfer_to_sibling(transfer);
  return transfer.at_source->descriptor ? transfer_split(transfer) : transfer_plain(transfer);
}

io::Task<> finish(Engine& engine, journal::Entry entry) {
  parts::Store& store = engine.store();
  const Seen parcel = co_await store.look(entry.parcel());
  if (parcel->now <= entry.deadline) co_return {};
  if (parcel->exists()) {
    co_await forward_parcel(engine, entry, parcel);
  } else {
    const Seen source = co_await store.look(entry.source);
    const bool is_bound = source->descriptor && source->descriptor->ticket == entry.ticket();
    if (is_bound && source->now < source->descriptor->deadline) co_return {};
    if (is_bound) co_await store.open(entry.source);
  }
  co_await engine.complete_write_to(entry.source);
  co_await engine.complete_write_to(entry.destination);
  co_return co_await journal::close(engine.sender(), entry);
}

}  // namespace

Reply execute(Engine& engine, Call call) {
  auto reply = co_await in_one_step(engine, call);
  if (reply) co_return std::move(*reply);

  const bool copies = call.spec->name == "copy";
  const bool says_ok = call.spec->name == "rename";
  if (copies) co_await check_copy(engine, call);
  const auto is_replace = [](std::string_view word) {
    return resp::is(word.substr(0, word.find('\0')), "replace");
  };
  Site source = co_await Site::of(engine, std::string{call.key(0)});
  Site destination = co_await Site::of(engine, std::string{call.key(1)});
  Transfer transfer{.source = std::move(source),
                    .destination = std::move(destination),
                    .keeps_source = copies,
                    .replaces = says_ok || std::ranges::any_of(call.words.subspan(3), is_replace)};

  transfer.at_source = co_await open_source(transfer.source);
  co_await end_if_lapsed(engine, call, transfer.at_source);
  if (!transfer.at_source->exists()) co_return copies ? resp::integer(0) : resp::error("ERR no such key");
  if (call.key(0) == call.key(1)) co_return says_ok ? resp::ok() : resp::integer(0);
  transfer.at_destination = co_await transfer.destination.open();
  if (transfer.at_destination->exists() && !transfer.replaces) {
    co_await end_if_lapsed(engine, call, transfer.at_destination);
    co_return resp::integer(0);
  }

  auto done = co_await io::attempt(carry_out(transfer));
  if (done || !done.failure.did_not_run()) {
    if (!copies) co_await transfer.source.tell_host();
    co_await transfer.destination.tell_host();
  }
  if (!done) co_await io::fail(done.failure);
  co_return says_ok ? resp::ok() : resp::integer(*done ? 1 : 0);
}

io::Task<> finish_abandoned(Engine& engine) {
  std::vector<journal::Entry> entries = co_await engine.local<journal::Reader>().read(engine.sender());
  std::vector<io::Task<>> tasks;
  tasks.reserve(entries.size());
  for (journal::Entry& entry : entries) tasks.push_back(finish(engine, std::move(entry)));
  co_await io::all(std::move(tasks), cluster::bulk_window);
  co_return {};
}

}  // namespace keyfan::rename
