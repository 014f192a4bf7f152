#include "session/commands/rules.hpp"

#include "insight/observe/findings.hpp"
#include "session/rule_list.hpp"
#include "session/session.hpp"
#include "session/worker.hpp"

namespace keyfan::server {
namespace {

constexpr std::size_t rule_pairs = 5;
constexpr std::size_t findings_pairs = 9;

void write_texts(resp::Writer& out, const std::vector<std::string>& texts) {
  out.array(texts.size());
  for (const std::string& text : texts) out.bulk(text);
}

void write_rule(resp::Writer& out, const ListedRule& rule) {
  out.bulk("name").bulk(rule.name).bulk("state").bulk(rule.state);
  write_texts(out.bulk("strategy").bulk(config::name_of(rule.strategy)).bulk("match"), *rule.match);
  rule.in_file != nullptr ? out.bulk("file").bulk(rule.in_file->origin) : out.bulk("file").null();
}

void write_counts(resp::Writer& out, const observe::Findings::Counts& counts) {
  out.map(counts.size());
  for (const auto& [command, count] : counts) out.bulk(command).integer(count);
}

void write_findings(resp::Writer& out, const observe::Findings::Summary& found) {
  out.bulk("commands").integer(found.commands).bulk("would_refuse").integer(observe::total(found.refusals));
  write_counts(out.bulk("refusals"), found.refusals);
  out.bulk("would_split").integer(static_cast<std::int64_t>(found.big_keys));
  write_texts(out.bulk("big_keys"), found.examples);
  out.bulk("would_keep_whole").integer(static_cast<std::int64_t>(found.whole_keys));
  out.bulk("whole_keys").map(found.whole_examples.size());
  for (const auto& [key, command] : found.whole_examples) out.bulk(key).bulk(command);
  write_counts(out.bulk("whole_commands"), found.whole_uses);
  write_counts(out.bulk("scripts"), found.scripts);
}

}  // namespace

Reply list_rules(Session& session, Call call) {
  const std::vector<ListedRule> rules = rule_list(session.worker().knowledge());
  resp::Writer out{call.protocol};
  out.array(rules.size());
  for (const ListedRule& rule : rules) {
    write_rule(out.map(rule_pairs + (rule.findings != nullptr ? findings_pairs : 0)), rule);
    if (rule.findings != nullptr) write_findings(out, rule.findings->summary());
  }
  return io::ready(out.take());
}

}  // namespace keyfan::server
