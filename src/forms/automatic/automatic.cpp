#include "forms/automatic/automatic.hpp"
#include "forms/stores/hold.hpp"

namespace keyfan::automatic {
namespace {

/// Any other command is served alike by every split form, and the string's knows when a write splits its key.
const SplitForm& form_for(const Call& call) {
  return split_form(call.spec->kind == parts::Kind::string ? parts::Kind::string : parts::Kind::hash);
}

class AnyForm final : public SplitForm {
 public:
  AnyForm() : SplitForm({.strategy = config::Strategy::automatic, .splits = true, .splits_any = true}) {}

  bool shortcut(Engine& engine, const Call& call, const LiveRule& rule, Shortcut& shortcut) const override {
    return form_for(call).shortcut(engine, call, rule, shortcut);
  }
  Reply execute(Engine& engine, Call call, const LiveRule& rule) const override {
    return form_for(call).execute(engine, call, rule);
  }

  io::Task<double> judge(Engine& engine, std::string key, const LiveRule& rule) const override {
    const parts::Seen seen = co_await engine.store().look(key);
    const std::optional<parts::Kind> type = parts::kind_named(seen->type);
    if (!splits_kind(type)) co_return 0;
    co_return co_await split_form(*type).judge(engine, std::move(key), rule);
  }

  [[nodiscard]] std::vector<std::string> touches(const Call& call, const LiveRule& rule,
                                                 const parts::Sighting& seen) const override {
    if (!seen.descriptor) return {seen.key};
    return split_form(seen.descriptor->layout.kind).touches(call, rule, seen);
  }

  io::Task<> copy(const stores::Transfer& transfer, stores::Hold& source, stores::Copy& copy) const override {
    return split_form(source.layout().kind).copy(transfer, source, copy);
  }
  io::Task<std::vector<std::string>> lost_parts(Engine& engine, parts::Seen seen) const override {
    return split_form(seen->descriptor->layout.kind).lost_parts(engine, seen);
  }
};

}  // namespace

const SplitForm& form() {
  static const AnyForm one;
  return one;
}

}  // namespace keyfan::automatic
