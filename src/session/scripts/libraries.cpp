#include "session/scripts/libraries.hpp"

#include <array>

#include "cluster/primaries.hpp"
#include "resp/framer.hpp"
#include "session/scripts/prelude.hpp"

namespace keyfan::server::scripts {
namespace {

using cluster::Command;

constexpr std::array<std::string_view, 3> list_with_code{"FUNCTION", "LIST", "WITHCODE"};

/// Null if none of the listed libraries defines the function.
const resp::Value* find_library(const resp::Value& libraries, std::string_view function) {
  const std::string wanted = resp::upper_case(function);
  for (const resp::Value& library : libraries.items) {
    for (const resp::Value& defined : library.field("functions").items) {
      if (resp::upper_case(defined.field("name").text) == wanted) return &library;
    }
  }
  return nullptr;
}

bool describes_twin(std::string_view function) { return is_twin(resp::payload(resp::elements(function)[1])); }

std::string without_twins(std::string_view functions) {
  std::vector<std::string_view> kept = resp::elements(functions);
  std::erase_if(kept, describes_twin);
  resp::Writer list;
  list.array(kept.size());
  for (const std::string_view function : kept) list.raw(function);
  return list.take();
}

std::string refusal(const resp::Value& load) {
  if (load.fault().is_outage()) return io::not_run("a node did not load the function's library");
  return "ERR keyfan refuses the function: its library cannot be loaded with a prelude (" + load.text + ")";
}

/// Gives a node's library this code, and gives the code that it had. Empty code stands for no library.
io::Task<std::string> exchange(cluster::Sender& sender, config::Address node, std::string name,
                               std::string code) {
  Command exec = Command::on_node(node, "EXEC");
  exec.after(Command::on_node(node, "MULTI")).after(Command::on_node(node, resp::Words{list_with_code}));
  exec.after(code.empty() ? Command::on_node(node, "FUNCTION", "DELETE", name)
                          : Command::on_node(node, "FUNCTION", "LOAD", "REPLACE", code));
  const resp::Value replies = co_await cluster::try_call(sender, std::move(exec));
  if (replies.is_error()) co_await io::fail(refusal(replies));
  if (replies[1].is_error() && !code.empty()) co_await io::fail(refusal(replies[1]));
  for (const resp::Value& library : replies[0].items) {
    if (library.field("library_name").text == name) co_return library.field("library_code").text;
  }
  co_return std::string{};
}

/// The frame's first line.
std::string header_of(std::string_view collection) {
  return std::string{collection.substr(0, collection.find('\n') + 1)};
}

}  // namespace

io::Task<std::optional<std::string>> library_with(cluster::Sender& sender, std::string_view function) {
  const auto replies = co_await cluster::on_primaries(sender, list_with_code);
  for (const resp::Frame& reply : replies) {
    const resp::Value libraries = resp::Value::parse(reply);
    if (const resp::Value* library = find_library(libraries, function))
      co_return library->field("library_code").text;
  }
  co_return std::nullopt;
}

io::Task<bool> add_prelude(cluster::Sender& sender, config::Address node, std::string_view function) {
  const resp::Value before =
      co_await cluster::call(sender, Command::on_node(node, resp::Words{list_with_code}));
  const resp::Value* own = find_library(before, function);
  if (own == nullptr) {
    const std::optional<std::string> code = co_await library_with(sender, function);
    if (!code) co_return false;
    Command load = Command::on_node(node, "FUNCTION", "LOAD", with_prelude(*code));
    const resp::Value loaded = co_await cluster::try_call(sender, std::move(load));
    if (loaded.is_error() && !loaded.text.ends_with("already exists")) co_await io::fail(refusal(loaded));
    co_return true;
  }
  // No command replaces a library only if it is unchanged. So a client's change that this displaces is made
  // again.
  std::string expected = own->field("library_code").text;
  std::string next = with_prelude(expected);
  while (next != expected) {
    std::string displaced = co_await exchange(sender, node, own->field("library_name").text, next);
    if (without_prelude(displaced) == without_prelude(expected)) break;
    expected = std::exchange(next, std::move(displaced));
  }
  co_return true;
}

io::Task<bool> is_sound(cluster::Sender& sender, config::Address node, std::string_view library) {
  const std::string name{"keyfan_trial"};
  const std::string_view code = library.substr(std::min(library.find('\n'), library.size()));
  Command exec = Command::on_node(node, "EXEC");
  exec.after(Command::on_node(node, "MULTI"));
  exec.after(Command::on_node(node, "FUNCTION", "LOAD", "#!lua name=" + name + std::string{code}));
  exec.after(Command::on_node(node, "FUNCTION", "DELETE", name));
  const resp::Value replies = co_await cluster::try_call(sender, std::move(exec));
  // Its functions' names are checked last.
  co_return !replies.is_error() && (!replies[0].is_error() || replies[0].text.ends_with("already exists"));
}

std::string without_preludes(std::string_view libraries) {
  if (resp::is_error(libraries)) return std::string{libraries};
  std::string shown = header_of(libraries);
  for (const std::string_view library : resp::elements(libraries)) {
    shown += header_of(library);
    const std::vector<std::string_view> fields = resp::elements(library);
    for (std::size_t i = 0; i + 1 < fields.size(); i += 2) {
      const std::string_view name = resp::payload(fields[i]);
      shown += fields[i];
      shown += name == "functions"      ? without_twins(fields[i + 1])
               : name == "library_code" ? resp::bulk(without_prelude(resp::payload(fields[i + 1])))
                                        : std::string{fields[i + 1]};
    }
  }
  return shown;
}

std::int64_t twins_in(std::string_view libraries) {
  std::int64_t twins = 0;
  const resp::Value listed = resp::Value::parse(libraries);
  for (const resp::Value& library : listed.items) {
    for (const resp::Value& defined : library.field("functions").items)
      twins += is_twin(defined.field("name").text) ? 1 : 0;
  }
  return twins;
}

io::Task<std::vector<config::Address>> best_stocked_first(cluster::Sender& sender) {
  static constexpr std::array<std::string_view, 2> list{"FUNCTION", "LIST"};
  const cluster::Topology map = co_await cluster::current_map(sender);
  auto nodes = cluster::addresses_in(map);
  const auto replies = co_await cluster::on_nodes(sender, nodes, list);
  if (const auto failed = std::ranges::find_if(replies, resp::is_error); failed != replies.end())
    co_await io::fail(std::string{resp::payload(*failed)});
  const auto count = [](const resp::Frame& reply) { return resp::open_collection(reply).count; };
  std::swap(nodes.front(), nodes[std::ranges::max_element(replies, {}, count) - replies.begin()]);
  co_return std::move(nodes);
}

}  // namespace keyfan::server::scripts
