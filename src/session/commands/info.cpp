// INFO as one server would give it: the proxy's own facts, and the primaries' figures combined.

#include <unistd.h>

#include <array>
#include <cstdio>

#include "cache/wrappers.hpp"
#include "cluster/info.hpp"
#include "cluster/owner.hpp"
#include "rules/database.hpp"
#include "session/commands/common.hpp"
#include "session/databases/census.hpp"
#include "session/keyspace/census.hpp"
#include "session/laggards.hpp"
#include "session/session.hpp"
#include "session/worker.hpp"

namespace keyfan::server {
namespace {

using Values = std::vector<std::string_view>;

/// A field and its value on each primary that has it.
struct Field {
  std::string_view name;
  Values values;
};
struct Section {
  std::string_view name;
  std::vector<Field> fields;
};

template <class Entry>
Entry& entry_named(std::vector<Entry>& entries, std::string_view name) {
  const auto found = std::ranges::find(entries, name, &Entry::name);
  return found != entries.end() ? *found : entries.emplace_back(Entry{.name = name});
}

void gather(std::string_view text, std::vector<Section>& sections) {
  Section* section = nullptr;
  while (!text.empty()) {
    std::string_view line = resp::next_word(text, '\n');
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (line.starts_with("# ")) {
      section = &entry_named(sections, line.substr(2));
    } else if (section != nullptr && !line.empty()) {
      Field& field = entry_named(section->fields, resp::next_word(line, ':'));
      field.values.push_back(line);
    }
  }
}

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

double number_in(std::string_view text) {
  double number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

double sum(const Values& values) {
  double total = 0;
  for (const std::string_view value : values) total += number_in(value);
  return total;
}

std::string fixed(double number, std::size_t decimals) {
  std::array<char, 64> text{};
  std::snprintf(text.data(), text.size(), "%.*f", static_cast<int>(decimals), number);
  return text.data();
}

/// With as many decimals as the nodes give.
std::string sum_text(const Values& values) {
  const std::size_t point = values[0].find('.');
  return fixed(sum(values), point == std::string_view::npos ? 0 : values[0].size() - point - 1);
}

std::string human(double bytes) {
  std::size_t unit = 0;
  constexpr std::string_view units = "BKMGTP";
  for (; bytes >= 1024 && unit + 1 < units.size(); ++unit) bytes /= 1024;
  return fixed(bytes, unit == 0 ? 0 : 2) + units[unit];
}

/// For values such as `calls=2,usec=9,usec_per_call=4.50`.
std::string combine_lists(const Values& lists) {
  std::vector<Field> items;
  for (std::string_view list : lists) {
    while (!list.empty()) {
      std::string_view item = resp::next_word(list, ',');
      Field& field = entry_named(items, resp::next_word(item, '='));
      field.values.push_back(item);
    }
  }
  std::string text;
  for (const Field& item : items) {
    text += (text.empty() ? "" : ",") + std::string{item.name} + "=";
    const bool per_call = item.name == "usec_per_call";
    const auto weights = std::ranges::find(items, per_call ? "calls" : "expires", &Field::name);
    if ((!per_call && item.name != "avg_ttl") || weights == items.end()) {
      text += sum_text(item.values);
      continue;
    }
    double total = 0;
    for (std::size_t i = 0; i < std::min(item.values.size(), weights->values.size()); ++i)
      total += number_in(item.values[i]) * number_in(weights->values[i]);
    text += fixed(total / std::max(1.0, sum(weights->values)), per_call ? 2 : 0);
  }
  return text;
}

/// Empty for a figure that cannot be combined.
std::string combine(const Section& section, const Field& field) {
  const auto& [name, values] = field;
  const auto combined = [&](std::string_view other) {
    const auto found = std::ranges::find(section.fields, other, &Field::name);
    return found == section.fields.end() ? 0 : number_in(combine(section, *found));
  };
  if (name == "loading" || name == "async_loading") return "0";
  if (name.starts_with("loading_")) return {};
  if (name == "mem_fragmentation_ratio")
    return fixed(combined("used_memory_rss") / std::max(1.0, combined("used_memory")), 2);
  // Several primaries may share a machine.
  if (name.starts_with("total_system_memory") || name.ends_with("_perc") || name.ends_with("_ratio"))
    return {};
  if (name.ends_with("_human")) return human(combined(name.substr(0, name.rfind('_'))));
  if (contains(values[0], "=")) return combine_lists(values);
  if (values[0].find_first_not_of("-.0123456789") != std::string_view::npos) {
    // Where the primaries differ, the one to worry about speaks.
    const auto odd =
        std::ranges::find_if(values, [](auto value) { return value != "ok" && value != "noeviction"; });
    return std::string{odd != values.end() ? *odd : values[0]};
  }
  if (name == "maxmemory" && std::ranges::find(values, "0") != values.end()) return "0";
  if (name == "rdb_last_save_time" || name == "aof_enabled")
    return std::string{std::ranges::min(values, {}, number_in)};
  const bool is_flag_or_span = name.ends_with("_in_progress") || name.ends_with("_scheduled") ||
                               name.ends_with("_running") || name.ends_with("_active") ||
                               name.ends_with("_time_sec") || name == "latest_fork_usec";
  return is_flag_or_span ? std::string{std::ranges::max(values, {}, number_in)} : sum_text(values);
}

std::string line(std::string_view name, std::string_view value) {
  return std::string{name} + ":" + std::string{value} + "\r\n";
}
template <std::integral Number>
std::string line(std::string_view name, Number value) {
  return line(name, std::to_string(value));
}

std::string server_lines(const Session& session, std::string_view node_info) {
  const Worker& worker = session.worker();
  const Shared& shared = worker.shared();
  const auto uptime = std::chrono::duration_cast<std::chrono::seconds>(worker.loop().now() - shared.started);
  const std::string run =
      std::to_string(getpid()) + " " + std::to_string(shared.started.time_since_epoch().count());
  std::string text = line("redis_version", worker.knowledge().redis_version) +
                     line("redis_git_sha1", "00000000") + line("redis_mode", mode_name(session));
  for (const std::string_view name : {"os", "arch_bits", "server_time_usec"})
    text += line(name, cluster::info_field(node_info, name));
  return text + line("process_id", getpid()) + line("run_id", id_for(run)) +
         line("tcp_port", shared.settings.listen.port) + line("uptime_in_seconds", uptime.count()) +
         line("uptime_in_days", std::chrono::duration_cast<std::chrono::days>(uptime).count());
}

io::Task<std::string> clients_lines(Worker& worker) {
  const Visitor visit = [](Session& session, Tally& tally) {
    tally.tracking += session.tracking ? 1 : 0;
    ++tally.count;
    if (is_waiting(session)) ++tally.blocked;
    if (session.subscription_count() > 0) ++tally.subscribed;
  };
  const Tally tally = co_await visit_clients(worker, visit);
  co_return line("connected_clients", tally.count) + line("maxclients", worker.settings().max_clients) +
      line("blocked_clients", tally.blocked) + line("pubsub_clients", tally.subscribed) +
      line("tracking_clients", tally.tracking);
}

std::string cache_lines(const Shared& shared) {
  cache::Cache::Figures all{.bytes = static_cast<std::int64_t>(shared.pool->used())};
  for (const Worker* worker : shared.workers()) {
    const cache::Cache::Figures own = worker->caches->cache.figures();
    all = {all.hits + own.hits, all.misses + own.misses, all.evictions + own.evictions,
           all.bytes + own.bytes};
  }
  return line("keyfan_cache_hits", all.hits) + line("keyfan_cache_misses", all.misses) +
         line("keyfan_cache_evictions", all.evictions) + line("keyfan_cache_bytes", all.bytes);
}

/// A node's INFO, with its `db0:keys=…,expires=…` counting logical keys.
io::Task<std::string> with_logical_keys(Engine& engine, config::Address node,
                                        std::vector<databases::Census> others, std::string info) {
  const std::string_view old = cluster::info_field(info, "db0");
  if (old.empty()) co_return info;
  std::string_view rest = old;
  const auto next_count = [&rest] {
    resp::next_word(rest, '=');
    return resp::to_integer(resp::next_word(rest, ',')).value_or(0);
  };
  keyspace::Census stored{next_count(), next_count()};
  for (const databases::Census& other : others) {
    if (other.node == node) stored = {stored.keys - other.keys, stored.expiring - other.expiring};
  }
  const keyspace::Census logical = co_await keyspace::take_census(engine, std::move(node), stored);
  const std::string counts = "keys=" + std::to_string(logical.keys) +
                             ",expires=" + std::to_string(logical.expiring) + "," + std::string{rest};
  const std::size_t start = info.find(line("db0", old));
  info.replace(start, line("db0", old).size(), logical.keys > 0 ? line("db0", counts) : "");
  co_return info;
}

std::string database_lines(const std::vector<databases::Census>& all) {
  std::string text;
  for (const databases::Census& own : all)
    text +=
        line("db" + std::to_string(own.database),
             "keys=" + std::to_string(own.keys) + ",expires=" + std::to_string(own.expiring) + ",avg_ttl=0");
  return text;
}

/// Nothing for a section that cannot be combined.
std::optional<std::string> combined_lines(const Section& section) {
  std::string text;
  if (section.name == "Modules") {
    for (const Field& field : section.fields) {
      for (const std::string_view value : std::set(field.values.begin(), field.values.end()))
        text += line(field.name, value);
    }
    return text;
  }
  constexpr std::array<std::string_view, 7> figures{"Memory",       "Persistence", "Stats",   "CPU",
                                                    "Commandstats", "Errorstats",  "Keyspace"};
  if (std::ranges::find(figures, section.name) == figures.end()) return std::nullopt;
  for (const Field& field : section.fields) {
    if (const std::string value = combine(section, field); !value.empty()) text += line(field.name, value);
  }
  return text;
}

/// What the primaries that answer in time say.
struct Answers {
  std::size_t primaries = 0;
  std::vector<config::Address> nodes;
  std::vector<std::string> texts;
  std::vector<databases::Census> databases;
};

io::Task<Answers> ask_primaries(Worker& worker, resp::Words words) {
  const std::vector<config::Address> nodes = co_await cluster::known_primaries(worker.router());
  std::vector<io::Task<resp::Value>> questions;
  questions.reserve(nodes.size());
  for (const config::Address& node : nodes)
    questions.push_back(cluster::call(worker.router(), cluster::Command::on_node(node, words).impatient()));
  auto replies = co_await without_laggards(worker, std::move(questions), 1);
  Answers answers{.primaries = nodes.size()};
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (!replies[i]) continue;
    answers.nodes.push_back(nodes[i]);
    answers.texts.push_back(std::move(replies[i]->text));
  }
  if (answers.texts.empty()) co_await io::fail(replies[0].failure);
  co_return answers;
}

/// Has the Keyspace sections count keys as clients see them.
io::Task<> count_keys(Worker& worker, Answers& answers) {
  if (std::ranges::none_of(answers.texts, [](const std::string& text) { return contains(text, "\ndb0:"); }))
    co_return {};
  std::vector<unsigned> numbers;
  for (unsigned number = 1; number < worker.databases(); ++number) {
    const auto* owner = cluster::owner_address(worker.router().topology(), Database::numbered(number)->slot);
    if (owner != nullptr && std::ranges::count(answers.nodes, *owner) > 0) numbers.push_back(number);
  }
  answers.databases = co_await databases::take_census(worker.router(), std::move(numbers), false);
  std::erase_if(answers.databases, [](const databases::Census& other) { return other.keys == 0; });
  const bool hides_names = !worker.engine().rules()->all().empty() || !answers.databases.empty() ||
                           worker.shared().scripts.needs_preludes;
  if (!hides_names) co_return {};

  std::vector<io::Task<std::string>> counts;
  counts.reserve(answers.nodes.size());
  for (std::size_t i = 0; i < answers.nodes.size(); ++i)
    counts.push_back(
        with_logical_keys(worker.engine(), answers.nodes[i], answers.databases, answers.texts[i]));
  // A key may have parts on a node that was left out.
  const std::size_t needed = counts.size() == answers.primaries ? counts.size() : 0;
  auto counted = co_await without_laggards(worker, std::move(counts), needed);
  for (std::size_t i = 0; i < counted.size(); ++i) {
    if (counted[i]) answers.texts[i] = std::move(*counted[i]);
  }
  co_return {};
}

/// The sections that were asked for, if the proxy knows them all without a node; otherwise none.
std::vector<Section> own_sections(resp::Words words) {
  constexpr std::array<std::string_view, 3> own{"Clients", "Replication", "Cluster"};
  std::vector<Section> sections;
  std::size_t named = 0;
  for (const std::string_view name : own) {
    const auto count = std::ranges::count(words.subspan(1), resp::upper_case(name), resp::upper_case);
    if (count > 0) sections.push_back({name, {}});
    named += count;
  }
  return named + 1 == words.size() ? sections : std::vector<Section>{};
}

}  // namespace

Reply info(Session& session, Call call) {
  Worker& worker = session.worker();
  std::vector<Section> sections = own_sections(call.words);
  Answers answers;
  if (sections.empty()) {
    answers = co_await ask_primaries(worker, call.words);
    co_await count_keys(worker, answers);
  }
  for (const std::string& text : answers.texts) gather(text, sections);

  std::string text;
  for (const Section& section : sections) {
    std::optional<std::string> lines;
    if (section.name == "Server") {
      lines = server_lines(session, answers.texts[0]) + line("keyfan_primaries", answers.primaries) +
              line("keyfan_primaries_counted", answers.texts.size());
    } else if (section.name == "Clients") {
      lines = co_await clients_lines(worker);
    } else if (section.name == "Replication") {
      lines = line("role", "master") + line("connected_slaves", 0) + line("master_repl_offset", 0);
    } else if (section.name == "Cluster") {
      lines = line("cluster_enabled", worker.shared().settings.mode == config::Mode::cluster ? 1 : 0);
    } else {
      lines = combined_lines(section);
      if (lines && section.name == "Stats") *lines += cache_lines(worker.shared());
      if (lines && section.name == "Keyspace") *lines += database_lines(answers.databases);
    }
    if (lines) text += (text.empty() ? "# " : "\r\n# ") + std::string{section.name} + "\r\n" + *lines;
  }
  co_return resp::Writer{call.protocol}.verbatim(text).take();
}

}  // namespace keyfan::server
