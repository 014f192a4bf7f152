#pragma once

#include "forms/bucketed/judge.hpp"
#include "forms/bucketed/moves.hpp"
#include "forms/bucketed/shortfall.hpp"
#include "forms/bucketed/together.hpp"
#include "forms/splitting/split_form.hpp"

namespace keyfan::bucketed {

/// A big collection is many small ones, and an element's bucket follows from its name.
class CollectionForm : public SplitForm {
 public:
  CollectionForm(config::Strategy its_strategy, const Collection& type, std::span<const Handler> handlers)
      : SplitForm(its_strategy, type.kind, handlers), type_(type) {}

  [[nodiscard]] Locking locking() const final { return Locking::parts; }
  [[nodiscard]] std::optional<std::uint32_t> part_with(const parts::Layout& layout,
                                                       std::string_view element) const final {
    return parts::bucket_of(element, layout.parts.size());
  }

  io::Task<Served> run_together(Engine& engine, std::span<const Call> calls, const LiveRule& rule,
                                parts::Seen seen) const final {
    return bucketed::run_together(engine, type_, calls, rule, std::move(seen));
  }
  io::Task<double> judge(Engine& engine, std::string key, const LiveRule& rule) const final {
    return bucketed::judge(engine, type_, std::move(key), rule);
  }
  io::Task<bool> move_out(Engine& engine, std::string key, const LiveRule& rule) const final {
    return bucketed::move_out(engine, std::move(key), rule);
  }
  io::Task<> copy(const stores::Transfer& transfer, stores::Hold& source, stores::Copy& copy) const final;
  io::Task<> tidy(Engine& engine, parts::Seen seen) const final {
    return bucketed::tidy(engine, type_, std::move(seen));
  }
  io::Task<std::vector<std::string>> lost_parts(Engine& engine, parts::Seen seen) const final {
    return bucketed::lost_parts(engine, type_, std::move(seen));
  }
  [[nodiscard]] bool misfits(const parts::Descriptor& descriptor, const LiveRule& rule) const final {
    return bucketed::misfits(descriptor, rule);
  }
  io::Task<bool> reshape(Engine& engine, parts::Seen seen, const LiveRule& rule) const final {
    return bucketed::reshape(engine, std::move(seen), rule);
  }

 protected:
  ~CollectionForm() = default;

 private:
  const Collection& type_;
};

const SplitForm& hash_form();
const SplitForm& set_form();
/// Reads in order merge the buckets.
const SplitForm& zset_form();

}  // namespace keyfan::bucketed
