#include "parts/segments.hpp"

namespace keyfan::parts::segments {
namespace {

using cluster::Command;

constexpr int page_size = 256;

/// Leaves out the member that marks the end.
std::vector<Id> ids_among(const resp::Value& members, std::size_t step) {
  std::vector<Id> ids;
  for (std::size_t i = 0; i < members.items.size(); i += step) {
    if (const auto id = resp::to_number<std::uint64_t>(members[i].text, 16)) ids.push_back(Id{*id});
  }
  return ids;
}

/// A fence reads as null.
template <class... Word>
io::Task<resp::Value> ask_directory(cluster::Sender& sender, Layout list, const char* name, Word... words) {
  resp::Value reply =
      co_await cluster::try_call(sender, Command::on_key(name, list.name(directory), words...));
  if (reply.is_wrong_type()) co_return resp::Value{};
  if (reply.is_error()) co_await io::fail(reply.text);
  co_return std::move(reply);
}

io::Task<> unlink(cluster::Sender& sender, Layout list, std::vector<Id> ids) {
  std::vector<Command> commands;
  commands.reserve(ids.size());
  for (const Id id : ids) commands.push_back(on(list, id, "UNLINK"));
  co_await cluster::call_all(sender, std::move(commands));
  co_return {};
}

}  // namespace

PartSet own_parts() {
  PartSet parts;
  for (const std::uint32_t part : {head, tail, directory, notes}) parts.add(part);
  return parts;
}

Layout layout_of(const Layout& list, Id segment) {
  const cluster::Slot slot =
      cluster::slot_numbered(static_cast<std::uint64_t>(segment) % cluster::slot_count);
  return {.kind = Kind::list, .rule = list.rule, .id = segment, .start = slot, .parts = PartSet::first(1)};
}

io::Task<bool> names(cluster::Sender& sender, Layout list, Id segment) {
  const resp::Value position = co_await ask_directory(sender, list, "ZSCORE", text_of(segment));
  co_return !position.is_null();
}

io::Task<> for_each(cluster::Sender& sender, Layout list, Visit visit) {
  for (std::string cursor = "0";;) {
    const resp::Value page = co_await ask_directory(sender, list, "ZSCAN", cursor, "COUNT", page_size);
    co_await visit(ids_among(page[1], 2));
    cursor = page[0].text;
    if (page.is_null() || cursor == "0") co_return {};
  }
}

io::Task<std::vector<Id>> sample(cluster::Sender& sender, Layout list, std::size_t most) {
  const resp::Value members = co_await ask_directory(sender, list, "ZRANDMEMBER", most);
  co_return ids_among(members, 1);
}

io::Task<> free_all(cluster::Sender& sender, Layout list) {
  return for_each(sender, list,
                  [&sender, list](std::vector<Id> page) { return unlink(sender, list, std::move(page)); });
}

io::Task<std::int64_t> memory_usage(cluster::Sender& sender, Layout list, resp::Words options) {
  const resp::Value members = co_await ask_directory(sender, list, "ZCARD");
  const std::vector<Id> some = co_await sample(sender, list, page_size);
  std::vector<Command> commands;
  for (const Id id : some) {
    const Layout segment = layout_of(list, id);
    commands.emplace_back(segment.start, "MEMORY", "USAGE", segment.name(0), options);
  }
  const auto sizes = co_await cluster::call_all(sender, std::move(commands));
  std::int64_t bytes = 0;
  for (const resp::Value& size : sizes) bytes += size.integer;
  co_return sizes.empty() ? 0 : bytes* std::max<std::int64_t>(members.integer - 1, 0) / std::ssize(sizes);
}

}  // namespace keyfan::parts::segments
