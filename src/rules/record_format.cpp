// The record as stored: a line `keyfan-record <format> <version> <digest>`, perhaps a line `goal=<digest>`,
// then a line of `field=value` words for each rule.

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <optional>
#include <unordered_set>
#include <utility>

#include "io/log.hpp"
#include "resp/words.hpp"
#include "rules/record.hpp"

namespace keyfan::rules {
namespace {

constexpr std::string_view magic = "keyfan-record";
constexpr std::string_view format = "1";
constexpr std::string_view goal_field = "goal=";
constexpr std::array<std::string_view, 4> state_names{"announced", "active", "draining", "removed"};

/// Bytes other than printable ASCII, and `%` itself, become `%` and two hex digits.
std::string escaped(std::string_view text) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string result;
  for (const unsigned char byte : text) {
    if (byte > ' ' && byte < 0x7f && byte != '%') {
      result += static_cast<char>(byte);
    } else {
      result += {'%', digits[byte >> 4], digits[byte & 15]};
    }
  }
  return result;
}

bool read_text(std::string_view text, std::string& result) {
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '%') {
      result += text[at];
      continue;
    }
    const auto byte = resp::to_number<std::uint8_t>(text.substr(at + 1, 2), 16);
    if (!byte || text.size() - at < 3) return false;
    result += static_cast<char>(*byte);
    at += 2;
  }
  return true;
}

template <class Number>
bool read_number(std::string_view text, Number& result) {
  const auto number = resp::to_number<Number>(text);
  result = number.value_or(0);
  return number.has_value();
}

bool read_mark(std::string_view text, bool& result) {
  result = text == "1";
  return result;
}

/// A member of config::Layout. It is stored unless it is 0, so a new one leaves other rules' lines alone.
struct LayoutField {
  std::string_view name;
  bool (*read)(std::string_view, config::Layout&);
  std::string (*show)(const config::Layout&);
};

template <auto member>
constexpr LayoutField number_field(std::string_view name) {
  return {name,
          [](std::string_view text, config::Layout& layout) { return read_number(text, layout.*member); },
          [](const config::Layout& layout) {
            return layout.*member == 0 ? std::string{} : std::to_string(layout.*member);
          }};
}

constexpr std::array layout_fields{
    number_field<&config::Layout::buckets>("buckets"),
    number_field<&config::Layout::part_size>("part_size"),
    number_field<&config::Layout::copies>("copies"),
    number_field<&config::Layout::segment>("segment"),
    number_field<&config::Layout::shards>("shards"),
    number_field<&config::Layout::hashes>("hashes"),
    number_field<&config::Layout::expected_keys>("expected_keys"),
    LayoutField{
        "separator",
        [](std::string_view text, config::Layout& layout) { return read_text(text, layout.separator); },
        [](const config::Layout& layout) { return escaped(layout.separator); }},
};

bool read_field(std::string_view name, std::string_view value, RecordedRule& rule) {
  if (name == "number") return read_number(value, rule.number);
  if (name == "name") return read_text(value, rule.name);
  if (name == "since") return read_number(value, rule.since);
  if (name == "match") return read_text(value, rule.match.emplace_back());
  if (name == "except") return read_text(value, rule.except.emplace_back());
  if (name == "migrated") return read_mark(value, rule.migrated);
  if (name == "mirrored") return read_mark(value, rule.mirrored);
  if (name == "closed") return read_mark(value, rule.closed);
  if (name == "state") {
    const auto* found = std::ranges::find(state_names, value);
    rule.state = static_cast<RuleState>(found - state_names.begin());
    return found != state_names.end();
  }
  if (name == "strategy") {
    rule.strategy = config::strategy_named(value).value_or(config::Strategy::none);
    return rule.strategy != config::Strategy::none;
  }
  const auto* field = std::ranges::find(layout_fields, name, &LayoutField::name);
  return field != layout_fields.end() && field->read(value, rule.layout);
}

/// Whether the strategy has every setting that it cannot do without.
bool is_complete(const RecordedRule& rule) {
  const config::Layout defaults = config::default_rule(rule.strategy).layout;
  return rule.number != 0 && !rule.name.empty() && !rule.match.empty() &&
         rule.strategy != config::Strategy::none &&
         std::ranges::all_of(layout_fields, [&](const LayoutField& field) {
           return field.show(defaults).empty() || !field.show(rule.layout).empty();
         });
}

io::Result<Record> refusal(const std::string& cause) {
  return {std::nullopt,
          io::Failure{"ERR the cluster's record of rules, " + std::string{record_key} + ", " + cause}};
}

io::Result<Record> newer(const std::string& what) {
  return refusal("has " + what + ", which this keyfan does not know; run the newer keyfan that wrote it");
}

io::Result<Record> damaged(std::string_view line) {
  return refusal("is damaged at " + io::quoted(line) + "; restore it from a backup");
}

}  // namespace

std::string_view name_of(RuleState state) { return state_names.at(static_cast<std::size_t>(state)); }

io::Failure lost_record(std::string_view finding) {
  const std::string cause = "is lost or out of date, and " + std::string{finding} +
                            "; put the rule back in the file as it was, or restore the record from a backup";
  return {io::Fault::Kind::lost_record, refusal(cause).failure.message};
}

io::Result<Record> Record::parse(std::string_view text) {
  const std::string_view first_line = resp::next_word(text, '\n');
  std::string_view head = first_line;
  if (resp::next_word(head) != magic) return damaged(first_line);
  if (const auto found = resp::next_word(head); found != format) return newer("format " + io::quoted(found));
  Record record;
  if (!read_number(resp::next_word(head), record.version)) return damaged(first_line);

  std::unordered_set<std::uint32_t> numbers;
  while (!text.empty()) {
    const std::string_view line = resp::next_word(text, '\n');
    if (line.starts_with(goal_field)) {
      if (!read_number(line.substr(goal_field.size()), record.goal)) return damaged(line);
      continue;
    }
    RecordedRule& rule = record.rules.emplace_back();
    for (std::string_view words = line; !words.empty();) {
      const std::string_view word = resp::next_word(words);
      std::string_view value = word;
      const std::string_view name = resp::next_word(value, '=');
      if (!read_field(name, value, rule))
        return newer(io::quoted(word) + " in rule " + io::quoted(rule.name));
    }
    if (!is_complete(rule) || !numbers.insert(rule.number).second) return damaged(line);
  }
  return {std::move(record), {}};
}

std::string Record::text() const {
  std::string body;
  if (goal != 0) body.append(goal_field).append(std::to_string(goal)).append("\n");
  for (const RecordedRule& rule : rules) {
    body += "number=" + std::to_string(rule.number) + " name=" + escaped(rule.name);
    body.append(" state=").append(name_of(rule.state)).append(" since=").append(std::to_string(rule.since));
    body.append(" strategy=").append(config::name_of(rule.strategy));
    for (const std::string& glob : rule.match) body += " match=" + escaped(glob);
    for (const std::string& glob : rule.except) body += " except=" + escaped(glob);
    for (const LayoutField& field : layout_fields) {
      const std::string value = field.show(rule.layout);
      if (!value.empty()) body.append(" ").append(field.name).append("=").append(value);
    }
    if (rule.migrated) body += " migrated=1";
    if (rule.mirrored) body += " mirrored=1";
    if (rule.closed) body += " closed=1";
    body += '\n';
  }
  // After a flush, two proxies may each count up to the same version.
  return std::string{magic} + ' ' + std::string{format} + ' ' + std::to_string(version) + ' ' +
         std::to_string(XXH3_64bits(body.data(), body.size())) + '\n' + body;
}

}  // namespace keyfan::rules
