#include "forms/locking/native.hpp"

#include "config/bigness.hpp"
#include "forms/fields/field_form.hpp"
#include "resp/framer.hpp"

namespace keyfan::locking {
namespace {

using cluster::Command;

const cluster::Script guard_script{
    "",
#include "forms/locking/guard.lua.inc"
};

}  // namespace

Native::Native(Engine& engine, cluster::Slot slot, std::span<const Call> calls,
               const std::set<std::string>& watched)
    : slot_(slot), watched_(watched.begin(), watched.end()) {
  const RuleSet& rules = *engine.rules();
  bool packs = false;
  for (const Call& call : calls) {
    for (const cluster::KeyPosition& key : call.keys) {
      const FormTraits& form = traits_of(rules.find(call.words[key.word]));
      if (form.splits) may_be_split_.emplace_back(call.words[key.word]);
      packs |= form.packs;
    }
  }
  std::ranges::sort(may_be_split_);
  may_be_split_.erase(std::unique(may_be_split_.begin(), may_be_split_.end()), may_be_split_.end());
  if (packs) opening_ = bucket_form().opening(engine, calls);
  // WATCH has unpacked them, so a field shows a write that did not touch the name.
  for (const std::string& key : watched_) {
    if (auto place = bucket_place(rules, key)) {
      buckets_.push_back(std::move(place->hash));
      fields_.emplace_back(place->field);
    }
  }
}

Command Native::around(std::span<const Command> requests, resp::Protocol protocol, bool by_keys) const {
  Command exec{slot_, "EXEC"};
  exec.speaking(protocol);
  std::vector<std::string> looked_at = may_be_split_;
  looked_at.insert(looked_at.end(), buckets_.begin(), buckets_.end());
  if (!looked_at.empty()) {
    const bool by_never_key = !by_keys || !buckets_.empty();
    if (by_never_key) looked_at.push_back(parts::never_key(slot_));
    const std::size_t unwatched = by_never_key ? may_be_split_.size() : 0;
    exec.after(Command{slot_, "WATCH", std::span{looked_at}.subspan(unwatched)})
        .after(
            Command::eval(guard_script, slot_, looked_at.size(), looked_at, may_be_split_.size(), fields_));
  }
  exec.after(Command{slot_, "MULTI"});
  // A node also sees no write to a watched key that is on another node by now. This has it say so.
  if (is_guarded()) exec.after(Command{slot_, "EXISTS", looked_at, watched_});
  if (opening_) exec.after(opening_->first);
  for (const Command& request : requests) exec.after(request);
  if (opening_) exec.after(opening_->second);
  return exec;
}

resp::Frame Native::strip(std::string_view reply, bool is_guarded, bool opens) {
  if (resp::is_error(reply) || resp::is_null(reply) || (!is_guarded && !opens)) return resp::Frame{reply};
  const std::vector<std::string_view> all = resp::elements(reply);
  std::span<const std::string_view> own{all};
  if (is_guarded) own = own.subspan(1);
  if (opens) {
    for (const std::string_view step : {own.front(), own.back()}) {
      if (resp::is_error(step)) return resp::error(io::unknown_outcome(resp::payload(step)));
    }
    own = own.subspan(1, own.size() - 2);
  }
  resp::Writer stripped;
  stripped.array(own.size());
  for (const std::string_view each : own) stripped.raw(each);
  return stripped.take();
}

void sample_written(Engine& engine, std::span<const Call> calls) {
  for (const Call& call : calls) {
    // Its next run would only make the keys whole again, or meet one halfway under a name that it builds.
    if (call.spec->is(Trait::script) && (call.keys.size() > 1 || calls.size() > 1)) continue;
    for (const cluster::KeyPosition& position : call.keys) {
      const std::string_view key = call.words[position.word];
      const LiveRule* rule = position.written ? engine.rules()->find(key) : nullptr;
      if (!traits_of(rule).splits || (call.spec->kind && !form_of(*rule).splits_kind(call.spec->kind)))
        continue;
      const parts::Lease* hint = engine.store().leases().find(key);
      const std::uint32_t parts = hint != nullptr ? hint->sighting->descriptor->layout.parts.size() : 0;
      const auto is_big = [rule](std::string_view word) {
        return config::Bigness{*rule}.of_string(word.size()) > 1;
      };
      if (call.spec->access == Access::keyspace) continue;
      if (std::ranges::any_of(call.words, is_big) || engine.should_sample(call, *rule, parts))
        engine.sample(key);
    }
  }
}

}  // namespace keyfan::locking
