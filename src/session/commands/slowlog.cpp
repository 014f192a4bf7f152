#include "session/commands/slowlog.hpp"

#include <algorithm>
#include <array>
#include <iterator>

#include "session/session.hpp"
#include "session/worker.hpp"

namespace keyfan::server {
namespace {

using Entry = metrics::SlowLog::Entry;

constexpr std::int64_t default_count = 10;

std::vector<Entry> latest(const Shared& shared, std::size_t most) {
  std::vector<Entry> entries;
  for (const Worker* worker : shared.workers()) {
    std::ranges::move(worker->slow_log.latest(most), std::back_inserter(entries));
    std::ranges::sort(entries, std::greater{}, &Entry::id);
    entries.resize(std::min(most, entries.size()));
  }
  return entries;
}

/// Redis's six fields; with `in_full`, then the rule and the fan-out.
void write(resp::Writer& out, const Entry& entry, bool in_full) {
  using namespace std::chrono;
  const auto started = system_clock::now() - (steady_clock::now() - entry.facts.started);
  out.array(in_full ? 8 : 6).integer(entry.id).integer(floor<seconds>(started.time_since_epoch()).count());
  out.integer(floor<microseconds>(entry.facts.took).count()).array(entry.words.size());
  for (const std::string& word : entry.words) out.bulk(word);
  out.bulk(entry.client_address).bulk(entry.client_name);
  if (!in_full) return;
  entry.facts.rule.empty() ? out.null() : out.bulk(entry.facts.rule);
  out.integer(entry.facts.fan_out);
}

/// `words` start with GET.
resp::Frame get(const Worker& worker, const Call& call, resp::Words words) {
  std::int64_t count = default_count;
  if (words.size() > 1) count = resp::to_integer(words[1]).value_or(-2);
  if (count < -1) return resp::error("ERR the count must be an integer from 0, or -1 for all");
  const std::int64_t length = worker.settings().slowlog.length;
  const std::vector<Entry> entries = latest(worker.shared(), count < 0 ? length : std::min(count, length));
  resp::Writer out{call.protocol};
  out.array(entries.size());
  for (const Entry& entry : entries) write(out, entry, call.spec->name == "keyfan");
  return out.take();
}

resp::Frame answer(Session& session, const Call& call) {
  const Worker& home = session.worker();
  const resp::Words words = call.words.subspan(call.spec->name == "keyfan" ? 2 : 1);
  const auto is = [&](std::string_view action, std::size_t most_words) {
    return resp::is(words[0], action) && words.size() <= most_words;
  };
  if (is("get", 2)) return get(home, call, words);
  if (is("len", 1)) {
    std::size_t size = 0;
    for (const Worker* worker : home.shared().workers()) size += worker->slow_log.size();
    return resp::integer(std::min<std::int64_t>(size, home.settings().slowlog.length));
  }
  if (!is("reset", 1)) return resp::error("ERR SLOWLOG takes GET [<count>], LEN or RESET");
  for (Worker* worker : home.shared().workers()) worker->slow_log.reset();
  return resp::ok();
}

Reply monitor(Session& session, Call /*call*/) {
  if (!session.monitor) session.monitor = session.worker().shared().monitors.add(session);
  co_return resp::ok();
}

constexpr std::array table{
    Local{.name = "monitor", .run = monitor},
    Local{.name = "slowlog|get", .run = slowlog},
    Local{.name = "slowlog|len", .run = slowlog},
    Local{.name = "slowlog|reset", .run = slowlog},
};

}  // namespace

Reply slowlog(Session& session, Call call) { return io::ready(answer(session, call)); }

std::span<const Local> watching_commands() { return table; }

}  // namespace keyfan::server
