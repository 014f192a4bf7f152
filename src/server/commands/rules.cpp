#include "server/commands/rules.hpp"

#include <map>
#include <set>

#include "parts/record.hpp"
#include "server/observe/trial.hpp"
#include "server/session.hpp"
#include "server/worker.hpp"

namespace keyfan::server {
namespace {

constexpr std::size_t rule_pairs = 5;
constexpr std::size_t findings_pairs = 5;

void write_texts(resp::Writer& out, const std::vector<std::string>& texts) {
  out.array(texts.size());
  for (const std::string& text : texts) out.bulk(text);
}

/// `rule` is recorded, or of the file.
template <class Rule>
void write_rule(resp::Writer& out, const Rule& rule, std::string_view state, const config::Rule* in_file) {
  out.bulk("name").bulk(rule.name).bulk("state").bulk(state);
  write_texts(out.bulk("strategy").bulk(config::name_of(rule.strategy)).bulk("match"), rule.match);
  in_file != nullptr ? out.bulk("file").bulk(in_file->origin) : out.bulk("file").null();
}

void write_findings(resp::Writer& out, const Findings::Summary& found) {
  std::int64_t refused = 0;
  for (const auto& [command, count] : found.refusals) refused += count;
  out.bulk("commands").integer(found.commands).bulk("would_refuse").integer(refused);
  out.bulk("refusals").map(found.refusals.size());
  for (const auto& [command, count] : found.refusals) out.bulk(command).integer(count);
  out.bulk("would_split").integer(static_cast<std::int64_t>(found.big_keys));
  write_texts(out.bulk("big_keys"), found.examples);
}

}  // namespace

Reply list_rules(Session& session, Call call) {
  const Knowledge& known = session.worker().knowledge();
  std::map<std::string_view, const config::Rule*> file;
  for (const config::Rule& rule : known.file->settings.rules) file.emplace(rule.name, &rule);

  resp::Writer out{call.protocol};
  std::size_t count = known.record->rules.size();
  std::set<std::string_view> recorded;
  for (const parts::RecordedRule& rule : known.record->rules) {
    recorded.insert(rule.name);
    const auto own = file.find(rule.name);
    write_rule(out.map(rule_pairs), rule, name_of(rule.state), own != file.end() ? own->second : nullptr);
  }
  std::size_t observers = 0;
  for (const config::Rule& rule : known.file->all_rules) {
    if (rule.observe) {
      write_rule(out.map(rule_pairs + findings_pairs), rule, "observing", &rule);
      write_findings(out, known.trial->candidates()[observers++].findings->summary());
    } else if (!recorded.contains(rule.name)) {
      write_rule(out.map(rule_pairs), rule, rule.strategy == config::Strategy::none ? "active" : "pending",
                 &rule);
    } else {
      continue;
    }
    ++count;
  }
  return io::ready(resp::Writer{call.protocol}.array(count).raw(out.take()).take());
}

}  // namespace keyfan::server
