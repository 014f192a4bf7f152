#include <spdlog/fmt/fmt.h>

#include <iterator>
#include <string_view>

#include "config/words.hpp"
#include "insight/metrics/snapshot.hpp"
#include "io/utf8.hpp"

namespace keyfan::metrics {
namespace {

using Seconds = std::chrono::duration<double>;

std::string label(std::string_view name, std::string_view value) {
  std::string text = std::string{name} + "=\"";
  for (const char c : io::as_utf8(value)) {
    if (c == '\\' || c == '"' || c == '\n') text += '\\';
    text += c == '\n' ? 'n' : c;
  }
  return text + '"';
}

std::string labels_of(const Snapshot::Command& command) {
  return label("rule", command.rule) + ',' + label("command", command.name);
}
std::string labels_of(const Snapshot::Rule& rule) { return label("rule", rule.name); }
std::string labels_of(const Snapshot::Observed& seen) { return label("rule", seen.rule); }
std::string labels_of(const Snapshot::Database& database) {
  return label("database", std::to_string(database.number));
}
std::string labels_of(const Snapshot::Node& node) { return label("node", node.address); }

class Page {
 public:
  /// Starts a metric. It is a counter if its name ends in `_total`, and otherwise a gauge.
  void begin(std::string_view name, std::string_view help) {
    begin(name, help, name.ends_with("_total") ? "counter" : "gauge");
  }
  void begin(std::string_view name, std::string_view help, std::string_view type) {
    name_ = name;
    fmt::format_to(std::back_inserter(text), "# HELP keyfan_{0} {1}\n# TYPE keyfan_{0} {2}\n", name, help,
                   type);
  }
  void sample(std::string_view labels, auto value, std::string_view suffix = "") {
    text.append("keyfan_").append(name_).append(suffix);
    if (!labels.empty()) text.append("{").append(labels).append("}");
    text.append(" ").append(fmt::to_string(value)).append("\n");
  }

  void one(std::string_view name, std::string_view help, auto value) {
    begin(name, help);
    sample("", value);
  }
  template <class Item, class Number>
  void each(std::string_view name, std::string_view help, const std::vector<Item>& items,
            Number Item::*figure) {
    begin(name, help);
    for (const Item& item : items) sample(labels_of(item), static_cast<std::uint64_t>(item.*figure));
  }

  std::string text;

