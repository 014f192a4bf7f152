#include "forms/stores/copy.hpp"
#include "forms/bucketed/cargo.hpp"
#include "forms/bucketed/emptiness.hpp"
#include "forms/bucketed/form.hpp"
#include "forms/bucketed/reader.hpp"

namespace keyfan::bucketed {
namespace {

using cluster::Command;

/// Keeps the draft alive for as long as the mover carries elements to it.
class DraftCargo final : public parts::Cargo {
 public:
  DraftCargo(bucketed::Cargo& cargo, parts::Draft& draft) : cargo_(cargo), draft_(draft) {}

  io::Task<std::uint64_t> copy(parts::Source source, std::uint64_t cursor) override {
    co_await draft_.keep_alive();
    co_return co_await cargo_.copy(std::move(source), cursor);
  }
  io::Task<> replay(parts::Source source, std::vector<std::string> elements) override {
    co_await draft_.keep_alive();
    co_return co_await cargo_.replay(std::move(source), std::move(elements));
  }

 private:
  bucketed::Cargo& cargo_;
  parts::Draft& draft_;
};

io::Task<bool> has_elements(cluster::Sender& sender, parts::Layout layout) {
  const std::vector<std::uint32_t> parts = layout.parts.list();
  for (std::size_t first = 0, count = 4; first < parts.size(); first += count, count *= 2) {
    std::vector<Command> probes;
    for (std::size_t i = first; i < std::min(first + count, parts.size()); ++i)
      probes.push_back(Command::on_key("EXISTS", layout.name(parts[i])));
    const auto found = co_await cluster::call_all(sender, std::move(probes));
    if (std::ranges::any_of(found, [](const resp::Value& reply) { return reply.integer == 1; }))
      co_return true;
  }
  co_return false;
}

}  // namespace

/// Under traffic, as in any move; writes wait only for the last replay.
io::Task<> CollectionForm::copy(const stores::Transfer& transfer, stores::Hold& source,
                                stores::Copy& copy) const {
  Engine& engine = transfer.engine();
  Reader reader{engine.store(), type_, source.seen()};
  const std::uint64_t length = co_await reader.length();
  if (length == 0) {
    co_await end_when_empty(engine.store(), type_, source.seen(), 0);
    co_await io::start_over();
  }
  Command weigh{source.layout().slot(0), "MEMORY", "USAGE", source.layout().name(0)};
  const resp::Value weight = co_await cluster::try_call(engine.sender(), std::move(weigh));
  const auto bytes = static_cast<std::uint64_t>(weight.integer) * reader.buckets;
  std::uint32_t buckets = co_await buckets_for_new(engine, type_, transfer.destination.rule,
                                                   static_cast<double>(length), static_cast<double>(bytes));
  if (!engine.store().can_spread(transfer.destination.key, buckets)) buckets = 0;
  co_await begin_copy(transfer, copy, buckets);
  if (buckets != 0) copy.draft->layout.shape = shape_for(*transfer.destination.rule);

  bucketed::Cargo elements{engine.sender(), type_, copy.draft->layout, bytes / length};
  DraftCargo cargo{elements, *copy.draft};
  co_await source.hold_parts(&cargo);
  const bool filled = co_await has_elements(engine.sender(), copy.draft->layout);
  if (!filled) co_await io::start_over();
  co_return {};
}

}  // namespace keyfan::bucketed
