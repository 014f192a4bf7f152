#include <iostream>

#include "advice/probe.hpp"
#include "advice/wording.hpp"
#include "cli/commands.hpp"
#include "cli/lookup.hpp"
#include "io/log.hpp"
#include "parts/fences.hpp"
#include "parts/kinds.hpp"
#include "strategies/bloom/shape.hpp"
#include "strategies/chunked/shape.hpp"
#include "strategies/replicated/copies.hpp"

namespace keyfan::cli {
namespace {

using advice::counted;
using Names = std::vector<std::string>;
using Sizes = std::vector<advice::Key>;

constexpr unsigned elements_weighed = 256;

bool exists(const advice::Key& key) { return key.type != "none"; }

io::Task<Sizes> measure(Lookup& lookup, Names names) {
  const advice::Probe probe{lookup.engine().sender()};
  co_return co_await probe.sizes(std::move(names), elements_weighed);
}

void print_sizes(const Lookup& lookup, std::string_view label, const Sizes& sizes) {
  Names names;
  names.reserve(sizes.size());
  for (const advice::Key& key : sizes) names.push_back(key.name);
  std::cout << "  " << label << std::ranges::count_if(sizes, exists) << " of " << sizes.size() << " stored, "
            << size_of(sizes) << '\n';
  lookup.print_places(names, sizes);
}

io::Task<> print_measured(Lookup& lookup, std::string_view label, Names names) {
  const Sizes sizes = co_await measure(lookup, std::move(names));
  print_sizes(lookup, label, sizes);
  co_return {};
}

/// `which` is a place in parts::gate_keys.
Names names_in(const parts::Layout& layout, std::size_t which = 0) {
  Names names;
  for (const std::uint32_t part : layout.parts.list()) names.push_back(parts::gate_keys(layout, part)[which]);
  return names;
}

void print_shape(const parts::Layout& layout) {
  if (layout.kind == parts::Kind::bloom) {
    if (const auto shape = strategies::bloom::Shape::of(layout))
      std::cout << "  filter:  " << shape->summary() << '\n';
  } else if (const auto shape = strategies::chunked::Shape::parse(layout.shape); shape && !shape->raw) {
    std::cout << "  length:  " << counted(shape->length, "byte") << ", " << counted(shape->span, "byte")
              << " to a part\n";
  }
}

io::Task<> print_split(Lookup& lookup, parts::Descriptor descriptor) {
  const parts::Layout& layout = descriptor.layout;
  const std::string text = descriptor.text();
  std::string_view words = text;
  resp::next_word(words);  // The format.
  std::cout << "  state:   " << resp::next_word(words) << "\n  layout:  " << layout.text() << '\n';
  print_shape(layout);
  Sizes sizes = co_await measure(lookup, names_in(layout));
  if (descriptor.state != parts::State::stable) {
    // A move sets a part's data aside, and leaves a fence under its name.
    const Sizes aside = co_await measure(lookup, names_in(layout, 1));
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      if (exists(aside[i]) || sizes[i].type != name_of(parts::kind_of_parts(layout.kind)))
        sizes[i] = aside[i];
    }
  }
  if (layout.kind != parts::Kind::list) {
    print_sizes(lookup, "parts:   ", sizes);
  } else {
    sizes.resize(std::min<std::size_t>(sizes.size(), 2));  // The others are the directory and its notes.
    print_sizes(lookup, "ends:    ", sizes);
    Names segments = co_await lookup.segments_of(layout);
    co_await print_measured(lookup, "middle:  ", std::move(segments));
  }
  if (descriptor.target) co_await print_measured(lookup, "target:  ", names_in(*descriptor.target));
  if (descriptor.successor) co_await print_measured(lookup, "next:    ", names_in(*descriptor.successor));
  co_return {};
}

/// What is stored under the name that `seen` shows, plain or split.
io::Task<> print_stored(Lookup& lookup, std::string_view label, parts::Seen seen) {
  if (!seen->exists() || seen->expired()) co_return {};
  std::cout << "  ttl:     "
            << (seen->expires ? std::to_string((*seen->expires - seen->now).count()) + " ms" : "none")
            << '\n';
  if (seen->descriptor) co_return co_await print_split(lookup, *seen->descriptor);
  Names own{seen->key};
  co_return co_await print_measured(lookup, label, std::move(own));
}

io::Task<int> print(Lookup& lookup, std::string key) {
  co_await lookup.learn();
  const Lookup::Found found = co_await lookup.print_key(key);
  if (found.holder.empty()) {
    co_await print_stored(lookup, "size:    ", found.seen);
  } else {
    std::cout << "  length:  " << counted(found.field_bytes, "byte") << '\n';
    const parts::Seen holder = co_await lookup.engine().store().look(found.holder);
    co_await print_stored(lookup, "hash:    ", holder);
  }
  namespace replicated = strategies::replicated;
  if (found.rule != nullptr && found.rule->strategy == config::Strategy::replicated &&
      key.size() <= replicated::longest_key) {
    const replicated::Copies copies{key, *found.rule};
    Names names;
    for (const cluster::Slot slot : copies.slots()) names.push_back(copies.copy(slot));
    co_await print_measured(lookup, "copies:  ", std::move(names));
  }
  co_return 0;
}

}  // namespace

int inspect(const config::Loaded& loaded, const std::string& key) {
  return Lookup::run(loaded.settings, [&](Lookup& lookup) { return print(lookup, key); });
}

}  // namespace keyfan::cli
