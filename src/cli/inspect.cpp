#include <iomanip>
#include <iostream>
#include <limits>

#include "advice/wording.hpp"
#include "cli/commands.hpp"
#include "cli/lookup.hpp"
#include "strategies/bloom/shape.hpp"
#include "strategies/chunked/shape.hpp"
#include "strategies/loss.hpp"

namespace keyfan::cli {
namespace {

using advice::counted;

constexpr advice::Effort in_full{.pieces = std::numeric_limits<std::size_t>::max(), .elements = 256};

void print_pieces(const Lookup& lookup, const advice::Pieces& pieces) {
  std::vector<std::string> names;
  std::size_t stored = 0;
  for (const advice::Key& key : pieces.measured) {
    names.push_back(key.name);
    if (key.type != "none") ++stored;
  }
  std::cout << "  " << std::left << std::setw(9) << std::string{pieces.role} + ':' << stored << " of "
            << names.size() << " stored, " << size_of(pieces.measured) << '\n';
  lookup.print_places(names, pieces.measured);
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

void print_state(const parts::Sighting& seen) {
  if (!seen.exists() || seen.expired()) return;
  std::cout << "  ttl:     "
            << (seen.expires ? std::to_string((*seen.expires - seen.now).count()) + " ms" : "none") << '\n';
  if (!seen.descriptor) return;
  const std::string text = seen.descriptor->text();
  std::string_view words = text;
  resp::next_word(words);  // The format.
  const parts::Layout& layout = seen.descriptor->layout;
  std::cout << "  state:   " << resp::next_word(words) << "\n  layout:  " << layout.text() << '\n';
  print_shape(layout);
}

io::Task<int> print(Lookup& lookup, std::string key) {
  co_await lookup.learn();
  const advice::Found found = co_await lookup.print_key(key);
  if (found.holder) std::cout << "  length:  " << counted(found.field_bytes, "byte") << '\n';
  print_state(found.holder ? *found.holder : *found.seen);
  const auto all = co_await advice::measure_pieces(lookup.engine().sender(), found, in_full);
  for (const advice::Pieces& pieces : all) print_pieces(lookup, pieces);
  const parts::Seen stored = found.holder ? found.holder : found.seen;
  if (!stored->descriptor || stored->expired()) co_return 0;
  auto loss = co_await io::attempt(strategies::find_loss(lookup.engine(), stored));
  if (loss && !(*loss).empty()) std::cout << "  damaged: " << *loss << '\n';
  co_return 0;
}

}  // namespace

int inspect(const config::Loaded& loaded, const std::string& key) {
  return Lookup::run(loaded.settings, [&](Lookup& lookup) { return print(lookup, key); });
}

}  // namespace keyfan::cli
