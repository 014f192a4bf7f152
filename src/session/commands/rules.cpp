#include "session/commands/rules.hpp"

#include "insight/observe/findings.hpp"
#include "session/rule_list.hpp"
#include "session/session.hpp"
#include "session/worker.hpp"

namespace keyfan::server {
namespace {

constexpr std::size_t rule_pairs = 5;
constexpr std::size_t findings_pairs = 5;

void write_texts(resp::Writer& out, const std::vector<std::string>& texts) {
  out.array(texts.size());
  for (const std::string& text : texts) out.bulk(text);
}

void write_rule(resp::Writer& out, const ListedRule& rule) {
  out.bulk("name").bulk(rule.name).bulk("state").bulk(rule.state);
  write_texts(out.bulk("strategy").bulk(config::name_of(rule.strategy)).bulk("match"), *rule.match);
  rule.in_file != nullptr ? out.bulk("file").bulk(rule.in_file->origin) : out.bulk("file").null();
}

void write_findings(resp::Writer& out, const observe::Findings::Summary& found) {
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
