#include <iostream>
#include <string>
#include <vector>

#include "app/cli/commands.hpp"
#include "app/cli/lookup.hpp"
#include "forms/splitting/split_form.hpp"
#include "insight/advice/wording.hpp"

namespace keyfan::cli {
namespace {

using advice::counted;

void print_from_file(const config::Settings& settings, resp::Words words) {
  if (words.size() < 2) return;
  std::cout << key_heading(words[1]) << "\n  rule:    " << rule_in_file(settings.rules, words[1])
            << "\n  This takes the first argument for a key, and goes by the file alone.\n";
}

/// Says so if the command would keep the key whole, or else if it would inside MULTI.
void print_need(const config::Settings& settings, const Call& call, const cluster::KeyPosition& key,
                const advice::Found& found) {
  if (found.rule == nullptr) return;
  const parts::Kind guess = insight::kind_of(*call.spec).value_or(insight::likely_kind(*found.rule));
  const std::optional<parts::Kind> kind = found.seen->exists() ? parts::kind_named(found.seen->type) : guess;
  if (!kind) return;
  for (const bool queued : {false, true}) {
    const insight::Need need = insight::need_under(*found.rule, settings.transactions, *call.spec, *kind,
                                                   insight::need_of(call, key, *kind, queued));
    if (need == insight::Need::none) continue;
    std::cout << "  if big:  " << insight::WholeUse{need, call.spec->name}.consequence() << '\n';
    return;
  }
}

io::Task<> print_touches(Lookup& lookup, Call call, advice::Found found) {
  const auto* rule = found.rule;
  const parts::Sighting& seen = *found.seen;
  std::vector<std::string> names{seen.key};
  if (rule != nullptr) {
    const Form& form = seen.descriptor ? split_form(seen.descriptor->layout.kind) : form_of(*rule);
    const std::string remark = form.remark_on(call, *rule, seen);
    if (!remark.empty()) std::cout << "  " << remark << '\n';
    names = form_of(*rule).touches(call, *rule, seen);
  }
  std::cout << "  touches: " << counted(names.size(), "stored key") << '\n';
  lookup.print_places(names);
  if (!seen.descriptor || seen.descriptor->layout.kind != parts::Kind::list) co_return {};
  names = co_await advice::segments_of(lookup.engine().sender(), seen.descriptor->layout);
  std::cout << "  middle:  " << counted(names.size(), "segment")
            << ", touched only where a command reaches past an end\n";
  lookup.print_places(names);
  co_return {};
}

/// Gives the exit code.
io::Task<int> print(Lookup& lookup, resp::Words words) {
  const Engine& engine = lookup.engine();
  auto learned = co_await io::attempt(lookup.learn());
  if (!learned) {
    std::cerr << "keyfan: " << learned.failure.message << '\n';
    print_from_file(lookup.settings(), words);
    co_return 1;
  }
  const CommandSpec* info = engine.commands()->find(words);
  if (info == nullptr || !info->accepts(words.size())) {
    std::cerr << "keyfan: "
              << (info == nullptr ? engine.commands()->unknown(words) : resp::wrong_arity(info->name))
              << '\n';
    co_return exit_mistake;
  }
  std::vector<cluster::KeyPosition> keys;
  info->find_keys(words, keys);
  const Call call{info, words, keys};
  if (keys.empty()) {
    std::cout << resp::upper_case(info->name) << " names no key here, so no rule applies\n";
    co_return 0;
  }
  const std::string refusal = resolve(call, *engine.rules()).refusal.text(call, *engine.commands());
  for (std::size_t number = 0; number < keys.size(); ++number) {
    const advice::Found found = co_await lookup.print_key(std::string{call.key(number)});
    if (!refusal.empty()) continue;
    print_need(lookup.settings(), call, keys[number], found);
    // Which parts a script names shows only when it runs.
    if (!info->is(Trait::script) || !found.seen->descriptor) co_await print_touches(lookup, call, found);
  }
  if (!refusal.empty()) std::cout << "refused: " << refusal << '\n';
  co_return 0;
}

}  // namespace

int explain(const config::Loaded& loaded, const std::vector<std::string>& command) {
  if (command.empty() || command.front().starts_with('-')) {
    std::cerr
        << "keyfan: explain needs a Redis command, as in `keyfan explain --config FILE HGET cart:1 item`\n";
    return exit_mistake;
  }
  const std::vector<std::string_view> words{command.begin(), command.end()};
  return Lookup::run(loaded.settings, [&](Lookup& lookup) { return print(lookup, words); });
}

}  // namespace keyfan::cli
