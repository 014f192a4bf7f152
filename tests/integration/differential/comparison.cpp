#include "integration/differential/comparison.hpp"

#include <algorithm>
#include <set>
#include <utility>

namespace keyfan::test::differential {
namespace {

constexpr std::size_t history_length = 40;
constexpr std::int64_t year_2100 = 4102444800;

const Form exact_form{1, ""};
const Form deadline_form{1, "", Check::millis};
const Form members_form{1, "", Check::unordered};
const Form pairs_form{1, "", Check::unordered, 2};

using Items = std::multiset<std::vector<std::string>>;

void flatten(const Reply& reply, std::vector<std::string>& strings) {
  if (reply.type == Reply::Type::bulk || reply.type == Reply::Type::real) strings.push_back(reply.text);
  for (const Reply& element : reply.elements) flatten(element, strings);
}

Items items_of(const Reply& reply, std::size_t item_size) {
  std::vector<std::string> strings;
  flatten(reply, strings);
  Items items;
  for (std::size_t i = 0; i < strings.size(); i += item_size) {
    items.emplace(strings.begin() + i, strings.begin() + std::min(i + item_size, strings.size()));
  }
  return items;
}

bool same_shape(const Reply& a, const Reply& b) {
  return a.type == b.type && std::ranges::equal(a.elements, b.elements, same_shape);
}

bool is_valid_pick(const Step& step, const Reply& reply, const Reply& population) {
  const Items picked = items_of(reply, step.form->item_size);
  const Items all = items_of(population, step.form->item_size);
  const bool may_repeat = step.words.size() > 2 && step.words[2].starts_with('-');
  return std::ranges::all_of(picked, [&](const auto& item) {
    return all.contains(item) && (may_repeat || picked.count(item) == 1);
  });
}

/// Codes (-1, -2) and deadlines that were given as dates must be equal; the rest depends on when it was sent.
bool same_time(const Step& step, std::int64_t actual, std::int64_t expected) {
  const std::int64_t per_second = step.form->check == Check::millis ? 1000 : 1;
  const bool is_deadline = step.words[0].ends_with("TIME") || step.words[0].ends_with("time");
  if (actual < 0 || expected < 0 || (is_deadline && expected >= year_2100 * per_second))
    return actual == expected;
  return std::abs(actual - expected) <= patience / 1s * per_second;
}

bool agree(const Step& step, const Reply& actual, const Reply& expected, const Reply& population) {
  if (actual == expected) return true;
  if (expected.is_error() || !same_shape(actual, expected)) return false;
  switch (step.form->check) {
    case Check::unordered:
      return items_of(actual, step.form->item_size) == items_of(expected, step.form->item_size);
    case Check::pick:
      return is_valid_pick(step, actual, population);
    case Check::seconds:
    case Check::millis:
      if (!expected.elements.empty()) {
        return std::ranges::equal(actual.elements, expected.elements, [&](const Reply& a, const Reply& b) {
          return same_time(step, a.integer(), b.integer());
        });
      }
      return same_time(step, actual.integer(), expected.integer());
    default:
      return false;
  }
}

/// The first error, or the distinct items of all pages in sorted order.
Reply scan_to_end(Client& client, Step step) {
  Items items;
  do {
    const Reply page = client(step.words);
    if (page.is_error()) return page;
    items.merge(items_of(page[1], step.form->item_size));
    step.words[2] = page[0].text;
  } while (step.words[2] != "0");

  Array sorted;
  for (auto item = items.begin(); item != items.end(); item = items.upper_bound(*item)) {
    for (const std::string& string : *item) sorted.add(string);
  }
  return {Reply::Type::array, "", sorted.elements};
}

}  // namespace

Comparison::Comparison(Client subject, Client reference)
    : subject_(std::move(subject)), reference_(std::move(reference)) {}

void Comparison::run(const std::vector<Step>& steps) {
  auto start = steps.begin();
  for (auto step = start; step != steps.end(); ++step) {
    if (step->form->check != Check::scan) continue;
    run_pipeline({start, step});
    judge(*step, scan_to_end(subject_, *step), scan_to_end(reference_, *step), {});
    start = step + 1;
  }
  run_pipeline({start, steps.end()});
}

void Comparison::run_as_transaction(std::vector<Step> steps) {
  std::erase_if(steps, [](const Step& step) { return step.form->check == Check::scan; });
  std::vector<Command> commands{{"MULTI"}};
  // The reference lists a pick's population just after it.
  std::vector<Command> for_reference = commands;
  for (const Step& step : steps) {
    commands.push_back(step.words);
    Command listing{"PING"};
    if (step.form->check == Check::pick && step.words.size() > 1) {
      listing = step.form->population;
      listing.insert(listing.begin() + 1, step.words[1]);
    }
    for_reference.insert(for_reference.end(), {step.words, listing});
  }
  commands.push_back({"EXEC"});
  for_reference.push_back({"EXEC"});
  const Reply actual = subject_.pipeline(commands).back();
  const Reply expected = reference_.pipeline(for_reference).back();
  history_.emplace_back("MULTI");
  if (expected.is_error() || actual.elements.size() != steps.size()) {
    for (const Step& step : steps) judge(step, {}, {}, {});
    return judge({{"EXEC"}, &exact_form}, actual, expected, {});
  }
  for (std::size_t i = 0; i < steps.size(); ++i)
    judge(steps[i], actual[i], expected[2 * i], expected[2 * i + 1]);
  history_.emplace_back("EXEC");
}

void Comparison::run_exact(const Command& words) { run({{words, &exact_form}}); }

void Comparison::audit(const std::string& key) {
  const std::map<std::string, Step> whole_value = {
      {"none", {{"EXISTS", key}, &exact_form}},
      {"string", {{"GET", key}, &exact_form}},
      {"hash", {{"HGETALL", key}, &pairs_form}},
      {"set", {{"SMEMBERS", key}, &members_form}},
      {"zset", {{"ZRANGE", key, "0", "-1", "WITHSCORES"}, &exact_form}},
      {"list", {{"LRANGE", key, "0", "-1"}, &exact_form}},
      {"stream", {{"XRANGE", key, "-", "+"}, &exact_form}},
  };
  const std::string type = reference_("TYPE", key).text;
  run({{{"TYPE", key}, &exact_form}, {{"PEXPIRETIME", key}, &deadline_form}, whole_value.at(type)});
  if (type != "hash") return;
  const std::vector<std::string> fields = reference_("HKEYS", key).strings();
  run({{command("HPEXPIRETIME", key, "FIELDS", fields.size(), fields), &deadline_form}});
}

void Comparison::run_pipeline(std::span<const Step> steps) {
  std::string bytes;
  for (const Step& step : steps) bytes += encode(step.words);
  subject_.send_bytes(bytes);

  for (const Step& step : steps) {
    const Reply expected = reference_(step.words);
    Reply population;
    if (step.form->check == Check::pick) {
      Command listing = step.form->population;
      listing.insert(listing.begin() + 1, step.words[1]);
      population = reference_(listing);
    }
    Reply actual;
    try {
      actual = subject_.read();
    } catch (const std::runtime_error& failure) {
      actual = error(std::string("(no reply: ") + failure.what() + ")");
    }
    judge(step, actual, expected, population);
  }
  if (!steps.empty()) history_.back() += "   (end of a pipeline)";
}

void Comparison::judge(const Step& step, const Reply& actual, const Reply& expected,
                       const Reply& population) {
  std::string line = step.words[0];
  for (const std::string& word : std::span(step.words).subspan(1)) line += " " + quote(word);

  if (!agree(step, actual, expected, population)) {
    std::string report;
    for (const std::string& earlier : history_) report += earlier + "\n";
    throw Difference(report + "\nThe replies to the next command differ:\n" + line + "\nexpected " +
                     to_string(expected) + "\nbut got  " + to_string(actual));
  }
  history_.push_back(line.substr(0, 150) + " -> " + to_string(actual).substr(0, 60));
  if (history_.size() > history_length) history_.pop_front();
}

}  // namespace keyfan::test::differential
