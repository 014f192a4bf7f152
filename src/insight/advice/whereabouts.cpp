#include "insight/advice/whereabouts.hpp"

#include <algorithm>
#include <set>

#include "engine/engine.hpp"
#include "forms/fields/field_form.hpp"
#include "insight/advice/probe.hpp"
#include "insight/advice/wording.hpp"
#include "io/log.hpp"
#include "parts/fences.hpp"
#include "parts/kinds.hpp"
#include "parts/segments.hpp"

namespace keyfan::advice {
namespace {

using Names = std::vector<std::string>;

std::string stored_form(const parts::Sighting& seen) {
  if (!seen.exists() || seen.expired()) return "absent";
  if (!seen.descriptor)
    return "a plain " + seen.type +
           (seen.kept_whole_by.empty() ? "" : ", kept whole by " + seen.kept_whole_by);
  const parts::Descriptor& descriptor = *seen.descriptor;
  const std::string type = descriptor.layout.kind == parts::Kind::bloom ? "Bloom filter" : seen.type;
  std::string text = "a split " + type + " of " + counted(descriptor.layout.parts.size(), "part") + ", id " +
                     text_of(descriptor.layout.id);
  if (descriptor.state == parts::State::moving) text += ", being moved";
  if (descriptor.state == parts::State::held) text += ", held by a RENAME or COPY";
  if (descriptor.state == parts::State::aborting) text += ", with a move being undone";
  if (descriptor.state == parts::State::dying) text += ", being deleted or overwritten";
  return text;
}

/// Past the engine, which would finish whatever it found half done on a split hash.
io::Task<> find_field(parts::Store& store, Found& found, std::string hash, std::string field) {
  const parts::Seen seen = co_await store.look(hash);
  if (seen->type != "hash" || seen->expired()) co_return {};
  std::vector<std::string> names{hash};
  if (seen->descriptor) {
    const parts::Layout& layout = seen->descriptor->layout;
    names = parts::gate_keys(layout, parts::bucket_of(field, layout.parts.size()));
    names.resize(2);  // The bucket, and where a move sets it aside.
  }
  for (const std::string& name : names) {
    const resp::Value value =
        co_await cluster::try_call(store.sender(), cluster::Command::on_key("HGET", name, field));
    if (value.is_wrong_type() || value.is_null()) continue;
    if (value.is_error()) co_await io::fail(value.text);
    found.holder = seen;
    found.field_bytes = std::ssize(value.text);
  }
  co_return {};
}

std::string segment_name(const parts::Layout& list, parts::Id id) {
  return parts::segments::layout_of(list, id).name(0);
}

/// Measures one role after another.
struct Scales {
  io::Task<> add(std::string_view role, std::uint64_t count, Names names) {
    names.resize(std::min(names.size(), effort.pieces));
    std::vector<Key> measured = co_await probe.sizes(std::move(names), effort.elements);
    all.push_back({role, count, std::move(measured)});
    co_return {};
  }

  /// Any run of parts lies evenly, so the first are a fair sample. `which` is a place in parts::gate_keys.
  [[nodiscard]] Names names_in(const parts::Layout& layout, std::size_t which = 0) const {
    Names names;
    for (const std::uint32_t part : layout.parts.list()) {
      if (names.size() == effort.pieces) break;
      names.push_back(parts::gate_keys(layout, part)[which]);
    }
    return names;
  }
  io::Task<> add(std::string_view role, const parts::Layout& layout) {
    return add(role, layout.parts.size(), names_in(layout));
  }

  /// A list's own parts, which were added last, are its ends, its directory and that one's notes.
  io::Task<> add_middle(parts::Layout list) {
    std::vector<Key>& own = all.back().measured;
    // One member of the directory marks its end.
    const std::uint64_t listed = own.size() > 2 && own[2].length > 0 ? own[2].length - 1 : 0;
    own.resize(std::min<std::size_t>(own.size(), 2));
    all.back().count = own.size();
    Names names;
    if (listed <= effort.pieces) {
      names = co_await segments_of(sender, list);
    } else {
      const std::vector<parts::Id> some = co_await parts::segments::sample(sender, list, effort.pieces);
      for (const parts::Id id : some) names.push_back(segment_name(list, id));
    }
    const std::uint64_t count = listed <= effort.pieces ? names.size() : listed;
    co_return co_await add("middle", count, std::move(names));
  }

  io::Task<> add_split(parts::Descriptor descriptor) {
    const parts::Layout& layout = descriptor.layout;
    const bool is_list = layout.kind == parts::Kind::list;
    const std::string_view role = is_list ? "ends" : "parts";
    co_await add(role, layout);
    if (descriptor.state != parts::State::stable) {
      // A move sets a part's data aside, and leaves a fence under its name.
      const std::vector<Key> aside = co_await probe.sizes(names_in(layout, 1), effort.elements);
      std::vector<Key>& sizes = all.back().measured;
      for (std::size_t i = 0; i < sizes.size(); ++i) {
        if (aside[i].type != "none" || sizes[i].type != name_of(parts::kind_of_parts(layout.kind)))
          sizes[i] = aside[i];
      }
    }
    if (is_list) co_await add_middle(layout);
    if (descriptor.target) co_await add("target", *descriptor.target);
    if (descriptor.successor) co_await add("next", *descriptor.successor);
    co_return {};
  }

  cluster::Sender& sender;
  Effort effort;
  Probe probe{sender};
  std::vector<Pieces> all;
};

}  // namespace

io::Task<Found> find_key(parts::Store& store, const LiveRule* rule, std::string key) {
  Found found;
  found.rule = rule;
  found.seen = co_await store.look(key);
  found.form = stored_form(*found.seen);
  const FieldForm* form = field_form(rule);
  const auto place = form != nullptr ? form->place(*rule, key) : std::nullopt;
  if (!place || (!form->is_hosted && found.seen->exists())) co_return std::move(found);
  co_await find_field(store, found, place->hash, std::string{place->field});
  if (form->is_hosted) {
    const std::string field = "field " + io::quoted(place->field) + " of the hash " + io::quoted(place->hash);
    found.form = found.holder ? field : found.form + "; it belongs in " + field;
  } else if (found.holder) {
    found.form = "a packed string";
  }
  co_return std::move(found);
}

io::Task<std::vector<Pieces>> measure_pieces(cluster::Sender& sender, Found found, Effort effort) {
  Scales scales{sender, effort};
  const parts::Sighting& stored = found.holder ? *found.holder : *found.seen;
  if (stored.descriptor && !stored.expired()) {
    co_await scales.add_split(*stored.descriptor);
  } else if (stored.exists() && !stored.expired()) {
    const std::string_view role = found.holder ? "hash" : "size";
    Names own{stored.key};
    co_await scales.add(role, 1, std::move(own));
  }
  Names names =
      found.rule != nullptr ? form_of(*found.rule).copies_of(*found.rule, found.seen->key) : Names{};
  if (!names.empty()) {
    const std::uint64_t count = names.size();
    co_await scales.add("copies", count, std::move(names));
  }
  co_return std::move(scales.all);
}

io::Task<std::vector<std::string>> segments_of(cluster::Sender& sender, parts::Layout list) {
  std::set<std::string> names;
  const parts::segments::Visit note = [&](const std::vector<parts::Id>& page) {
    for (const parts::Id id : page) names.insert(segment_name(list, id));
    return io::ready(io::Done{});
  };
  co_await parts::segments::for_each(sender, list, note);
  co_return std::vector<std::string>(names.begin(), names.end());
}

}  // namespace keyfan::advice
