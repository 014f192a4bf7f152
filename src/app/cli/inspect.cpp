#include <iomanip>
#include <iostream>
#include <limits>

#include "app/cli/commands.hpp"
#include "app/cli/lookup.hpp"
#include "forms/splitting/loss.hpp"
#include "forms/splitting/split_form.hpp"
#include "insight/advice/wording.hpp"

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
  const std::string shape = split_form(layout.kind).describe(layout);
  if (!shape.empty()) std::cout << "  " << shape << '\n';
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
  auto loss = co_await io::attempt(find_loss(lookup.engine(), stored));
  if (loss && !(*loss).empty()) std::cout << "  damaged: " << *loss << '\n';
  co_return 0;
}

}  // namespace

int inspect(const config::Loaded& loaded, const std::string& key) {
  return Lookup::run(loaded.settings, [&](Lookup& lookup) { return print(lookup, key); });
}

}  // namespace keyfan::cli
