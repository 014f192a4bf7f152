#include "app/cli/advise.hpp"

#include <iostream>
#include <map>
#include <memory>

#include "app/cli/ask_proxy.hpp"
#include "app/cli/commands.hpp"
#include "app/cli/gentle_scan.hpp"
#include "cluster/info.hpp"
#include "cluster/primaries.hpp"
#include "cluster/router.hpp"
#include "config/values.hpp"
#include "insight/advice/audit.hpp"
#include "insight/advice/rule_file.hpp"
#include "insight/advice/wording.hpp"
#include "insight/hot/ranking.hpp"
#include "io/log.hpp"
#include "io/run_to_end.hpp"
#include "parts/layout.hpp"
#include "rules/record_keeper.hpp"
#include "upkeep/seeds.hpp"

namespace keyfan::cli {
namespace {

using advice::Key;
using advice::Probe;
using cluster::Command;
using Names = std::vector<std::string>;

constexpr int hot_keys_asked = 32;

/// The value at the name's place; the first if the name is unknown.
template <class Enum>
Enum named(std::span<const std::string_view> names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  return static_cast<Enum>(found == names.end() ? 0 : found - names.begin());
}

io::Task<> audit_page(advice::Audit& audit, const Probe& probe, Names names) {
  Names typed;
  for (std::string& name : names) {
    if (audit.needs_type(name)) {
      typed.push_back(std::move(name));
    } else {
      audit.add(name, "");
    }
  }
  const Names types = co_await probe.types(typed);
  for (std::size_t i = 0; i < typed.size(); ++i) audit.add(typed[i], types[i]);
  co_return {};
}

/// Gathers what the advice rests on. It only reads from the cluster.
class Adviser {
 public:
  Adviser(io::Loop& loop, const config::Loaded& file, config::Address proxy, std::size_t rate)
      : loop_(loop),
        settings_(file.settings),
        all_rules_(file.all_rules),
        proxy_(std::move(proxy)),
        rate_(rate),
        router_(loop, settings_.cluster) {}

  io::Task<std::string> rule_file() {
    co_await upkeep::reach_cluster(router_, settings_.cluster.seeds);
    const advice::Standing standing = co_await standing_rules();
    co_await survey_shards();
    // Before the scan, which may outlast the load that the user wants explained.
    const std::vector<Key> busy = co_await busy_keys();

    const auto begin_count = [this] {
      return ShardVisit{
          [this](const Probe& probe, Names names) { return count_page(probe, std::move(names)); }};
    };
    co_await scan("measuring keys", begin_count);
    if (unread_ > 0)
      remarks_.push_back("Not covered: " + advice::counted(unread_, "key") +
                         " that moved, or that the ACL hides.");
    if (census_.overflowed()) {
      remarks_.push_back("Only the " + advice::counted(advice::Census::most_big, "biggest key") +
                         " count here; run advise again once these rules are in place.");
    }

    advice::Findings findings = advice::find_problems(census_, busy, standing, settings_.warn_at);
    const auto begin_audit = [&findings] {
      const auto audit = std::make_shared<advice::Audit>(findings.all);
      return ShardVisit{
          [audit](const Probe& probe, Names names) { return audit_page(*audit, probe, std::move(names)); },
          [audit, &findings] { audit->add_to(findings.all); }};
    };
    if (!advice::Audit{findings.all}.is_empty()) co_await scan("checking patterns", begin_audit);
    co_return advice::rule_file(findings, standing, remarks_);
  }

 private:
  io::Task<advice::Standing> standing_rules() {
    rules::Reading reading = co_await rules::read_record(router_);
    if (!reading.record) co_await io::fail(reading.record.failure);
    rules::Record& record = *reading.record;
    record.add_new(settings_.rules, rules::RuleState::active);
    advice::Standing standing{settings_.rules};
    for (const LiveRule& rule : record.live(settings_.rules)) standing.recorded.push_back(rule);
    for (const rules::RecordedRule& rule : record.rules) standing.names.push_back(rule.name);
    for (const config::Rule& rule : all_rules_) {
      if (rule.observe) standing.names.push_back(rule.name);
    }
    co_return std::move(standing);
  }

  io::Task<> survey_shards() {
    const cluster::Topology map = co_await cluster::current_map(router_);
    shards_ = map.primaries();
    bool evicts_any_key = false;
    for (const cluster::Primary& shard : shards_) {
      const resp::Value size = co_await cluster::try_call(router_, Command::on_node(shard.address, "DBSIZE"));
      const resp::Value info =
          co_await cluster::try_call(router_, Command::on_node(shard.address, "INFO", "memory"));
      keys_ += size.integer;
      evicts_any_key |= cluster::info_field(info.text, "maxmemory") != "0" &&
                        cluster::info_field(info.text, "maxmemory_policy").starts_with("allkeys");
    }
    remarks_.push_back("Advice for " + advice::counted(keys_, "key") + " in " +
                       advice::counted(shards_.size(), "shard") +
                       ". Read each rule's comments before you include this file.");
    if (evicts_any_key)
      remarks_.emplace_back("Redis may evict any key, so collections are split only with `evictable: true`.");
    co_return {};
  }