 private:
  std::string_view name_;
};

void write_latency(Page& page, const std::vector<Snapshot::Command>& commands) {
  std::vector<std::string> bounds;
  bounds.reserve(latency_bounds_us.size() + 1);
  for (const std::int64_t bound : latency_bounds_us)
    bounds.push_back(label(",le", fmt::to_string(static_cast<double>(bound) / 1e6)));
  bounds.push_back(label(",le", "+Inf"));

  page.begin("request_duration_seconds", "Time from taking a request up to having its reply.", "histogram");
  for (const Snapshot::Command& command : commands) {
    if (command.latency == decltype(command.latency){}) continue;
    const std::string labels = labels_of(command);
    std::uint64_t count = 0;
    for (std::size_t i = 0; i < bounds.size(); ++i) {
      count += command.latency[i];
      page.sample(labels + bounds[i], count, "_bucket");
    }
    page.sample(labels, Seconds{command.latency_sum}.count(), "_sum");
    page.sample(labels, count, "_count");
  }
}

void write_requests(Page& page, const Snapshot& snapshot) {
  using Command = Snapshot::Command;
  using Rule = Snapshot::Rule;
  page.each("requests_total", "Commands from clients.", snapshot.commands, &Command::requests);
  page.each("request_errors_total", "Commands answered with an error.", snapshot.commands, &Command::errors);
  page.each("fanout_commands_total", "Redis commands sent for clients' commands.", snapshot.commands,
            &Command::fan_out);
  write_latency(page, snapshot.commands);
  page.each("cache_hits_total", "Reads that cache or top answered without asking Redis.", snapshot.rules,
            &Rule::cache_hits);
  page.each("cache_misses_total", "Reads for which cache or top had to ask Redis.", snapshot.rules,
            &Rule::cache_misses);
}

void write_observed(Page& page, const std::vector<Snapshot::Observed>& all) {
  using Observed = Snapshot::Observed;
  page.each("observed_commands_total", "Commands on keys that would be an observing rule's.", all,
            &Observed::commands);
  page.each("observed_big_keys", "Its keys that were found big.", all, &Observed::big_keys);
  page.each("observed_whole_keys", "Those of them that it would keep whole.", all, &Observed::whole_keys);
  page.begin("observed_effects_total",
             "Commands that it would refuse, or that would or might keep a key whole.");
  const auto add = [&page](const Observed& seen, std::string_view effect, const auto& counts) {
    for (const auto& [command, count] : counts) {
      page.sample(labels_of(seen) + label(",command", config::lower_case(command)) + label(",effect", effect),
                  count);
    }
  };
  for (const Observed& seen : all) {
    add(seen, "refused", seen.refusals);
    add(seen, "whole", seen.whole_uses);
    add(seen, "script", seen.scripts);
  }
}

void write_nodes(Page& page, const Snapshot& snapshot) {
  using Node = Snapshot::Node;
  page.each("node_commands_total", "Redis commands sent to the node.", snapshot.nodes, &Node::requests);
  page.each("node_sent_bytes_total", "Bytes sent to the node.", snapshot.nodes, &Node::bytes_sent);
  page.each("node_received_bytes_total", "Bytes received from the node.", snapshot.nodes,
            &Node::bytes_received);
  page.each("node_primary", "1 if the node owns slots.", snapshot.nodes, &Node::primary);
  page.each("node_in_trouble", "1 if the node is unreachable or stalled.", snapshot.nodes, &Node::in_trouble);
  page.begin("redirects_total", "Redirects that were followed.");
  page.sample(label("kind", "moved"), snapshot.moved_redirects);
  page.sample(label("kind", "ask"), snapshot.ask_redirects);
}

void write_databases(Page& page, std::vector<Snapshot::Database> all) {
  using Database = Snapshot::Database;
  page.each("database_requests_total", "Commands from clients in the database.", all, &Database::requests);
  std::erase_if(all, [](const Database& database) { return database.node.empty(); });
  page.each("database_keys", "Keys in the numbered database.", all, &Database::keys);
  page.each("database_bytes", "Its memory, estimated.", all, &Database::bytes);
  page.each("database_share_bytes", "The memory beyond which it has outgrown its share.", all,
            &Database::share);
}

void write_upkeep(Page& page, const Snapshot& snapshot) {
  page.begin("moves_total", "Moves of keys into another layout that have ended.");
  page.sample(label("result", "done"), snapshot.moves_done);
  page.sample(label("result", "failed"), snapshot.moves_failed);
  page.one("moves_in_progress", "Moves that this proxy is making.", snapshot.moves.size());
  const Snapshot::Janitor& janitor = snapshot.janitor;
  page.one("janitor_passes_total", "Passes over the index.", janitor.passes);
  page.one("janitor_failures_total", "Passes and scans that left work undone.", janitor.failures);
  page.one("janitor_checked_entries_total", "Entries of the index looked at.", janitor.entries_checked);
  page.one("janitor_retired_layouts_total", "Unused layouts removed.", janitor.layouts_retired);
  page.one("janitor_removed_strays_total", "Parts in no index removed.", janitor.strays_removed);
  page.one("damaged_keys_total", "Split keys found to have lost parts.", snapshot.keys_damaged);
}

}  // namespace

std::string prometheus_text(const Snapshot& snapshot) {
  Page page;
  write_requests(page, snapshot);
  write_observed(page, snapshot.observed);
  write_nodes(page, snapshot);
  write_databases(page, snapshot.databases);
  write_upkeep(page, snapshot);
  page.one("clients", "Connected clients.", snapshot.clients);
  page.one("max_clients", "The most clients that are admitted.", snapshot.max_clients);
  page.one("buffer_bytes", "Memory for requests and replies, cached ones included.", snapshot.buffer_bytes);
  page.one("cache_bytes", "Memory of the cached replies.", snapshot.cache_bytes);
  page.one("autopilot_keys", "Keys that the autopilot absorbs, up to 32 for each thread.",
           snapshot.absorbed_keys);
  page.one("autopilot_requests_total", "Requests that the autopilot has served.", snapshot.absorbed.requests);
  page.one("autopilot_commands_total", "The commands that it has run for them.", snapshot.absorbed.commands);
  page.one("autopilot_reply_bytes_total", "Bytes of those requests' replies.", snapshot.absorbed.bytes);
  page.one("autopilot_fetched_bytes_total", "Bytes of those commands' replies.",
           snapshot.absorbed.fetched_bytes);
  page.one("start_time_seconds", "When the proxy started, in Unix time.",
           std::chrono::floor<std::chrono::seconds>(snapshot.started.time_since_epoch()).count());
  return std::move(page.text);
}

}  // namespace keyfan::metrics
