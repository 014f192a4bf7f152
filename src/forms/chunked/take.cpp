#include "forms/chunked/take.hpp"

#include "parts/mover.hpp"

namespace keyfan::chunked {
namespace {

class Taking {
 public:
  Taking(Engine& engine, Ending end) : engine_(engine), end_(std::move(end)) {}

  io::Task<std::optional<std::string>> run(parts::Seen seen) {
    // A split can last long, and starts again if the string outlives this.
    if (is_split_string(*seen) && seen->descriptor->target) {
      co_await parts::abort_move(engine_.store(), seen);
      co_return std::nullopt;
    }
    const Value value = co_await value_of(engine_, std::move(seen));
    const auto end = [this](parts::Seen held) { return read_and_end(std::move(held)); };
    const bool ended = co_await parts::end_while_held(engine_.store(), value.seen, end);
    if (ended) co_return std::move(text_);
    // Only without the hold does a missing part prove that it is lost.
    if (missed_part_) co_await read_all(engine_, value.seen->key);
    co_return std::nullopt;
  }

 private:
  io::Task<bool> read_and_end(parts::Seen held) {
    auto text = co_await io::attempt(read_held(held));
    if (!text && !text.failure.is_outdated()) co_await io::fail(text.failure);
    missed_part_ = !text;
    if (!text) co_return false;
    text_ = std::move(*text);
    co_return co_await end_(held, text_);
  }

  io::Task<std::string> read_held(parts::Seen held) {
    const Value value = co_await value_of(engine_, std::move(held), true);
    co_return co_await read(engine_, value, 0, value.shape.length);
  }

  Engine& engine_;
  Ending end_;
  std::string text_;
  bool missed_part_ = false;
};

}  // namespace

io::Task<std::optional<std::string>> take(Engine& engine, parts::Seen seen, Ending end) {
  Taking taking{engine, std::move(end)};
  auto text = co_await io::attempt(taking.run(std::move(seen)));
  if (text) co_return std::move(*text);
  if (!text.failure.is_outdated()) co_await io::fail(text.failure);
  co_return std::nullopt;
}

}  // namespace keyfan::chunked