  io::Task<> note_figures(std::map<std::string, Key>& keys, bool of_bytes) {
    Command command{cluster::Slot{}, "KEYFAN", "HOTKEYS"};
    if (of_bytes) command.add("BYTES");
    command.add("COUNT", hot_keys_asked);
    const resp::Value rows = co_await ask_proxy(loop_, settings_, proxy_, std::move(command));
    for (const resp::Value& row : rows.items) {
      // The proxy cuts a long name short, and a rule for that would match another key.
      if (row[0].text.size() > hot::longest_key || row[0].text.starts_with(parts::reserved_prefix)) continue;
      Key& key = keys[row[0].text];
      (of_bytes ? key.traffic : key.requests) = row[1].integer;
    }
    co_return {};
  }

  io::Task<> note_uses(std::map<std::string, Key>& keys) {
    Command command{cluster::Slot{}, "KEYFAN", "USES"};
    const resp::Value rows = co_await ask_proxy(loop_, settings_, proxy_, std::move(command));
    for (const resp::Value& row : rows.items) {
      const auto key = keys.find(row[0].text);
      if (key != keys.end()) key->second.use = named<advice::Use>(advice::use_names, row[1].text);
      // An older proxy gives only the use.
      if (row.items.size() < 4) continue;
      const auto need = named<insight::Need>(insight::need_names, row[2].text);
      if (need != insight::Need::none) whole_uses_[row[0].text] = {need, row[3].text};
    }
    co_return {};
  }

  void add_whole_use(Key& key) const {
    if (const auto use = whole_uses_.find(key.name); use != whole_uses_.end()) key.whole = use->second;
  }

  io::Task<std::vector<Key>> busy_keys() {
    std::map<std::string, Key> figures;
    auto asked = co_await io::attempt(note_figures(figures, false));
    if (asked) asked = co_await io::attempt(note_figures(figures, true));
    if (asked) co_await io::attempt(note_uses(figures));
    if (!asked) {
      std::cerr << "keyfan: no hot keys from a proxy at " << proxy_.text() << ": "
                << io::quoted(asked.failure.message)
                << "; going on without them. Name a running proxy with --proxy.\n";
      remarks_.emplace_back(
          "No proxy answered, so hot keys, and commands that keep keys whole, are not covered.");
    }
    Names names;
    for (const auto& [name, key] : figures) names.push_back(name);
    const Probe probe{router_};
    std::vector<Key> keys = co_await probe.measure(std::move(names), census_);
    for (Key& key : keys) {
      key.requests = figures[key.name].requests;
      key.traffic = figures[key.name].traffic;
      key.use = figures[key.name].use;
      add_whole_use(key);
    }
    co_return std::move(keys);
  }

  io::Task<> count_page(const Probe& probe, Names names) {
    std::vector<Key> keys = co_await probe.measure(std::move(names), census_);
    for (Key& key : keys) {
      add_whole_use(key);
      if (key.type.empty()) {
        ++unread_;
      } else if (key.type != "none") {
        census_.add(key);
      }
    }
    co_return {};
  }

  io::Task<> scan(const char* label, std::function<ShardVisit()> begin) {
    io::Progress progress{loop_, label, keys_};
    co_await scan_gently(router_, shards_, rate_, progress, std::move(begin));
    co_return {};
  }

  io::Loop& loop_;
  const config::Settings& settings_;
  const std::vector<config::Rule>& all_rules_;
  config::Address proxy_;
  std::size_t rate_;
  cluster::Router router_;
  std::vector<cluster::Primary> shards_;
  std::uint64_t keys_ = 0;
  std::uint64_t unread_ = 0;
  advice::Census census_;
  std::map<std::string, insight::WholeUse> whole_uses_;  ///< By key.
  std::vector<std::string> remarks_;
};

std::optional<config::Address> proxy_address(const config::Settings& settings, const std::string& option) {
  if (option.empty()) return own_proxy(settings);
  const config::Node text{.kind = config::Node::Kind::text, .text = option};
  try {
    return config::read_listen_address(config::Field{"--proxy", text});
  } catch (const config::Error&) {
    return std::nullopt;
  }
}

}  // namespace

int advise(const config::Loaded& loaded, const AdviseOptions& options) {
  const auto proxy = proxy_address(loaded.settings, options.proxy);
  if (!proxy) {
    std::cerr << "keyfan: --proxy " << io::quoted(options.proxy) << " is no address; write HOST:PORT\n";
    return exit_mistake;
  }
  io::Loop loop;
  Adviser adviser{loop, loaded, *proxy, options.rate};
  io::Result<std::string> outcome = io::run_to_end(loop, adviser.rule_file());
  if (outcome && std::cout << *outcome << std::flush) return 0;
  std::cerr << "keyfan: " << (outcome ? "cannot write the advice to stdout" : outcome.failure.message)
            << '\n';
  return 1;
}

}  // namespace keyfan::cli
