// A list arrives as a plain one, which its new rule then cuts into segments of its own. So no entry of the
// index ever has to change its key.

#include "forms/stores/copy.hpp"
#include "forms/segmented/list.hpp"
#include "forms/segmented/segmented.hpp"
#include "io/log.hpp"
#include "parts/segments.hpp"

namespace keyfan::segmented {
namespace {

using cluster::Command;
namespace stored = parts::segments;

constexpr std::int64_t most_elements = 2000;
constexpr std::int64_t most_bytes = std::int64_t{512} << 10;
constexpr std::int64_t entries_a_page = 16;

/// Appends the ends and segments of a held list to the draft.
class ListCopy {
 public:
  ListCopy(Engine& engine, stores::Hold& source, parts::Draft& draft)
      : sender_(engine.sender()), source_(source), draft_(draft), list_(source.layout()) {}

  io::Task<> run() {
    co_await append_end(stored::head);
    for (std::int64_t rank = 0;; rank += entries_a_page) {
      const bool more = co_await append_segments(rank);
      if (!more) break;
    }
    co_return co_await append_end(stored::tail);
  }

 private:
  /// An end may be of any length, so its batches follow the size of its elements.
  io::Task<> append_end(std::uint32_t part) {
    for (std::int64_t first = 0, count = 16;;) {
      Command read = Command::on_key("LRANGE", list_.name(part), first, first + count - 1);
      read.via(cluster::Line::bulk);
      resp::Value page = co_await cluster::call(sender_, std::move(read));
      const Elements elements = elements_in(std::move(page));
      co_await append(elements);
      if (std::ssize(elements) < count) co_return {};
      std::int64_t bytes = 1;
      for (const std::string& element : elements) bytes += std::ssize(element);
      first += count;
      count = std::clamp<std::int64_t>(most_bytes * count / bytes, 1, std::min(4 * count, most_elements));
    }
  }

  /// One page of the directory. Each entry's count is the distance to the next, and `end` comes last.
  io::Task<bool> append_segments(std::int64_t rank) {
    Command list =
        Command::on_key("ZRANGE", list_.name(stored::directory), rank, rank + entries_a_page, "WITHSCORES");
    const resp::Value entries = co_await cluster::call(sender_, std::move(list));
    if (entries.items.size() < 4) co_return false;
    const std::size_t count = entries.items.size() / 2 - 1;
    Command ask = Command::on_key("HMGET", list_.name(stored::notes));
    for (std::size_t i = 0; i < count; ++i) ask.add(entries[2 * i].text);
    const resp::Value skips = co_await cluster::call(sender_, std::move(ask));

    const auto number = [](const resp::Value& text) { return resp::to_integer(text.text).value_or(0); };
    std::vector<std::int64_t> sizes;
    std::vector<Command> reads;
    for (std::size_t i = 0; i < count; ++i) {
      const parts::Id id{resp::to_number<std::uint64_t>(entries[2 * i].text, 16).value_or(0)};
      const std::int64_t size = sizes.emplace_back(number(entries[2 * i + 3]) - number(entries[2 * i + 1]));
      reads.push_back(stored::on(list_, id, "LRANGE", number(skips[i]), number(skips[i]) + size - 1));
      reads.back().via(cluster::Line::bulk);
    }
    auto segments = co_await cluster::call_all(sender_, std::move(reads), cluster::bulk_window);
    for (std::size_t i = 0; i < count; ++i) {
      const Elements elements = elements_in(std::move(segments[i]));
      if (std::ssize(elements) != sizes[i]) {
        co_await io::fail("ERR a segment of the list " + io::quoted(source_.seen()->key) +
                          " is missing: read the list with LRANGE, which repairs it, and try again");
      }
      co_await append(elements);
    }
    co_return true;
  }

  io::Task<> append(const Elements& elements) {
    co_await source_.keep_alive();
    co_await draft_.keep_alive();
    if (elements.empty()) co_return {};
    std::vector<Command> push;
    push.emplace_back(draft_.layout.start, "RPUSH", draft_.layout.name(0), elements).via(cluster::Line::bulk);
    const auto lengths = co_await draft_.write(std::move(push));
    length_ += std::ssize(elements);
    if (lengths[0].integer != length_) co_await io::fail(io::not_run("Redis lost some of the new value"));
    co_return {};
  }

  cluster::Sender& sender_;
  stores::Hold& source_;
  parts::Draft& draft_;
  parts::Layout list_;
  std::int64_t length_ = 0;
};

}  // namespace

io::Task<> copy_value(const stores::Transfer& transfer, stores::Hold& source, stores::Copy& copy) {
  Engine& engine = transfer.engine();
  const List list{engine, source.seen()};
  co_await list.finish_job();
  co_await begin_copy(transfer, copy, 0);
  co_await source.hold(source.seen());
  Command ask = Command::on_key("HGET", source.layout().name(stored::notes), "job");
  const resp::Value job = co_await cluster::call(engine.sender(), std::move(ask));
  if (!job.is_null()) co_await io::start_over();
  ListCopy copying{engine, source, *copy.draft};
  co_return co_await copying.run();
}

}  // namespace keyfan::segmented
