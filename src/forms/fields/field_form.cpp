#include "forms/fields/field_form.hpp"

#include "config/glob.hpp"

namespace keyfan {
namespace listing {

std::string Filter::start() const { return config::split_glob(match.value_or("*")).prefix; }

io::Task<Page> scan(Engine& engine, cluster::Command command) {
  command.via(cluster::Line::bulk);
  resp::Value reply = co_await cluster::call(engine.sender(), std::move(command));
  Page found{.cursor = resp::to_number<std::uint64_t>(reply[0].text).value_or(0)};
  for (resp::Value& name : reply.items.at(1).items) found.keys.push_back(std::move(name.text));
  co_return std::move(found);
}

}  // namespace listing

const FieldForm* field_form(const config::Rule* rule) {
  for (const FieldForm* form : field_forms()) {
    if (rule != nullptr && form->strategy == rule->strategy) return form;
  }
  return nullptr;
}

std::optional<FieldForm::Place> bucket_place(const RuleSet& rules, std::string_view key) {
  const LiveRule* rule = rules.find(key);
  return field_form(rule) == &bucket_form() ? bucket_form().place(*rule, key) : std::nullopt;
}

Reply execute_apart(Engine& engine, Call call) {
  if (call.spec->access == Access::stores) {
    const auto destination = std::ranges::find(call.keys, true, &cluster::KeyPosition::written);
    if (const FieldForm* form = field_form(engine.rules()->find(call.words[destination->word])))
      return form->store(engine, call);
  }
  return call.spec->across(engine, call);
}

}  // namespace keyfan
