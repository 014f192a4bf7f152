#include "migrate/sweep.hpp"

#include <algorithm>
#include <iostream>

#include "cluster/primaries.hpp"
#include "resp/words.hpp"

namespace keyfan::migration {
namespace {

using cluster::Command;
using Nodes = std::vector<config::Address>;

constexpr std::size_t largest_page = 1000;

/// The slots that each node says it has, with those on their way in or out in brackets. Only a node's own
/// word is never late.
io::Task<std::string> holdings(cluster::Sender& sender, Nodes nodes) {
  constexpr int words_before_slots = 8;
  std::string text;
  for (const config::Address& node : nodes) {
    const resp::Value reply = co_await cluster::call(sender, Command::on_node(node, "CLUSTER", "NODES"));
    for (std::string_view lines = reply.text; !lines.empty();) {
      std::string_view line = resp::next_word(lines, '\n');
      if (line.find(" myself,") == std::string_view::npos) continue;
      for (int i = 0; i < words_before_slots; ++i) resp::next_word(line);
      text.append(line).append("\n");
    }
  }
  co_return std::move(text);
}

/// A scan can miss the keys of a migrating slot.
io::Task<std::string> steady_holdings(Run& run, Nodes nodes) {
  for (int looks = 0;; ++looks) {
    std::string held = co_await holdings(run.sender(), nodes);
    if (held.find('[') == std::string::npos) co_return std::move(held);
    if (looks * retry_gap > patience)
      co_await run.give_up("a slot is still migrating between nodes; finish that, and run migrate again");
    if (looks == 0) std::cout << "waiting until no slot is migrating\n";
    co_await run.sleep(retry_gap);
  }
}

io::Task<std::uint64_t> count_names(cluster::Sender& sender, Nodes nodes) {
  std::uint64_t count = 0;
  for (const config::Address& node : nodes) {
    const resp::Value size = co_await cluster::call(sender, Command::on_node(node, "DBSIZE"));
    count += size.integer;
  }
  co_return count;
}

io::Task<> counted(Run& run, io::Task<> work, std::size_t names) {
  co_await std::move(work);
  if (run.progress) run.progress->advance(names);
  co_return {};
}

io::Task<> scan(Run& run, const Sweep& job, config::Address node) {
  const std::size_t rate = run.options.rate;
  std::string cursor = "0";
  do {
    Command command = Command::on_node(node, "SCAN", cursor, "COUNT",
                                       std::min(rate == 0 ? largest_page : rate, largest_page));
    command.via(cluster::Line::bulk);
    resp::Value page = co_await cluster::call(run.sender(), std::move(command));
    cursor = page[0].text;
    std::vector<std::string> names;
    for (resp::Value& name : page.items.at(1).items) names.push_back(std::move(name.text));
    const std::size_t count = names.size();
    std::vector<io::Task<>> work = co_await job.work_for(std::move(names));
    // The work on a key takes that key's share of the rate.
    if (rate != 0 && count > work.size()) co_await run.limit.take(count - work.size());
    // The page's names are shared out, since one may hold many keys or none.
    std::size_t uncounted = count;
    for (std::size_t i = 0; i < work.size(); ++i) {
      const std::size_t share = uncounted / (work.size() - i);
      uncounted -= share;
      work[i] = counted(run, std::move(work[i]), share);
    }
    co_await io::all(std::move(work), run.window());
    if (run.progress) run.progress->advance(uncounted);
  } while (cursor != "0");
  co_return {};
}

}  // namespace

io::Task<bool> sweep(Run& run, Sweep job) {
  cluster::Sender& sender = run.sender();
  const cluster::Topology before = co_await cluster::current_map(sender);
  const Nodes nodes = cluster::addresses_in(before);
  io::Task<std::string> asking = job.must_miss_none ? steady_holdings(run, nodes) : holdings(sender, nodes);
  const std::string held_before = co_await std::move(asking);
  const std::uint64_t total = co_await count_names(sender, nodes);
  std::cout << "scanning for " << job.label << '\n';
  run.progress.emplace(sender.clock(), "scanning", total);
  for (const config::Address& node : nodes) {
    const auto scanned = co_await io::attempt(scan(run, job, node));
    if (scanned) continue;
    run.progress.reset();
    co_await io::fail(scanned.failure);
  }
  run.progress.reset();

  const std::string held_after = co_await holdings(sender, nodes);
  const cluster::Topology after = co_await cluster::current_map(sender);
  const bool is_whole = held_after == held_before && cluster::addresses_in(after) == nodes;
  if (!is_whole) std::cout << "slots have moved meanwhile\n";
  co_return is_whole;
}

io::Task<std::vector<parts::index::Entry>> indexed(cluster::Sender& sender,
                                                   std::function<bool(const parts::index::Entry&)> wanted) {
  std::vector<parts::index::Entry> entries;
  for (std::uint32_t shard = 0; shard < parts::index::shard_count; ++shard) {
    std::uint64_t cursor = 0;
    do {
      const parts::index::Page page = co_await parts::index::read(sender, shard, cursor);
      std::ranges::copy_if(page.entries, std::back_inserter(entries), wanted);
      cursor = page.cursor;
    } while (cursor != 0);
  }
  co_return std::move(entries);
}

}  // namespace keyfan::migration
