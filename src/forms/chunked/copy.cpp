#include "forms/stores/copy.hpp"
#include "forms/chunked/chunked.hpp"
#include "forms/chunked/replacement.hpp"

namespace keyfan::chunked {

io::Task<> copy_value(const stores::Transfer& transfer, stores::Hold& source, stores::Copy& copy) {
  Engine& engine = transfer.engine();
  Value value = co_await value_of(engine, source.seen());
  // It has finished a write, and so changed the descriptor.
  if (value.seen != source.seen()) co_await io::start_over();
  co_await hold_unless_kept(transfer, source);
  value = co_await value_of(engine, source.seen(), source.is_held());

  const LiveRule* rule = transfer.destination.rule;
  const std::uint64_t length = value.shape.length;
  copy.is_plain = !splits_now(engine, transfer.destination.key, rule, length);
  const std::uint64_t batch = copy.is_plain ? batch_bytes : batch_for(span_for(rule->layout.part_size));
  auto replacement = co_await Replacement::begin(engine, transfer.at_destination, rule, length);
  for (std::uint64_t at = 0; at == 0 || at < length; at += batch) {
    co_await source.keep_alive();
    if (value.seen != source.seen()) value = co_await value_of(engine, source.seen(), source.is_held());
    const std::uint64_t end = std::min(at + batch, length);
    if (value.stored(at, end).empty()) {
      co_await replacement.append_zeros(end - at);
    } else {
      const std::string bytes = co_await read(engine, value, at, end);
      co_await replacement.append(bytes);
    }
  }
  copy.draft.emplace(replacement.draft());
  co_return {};
}

}  // namespace keyfan::chunked
