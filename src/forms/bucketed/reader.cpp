#include "forms/bucketed/reader.hpp"

#include <algorithm>
#include <numeric>
#include <optional>
#include <unordered_set>

#include "parts/fences.hpp"
#include "parts/locks/locks.hpp"
#include "parts/through.hpp"
#include "parts/window.hpp"
#include "resp/framer.hpp"

namespace keyfan::bucketed {
namespace {

/// Elements to a page, and the most that are read at once through a gate or from a key's only part.
constexpr std::uint64_t page_size = 512;
/// The most elements that are read at once from any other bucket.
constexpr std::uint64_t whole_size = 8192;

/// Only its holder reads a held key or a locked part, which lies aside.
bool is_held(const parts::Sighting& seen) {
  return seen.descriptor && (seen.descriptor->state == parts::State::held || seen.locks != nullptr);
}

}  // namespace

cluster::Command command_for(const parts::Sighting& seen, const Query& query) {
  using cluster::Command;
  thread_local std::vector<std::string_view> arguments;
  arguments.assign(query.arguments.begin(), query.arguments.end());
  if (!seen.descriptor || is_held(seen)) {
    const std::string name =
        seen.descriptor ? parts::gate_keys(seen.descriptor->layout, query.bucket)[1] : seen.key;
    if (query.script == nullptr) return Command::on_key(query.name, name, arguments);
    return Command::eval(*query.script, cluster::slot_of(name), 1, name, arguments);
  }
  if (query.script == nullptr) return parts::on_part(seen, query.bucket, query.name, arguments);
  const parts::Layout& layout = seen.descriptor->layout;
  const cluster::Slot slot = layout.slot(query.bucket);
  if (!is_moving(seen)) return Command::eval(*query.script, slot, 1, layout.name(query.bucket), arguments);
  return Command::eval(*query.script, slot, 4, parts::gate_keys(layout, query.bucket), arguments);
}

std::uint64_t number_in(std::string_view reply) {
  return resp::to_number<std::uint64_t>(resp::payload(reply)).value_or(0);
}

void Frames::add_elements_of(std::string_view array) {
  const resp::Collection elements = resp::open_collection(array);
  count += elements.count;
  text += elements.body;
}

Page::Page(std::string_view reply) {
  const std::string_view body = resp::open_collection(reply).body;
  const std::size_t cursor_size = resp::Framer{}.scan(body).size;
  cursor = resp::to_number<std::uint64_t>(resp::payload(body.substr(0, cursor_size))).value_or(0);
  array = body.substr(cursor_size);
}

io::Task<std::vector<resp::Frame>> Reader::ask(std::vector<Query> queries, cluster::Line line,
                                               std::size_t window) {
  std::vector<resp::Frame> replies(queries.size());
  std::vector<std::size_t> pending(queries.size());
  std::iota(pending.begin(), pending.end(), 0);
  std::optional<parts::Patience> patience;
  const bool is_plain = !seen_->descriptor;
  if (!is_plain && !is_held(*seen_) && store_.now() - seen_->asked >= parts::lease_time)
    co_await follow(store_.lease(seen_->key));
  if (seen_->locks != nullptr) {
    std::vector<std::uint32_t> read;
    read.reserve(queries.size());
    for (const Query& query : queries) read.push_back(query.bucket);
    co_await seen_->locks->take(*seen_, std::move(read));
  }
  while (true) {
    std::vector<cluster::Command> commands;
    commands.reserve(pending.size());
    for (const std::size_t place : pending) {
      commands.push_back(command_for(*seen_, queries[place]));
      commands.back().via(line);
    }
    auto answers = co_await cluster::frames(store_.sender(), std::move(commands), window);

    std::vector<std::size_t> turned_back;
    for (std::size_t i = 0; i < answers.size(); ++i) {
      if (resp::is_wrong_type(answers[i])) {
        turned_back.push_back(pending[i]);
      } else if (resp::is_error(answers[i])) {
        co_await io::fail(std::string{resp::payload(answers[i])});
      } else {
        replies[pending[i]] = std::move(answers[i]);
      }
    }
    if (!is_plain) co_await store_.check_fresh(seen_);
    if (turned_back.empty()) co_return std::move(replies);
    if (is_plain || is_held(*seen_)) co_await io::start_over();

    pending = std::move(turned_back);
    if (!patience) patience.emplace(store_.sender());
    co_await follow(parts::reopen(store_, seen_, *patience));
  }
}

io::Task<> Reader::follow(io::Task<parts::Seen> look) {
  parts::Seen now = co_await std::move(look);
  if (!now->descriptor || now->descriptor->layout.id != descriptor().layout.id) {
    co_await io::start_over();
  }
  seen_ = std::move(now);
  co_return {};
}

io::Task<std::vector<std::uint64_t>> Reader::sizes(std::uint32_t first, std::uint32_t count) {
  std::vector<Query> queries;
  queries.reserve(count);
  for (std::uint32_t i = 0; i < count; ++i) queries.push_back({(first + i) % buckets, type.length});
  const auto replies = co_await ask(std::move(queries));
  std::vector<std::uint64_t> result;
  result.reserve(count);
  for (const resp::Frame& reply : replies) result.push_back(number_in(reply));
  co_return std::move(result);
}

io::Task<std::uint64_t> Reader::length() {
  const auto each = co_await sizes(0, buckets);
  co_return std::reduce(each.begin(), each.end());
}

std::size_t Reader::window_for(std::uint64_t elements) const {
  return parts::window_for(store_.sender(), elements, parts::elements_at_once);
}

io::Task<LongReply> Reader::everything(Projection projection) {
  const auto each = co_await sizes(0, buckets);
  const std::uint64_t most = buckets == 1 || is_moving(*seen_) ? page_size : whole_size;
  LongReply result;
  std::vector<Query> whole;
  std::vector<io::Task<>> paged;
  std::uint64_t largest = 1;
  for (std::uint32_t bucket = 0; bucket < buckets; ++bucket) {
    if (each[bucket] > most) {
      paged.push_back(page_through(bucket, projection, result));
    } else if (each[bucket] > 0) {
      whole.push_back(
          {bucket, projection.command, {projection.arguments.begin(), projection.arguments.end()}});
      largest = std::max(largest, each[bucket]);
    }
  }
  auto replies = co_await ask(std::move(whole), cluster::Line::bulk, window_for(largest));
  for (resp::Frame& reply : replies) result.add_elements_of(std::move(reply));
  co_await io::all(std::move(paged), cluster::bulk_window);
  co_return std::move(result);
}

io::Task<> Reader::page_through(std::uint32_t bucket, Projection projection, LongReply& result) {
  std::unordered_set<std::string> names;  // A scan repeats elements if the bucket's table shrinks.
  std::uint64_t cursor = 0;
  do {
    std::vector<Query> query;
    query.push_back(
        {bucket, type.scan, {std::to_string(cursor), "COUNT", std::to_string(page_size * type.width)}});
    const auto replies = co_await ask(std::move(query), cluster::Line::bulk);
    const Page page{replies[0]};
    const std::vector<std::string_view> frames = resp::elements(page.array);
    for (std::size_t at = 0; at + type.width <= frames.size(); at += type.width) {
      if (!names.emplace(resp::payload(frames[at])).second) continue;
      for (std::size_t i = 0; i < projection.count; ++i) result.add(frames[at + projection.first + i]);
    }
    cursor = page.cursor;
  } while (cursor != 0);
  co_return {};
}

}  // namespace keyfan::bucketed
