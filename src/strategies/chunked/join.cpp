#include "strategies/chunked/join.hpp"

#include "parts/fences.hpp"
#include "parts/mover.hpp"
#include "strategies/chunked/replacement.hpp"

namespace keyfan::strategies::chunked {
namespace {

using cluster::Command;

/// Uses a move only for its hold. It copies nothing until then, and ends the move by overwriting the key.
class PlainCargo final : public parts::Cargo {
 public:
  PlainCargo(Engine& engine, Value value) : engine_(engine), value_(std::move(value)) {}

  io::Task<std::uint64_t> copy(parts::Source /*source*/, std::uint64_t /*cursor*/) override { co_return 0; }
  io::Task<> replay(parts::Source /*source*/, std::vector<std::string> /*elements*/) override {
    co_return {};
  }

  io::Task<parts::Layout> seal(parts::Layout target) override {
    const std::string text = co_await held_text();
    // While the descriptor names this move, its gates are held. A grower would have changed the layout.
    const parts::Seen seen = co_await engine_.store().open(value_.seen->key);
    if (seen->descriptor && seen->descriptor->names(target.id) &&
        seen->descriptor->layout == value_.layout()) {
      Replacement plain = co_await Replacement::begin(engine_, seen, nullptr, text.size());
      co_await plain.append(text);
      const bool installed = co_await plain.install(seen, parts::Expiry::keep());
      if (!installed) co_await plain.discard();
    }
    co_await io::fail(std::string{parts::outdated});
    co_return std::move(target);
  }

 private:
  io::Task<std::string> held_part(std::uint32_t part) {
    Command fetch{value_.layout().slot(part), "GET", parts::gate_keys(value_.layout(), part)[1]};
    resp::Value reply = co_await cluster::call(engine_.sender(), std::move(fetch));
    if (reply.is_null() || (!value_.shape.raw && !reply.text.starts_with(marker_start)))
      co_await io::fail(std::string{parts::outdated});
    co_return std::move(reply.text);
  }

  io::Task<std::string> held_text() {
    if (value_.shape.raw) co_return co_await held_part(0);
    std::string text(value_.shape.length, '\0');
    const std::vector<Piece> pieces = value_.stored(0, text.size());
    for (const Piece& piece : pieces) {
      const std::string bytes = co_await held_part(piece.part);
      bytes.copy(text.data() + piece.begin, piece.end - piece.begin, std::min(marker_size, bytes.size()));
    }
    co_return std::move(text);
  }

  Engine& engine_;
  Value value_;
};

}  // namespace

io::Task<> join(Engine& engine, Value value) {
  parts::Layout nothing =
      engine.store().new_layout(value.seen->key, parts::Kind::string, value.layout().rule);
  PlainCargo cargo{engine, value};
  const auto moved = co_await io::attempt(parts::move(engine.store(), value.seen, std::move(nothing), cargo));
  if (!moved && moved.failure.message != parts::outdated) co_await io::fail(moved.failure.message);
  co_return {};
}

}  // namespace keyfan::strategies::chunked
