#include "forms/stores/copy.hpp"

namespace keyfan::stores {

io::Task<> begin_copy(const Transfer& transfer, Copy& copy, std::uint32_t parts) {
  parts::Store& store = transfer.engine().store();
  const LiveRule* rule = transfer.destination.rule;
  parts::Layout layout =
      store.new_layout(transfer.at_destination->key, transfer.at_source->descriptor->layout.kind,
                       rule != nullptr ? rule->number : 0);
  copy.is_plain = parts == 0;
  layout.parts = parts::PartSet::first(std::max(parts, 1U));
  parts::Draft draft = co_await parts::Draft::begin(store, transfer.at_destination, std::move(layout));
  copy.draft.emplace(std::move(draft));
  co_return {};
}

io::Task<> hold_unless_kept(const Transfer& transfer, Hold& source) {
  if (!transfer.keeps_source) co_await source.hold_parts();
  co_return {};
}

}  // namespace keyfan::stores
