#include "multikey/rename/landing.hpp"

#include "engine/permit.hpp"
#include "forms/fields/field_form.hpp"
#include "forms/splitting/evictable.hpp"

namespace keyfan::rename {
namespace {

using parts::Seen;
using Outcome = Landing::Outcome;

const cluster::Script land_script{
    "allow-oom",
#include "multikey/rename/land.lua.inc"
};

/// How long a used ticket lasts if its entry may be gone. It far outlasts a replica that is written off.
constexpr parts::Millis orphan_time = std::chrono::days{7};

/// A dump needs no entry in the index: it is staged in the very step that gives it to the key.
parts::Layout layout_of(parts::Store& store, const parts::Sighting& seen, const Delivery& delivery) {
  if (delivery.draft != nullptr) return delivery.draft->layout;
  parts::Layout layout = store.new_layout(seen.key, parts::Kind::string, 0);
  layout.parts = parts::PartSet::first(1);
  return layout;
}

std::string descriptor_after(parts::Store& store, const parts::Sighting& seen, const parts::Layout& layout,
                             const Delivery& delivery) {
  if (!seen.descriptor) return delivery.is_plain ? "" : parts::first_descriptor(store, layout).text();
  parts::Descriptor dying = *seen.descriptor;
  ++dying.revision;
  dying.state = parts::State::dying;
  dying.expires.reset();
  dying.successor = layout;
  dying.successor_is_plain = delivery.is_plain;
  dying.successor_expires = delivery.expiry.at;
  return dying.text();
}

cluster::Command script_for(const Site& site, const parts::Sighting& seen, const Delivery& delivery) {
  parts::Store& store = site.engine->store();
  const parts::Layout layout = layout_of(store, seen, delivery);
  std::vector<std::string> keys{delivery.staged.empty() ? layout.name(0) : delivery.staged};
  if (delivery.entry != nullptr) keys.push_back(delivery.entry->ticket());
  if (!delivery.seal.empty()) keys.push_back(delivery.seal);
  parts::NodeTime deadline = site.deadline(seen);
  if (delivery.draft != nullptr) deadline = std::min(deadline, delivery.draft->deadline);
  cluster::Command script = site.script(land_script, std::move(keys));
  script.add(delivery.replaces ? "1" : "", seen.stored, descriptor_after(store, seen, layout, delivery),
             parts::millis_of(deadline), delivery.expiry.text(), delivery.is_plain ? "1" : "", delivery.dump);
  if (delivery.entry != nullptr && delivery.entry->may_be_dropped) script.add(orphan_time.count());
  if (!delivery.seal.empty()) script.add(0);
  constexpr std::size_t bulk_size = 32 << 10;
  if (delivery.dump.size() >= bulk_size) script.via(cluster::Line::bulk);
  return script;
}

/// Gives the value the form that its new rule wants. Whatever this leaves undone, others do in time.
io::Task<> settle_in(const Site& site, bool was_split, const Delivery& delivery) {
  Engine& engine = *site.engine;
  if (was_split) {
    const Seen seen = co_await engine.store().look(site.key);
    if (seen->descriptor && seen->descriptor->state == parts::State::dying)
      co_await parts::finish_dying(engine.store(), seen);
  }
  if (site.may_be_split()) engine.sample(site.key);
  if (!delivery.is_plain && delivery.expiry.at) co_await splitting::offer_for_eviction(engine, site.key);
  if (field_form(site.rule) == &bucket_form())
    co_await bucket_form().move_in(engine, site.key, *site.rule, false);
  co_return {};
}

}  // namespace

io::Task<Landing> land(const Site& site, Seen seen, Delivery delivery) {
  Engine& engine = *site.engine;
  for (parts::Patience patience{engine.sender()};; seen = nullptr) {
    if (!seen) seen = co_await site.open();
    if (seen->exists() && !delivery.replaces) co_return Landing{Outcome::exists};
    engine.store().leases().forget(site.key);
    const resp::Value reply = co_await cluster::call(engine.sender(), script_for(site, *seen, delivery));
    const std::string& answer = reply[0].text;
    if (answer == "exists") co_return Landing{Outcome::exists};
    if (answer == "late") co_return Landing{Outcome::late};
    if (answer == "refused") co_return Landing{Outcome::refused, reply[1].text};
    if (answer == "landed") break;
    co_await patience.wait();
  }
  co_await io::attempt(settle_in(site, seen->descriptor.has_value(), delivery));
  co_return Landing{Outcome::done};
}

io::Task<bool> result_of(Landing landing) {
  if (landing.outcome == Outcome::refused) co_await io::fail(landing.error);
  if (landing.outcome == Outcome::late) co_await io::fail(io::not_run("moving the value took too long"));
  co_return landing.is_done();
}

}  // namespace keyfan::rename
