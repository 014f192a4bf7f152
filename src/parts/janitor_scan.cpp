#include "parts/janitor_scan.hpp"

#include <algorithm>
#include <utility>

#include "cluster/topology.hpp"
#include "io/log.hpp"
#include "parts/activity.hpp"
#include "parts/index.hpp"
#include "parts/locks/lock.hpp"
#include "parts/segments.hpp"

namespace keyfan::parts {
namespace {

using cluster::Command;

constexpr int keys_per_step = 500;
constexpr Millis pause_per_step{50};
constexpr std::size_t looks_at_once = 8;
/// Any more wait for a later scan.
constexpr std::size_t most_strays = 100'000;

/// Those in the index, sorted.
io::Task<std::vector<Id>> read_ids(cluster::Sender& sender) {
  std::vector<Id> ids;
  for (std::uint32_t shard = 0; shard < index::shard_count; ++shard) {
    std::uint64_t cursor = 0;
    do {
      const index::Page page = co_await index::read(sender, shard, cursor);
      for (const index::Entry& entry : page.entries) ids.push_back(entry.layout.id);
      co_await index::keep_scheduled(sender, page);
      cursor = page.cursor;
    } while (cursor != 0);
  }
  std::ranges::sort(ids);
  co_return std::move(ids);
}

}  // namespace

io::Task<> StrayScan::look() {
  const io::Instant began = store_.now();
  const cluster::Topology topology = store_.sender().topology();
  Strays earlier = std::exchange(suspects_, {});

  Strays strays;
  std::size_t count = 0;
  indexed_ = co_await read_ids(store_.sender());
  const VisitNames note = [&](std::vector<std::string> names) {
    return note_strays(std::move(names), strays, count);
  };
  co_await scan_primaries(store_.sender(), "MATCH", std::string{reserved_prefix} + "[0-9l]*", note, paced_);
  indexed_ = std::vector<Id>{};
  if (strays.empty()) co_return {};

  std::string failure;
  const VisitNames rescue = [&](std::vector<std::string> keys) -> io::Task<> {
    std::vector<io::Task<>> looks;
    looks.reserve(keys.size());
    for (std::string& key : keys) looks.push_back(enter_again(std::move(key), strays, failure));
    co_await io::all(std::move(looks), looks_at_once);
    co_return {};
  };
  co_await scan_primaries(store_.sender(), "TYPE", "stream", rescue, paced_);
  if (!failure.empty()) co_await io::fail(failure);
  if (store_.sender().topology() != topology) co_await io::fail(io::not_run("slots moved during a scan"));

  suspects_ = std::move(earlier);
  if (has_suspects() && began < suspected_ + fence_time) co_return {};
  co_await remove_confirmed(strays);
  suspects_ = std::move(strays);
  suspected_ = store_.now();
  co_return {};
}

io::Task<> StrayScan::after_flush() {
  paced_ = false;
  co_await look();
  Strays found = suspects_;
  co_return co_await remove_confirmed(found);
}

io::Task<> scan_primaries(cluster::Sender& sender, std::string option, std::string value, VisitNames visit,
                          bool paced) {
  const std::vector<cluster::Primary> primaries = sender.topology().primaries();
  for (const cluster::Primary& primary : primaries) {
    std::string cursor = "0";
    for (;;) {
      const resp::Value page = co_await cluster::call(
          sender, Command::on_node(primary.address, "SCAN", cursor, option, value, "COUNT", keys_per_step));
      std::vector<std::string> names;
      for (const resp::Value& name : page[1].items) names.push_back(name.text);
      co_await visit(std::move(names));
      cursor = page[0].text;
      if (cursor == "0") break;
      if (paced) co_await io::sleep(sender.clock(), pause_per_step);
    }
  }
  co_return {};
}

io::Task<> StrayScan::note_strays(std::vector<std::string> names, Strays& strays, std::size_t& count) {
  Strays found;
  for (std::string& name : names) {
    if (name.starts_with(lock_prefix)) {
      co_await io::attempt(settle_leftover(store_.sender(), name));
    } else if (const auto id = id_in(name); id && !std::ranges::binary_search(indexed_, *id)) {
      found[*id].insert(std::move(name));
    }
  }
  for (auto& [id, its_names] : found) {
    if (count >= most_strays) break;
    if (!strays.contains(id)) {
      const bool indexed = co_await index::contains(store_.sender(), id);
      if (indexed) continue;
    }
    count += its_names.size();
    strays[id].merge(its_names);
  }
  co_return {};
}

/// Clears the ids that the key names of suspicion. A key that cannot be read may name any.
io::Task<> StrayScan::enter_again(std::string key, Strays& strays, std::string& failure) {
  auto seen = co_await io::attempt(store_.look(key));
  if (!seen) failure = seen.failure.message;
  if (!seen || !(*seen)->descriptor) co_return {};

  const Descriptor& descriptor = *(*seen)->descriptor;
  std::vector<Layout> layouts{descriptor.layout};
  if (descriptor.target) layouts.push_back(*descriptor.target);
  if (descriptor.successor) layouts.push_back(*descriptor.successor);
  if (descriptor.layout.kind == Kind::list) {
    const segments::Visit note = [&](const std::vector<Id>& page) {
      for (const Id id : page) {
        if (strays.contains(id)) layouts.push_back(segments::layout_of(descriptor.layout, id));
      }
      return io::ready(io::Done{});
    };
    const auto read = co_await io::attempt(segments::for_each(store_.sender(), descriptor.layout, note));
    if (!read) failure = read.failure.message;
  }
  for (const Layout& layout : layouts) {
    if (strays.erase(layout.id) == 0) continue;
    io::log_warning("the index had lost key " + io::quoted(key) + "; entering it again");
    co_await index::enter(store_.sender(), layout, key, (*seen)->now + owner_time);
  }
  co_return {};
}

/// Unlinks the names that are also suspects, and takes them out of `strays`.
io::Task<> StrayScan::remove_confirmed(Strays& strays) {
  const Strays suspects = std::exchange(suspects_, {});
  std::size_t removed = 0;
  for (const auto& [id, names] : suspects) {
    const auto again = strays.find(id);
    if (again == strays.end()) continue;
    std::vector<Command> unlinks;
    for (const std::string& name : names) {
      if (again->second.erase(name) != 0) unlinks.push_back(Command::on_key("UNLINK", name));
    }
    const bool indexed = co_await index::contains(store_.sender(), id);
    if (indexed || again->second.empty()) strays.erase(again);
    if (indexed) continue;
    removed += unlinks.size();
    co_await cluster::call_all(store_.sender(), std::move(unlinks));
  }
  activity.strays_removed += removed;
  if (removed > 0) io::log_info("removed " + std::to_string(removed) + " parts that belonged to no key");
  co_return {};
}

}  // namespace keyfan::parts
