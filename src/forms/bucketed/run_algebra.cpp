#include <algorithm>

#include "forms/bucketed/whole.hpp"
#include "forms/stores/staging.hpp"

namespace keyfan::bucketed {
namespace {

const cluster::Script if_asked_script{
    "",
#include "forms/bucketed/store_in_place.lua.inc"
};

constexpr std::size_t page_size = 4096;
/// Times that writers may bring new members before the other operands are copied whole.
constexpr int most_rounds = 8;

/// A STORE onto one of its own sources, which is not split.
///
/// Where the result can only have members of the destination, a much bigger operand is not copied whole, but
/// asked about those. Redis then runs the command only if the destination has gained no other.
class InPlace {
 public:
  InPlace(Engine& engine, const Call& call)
      : engine_(engine), call_(call), staging_(engine, call, call.words, call.key()) {}

  Reply run() { return staging_.tidy_after(stage_and_run()); }

 private:
  Reply stage_and_run() {
    std::vector<std::string_view> keys;
    for (std::size_t i = 1; i < call_.keys.size(); ++i) keys.push_back(call_.key(i));
    const std::string& name = call_.spec->name;
    operands_ = co_await Operand::open_all(engine_, keys, name.starts_with('z'));
    const auto own = std::ranges::find(keys, call_.key());
    const std::uint64_t own_size = operands_[own - keys.begin()].size();
    const bool only_removes =
        name.ends_with("interstore") || (name.ends_with("diffstore") && own == keys.begin());

    std::vector<std::size_t> big;
    for (std::size_t i = 0; i < keys.size(); ++i) {
      if (keys[i] == call_.key()) continue;
      staging_.replace(word_of(i), type_of(i).length, type_of(i).add);
      if (only_removes && operands_[i].size() > page_size + 2 * own_size) {
        big.push_back(i);
      } else {
        co_await copy_whole(i);
      }
    }
    if (!big.empty()) staging_.replace(call_.words.size(), sets.length, sets.add);
    for (int round = 0; !big.empty() && round < most_rounds; ++round) {
      const resp::Value reply = co_await staging_.run(if_asked_script);
      if (reply.items.empty()) co_return resp::integer(reply.integer);
      for (std::span rest{reply.items}; !rest.empty(); rest = rest.subspan(std::min(rest.size(), page_size)))
        co_await ask(big, rest.first(std::min(rest.size(), page_size)));
    }
    for (const std::size_t i : big) co_await copy_whole(i);
    co_return co_await staging_.run();
  }

  [[nodiscard]] std::size_t word_of(std::size_t operand) const { return call_.keys[operand + 1].word; }
  [[nodiscard]] const Collection& type_of(std::size_t operand) const {
    return operands_[operand].is_sorted() ? zsets : sets;
  }

  io::Task<> copy_whole(std::size_t operand) {
    while (!operands_[operand].at_end()) {
      const std::vector<Member> page = co_await operands_[operand].page();
      std::vector<std::string_view> words;
      for (const Member& member : page) append_element(type_of(operand), member.name, member.score, words);
      co_await staging_.add(word_of(operand), words);
    }
    co_return {};
  }

  /// Copies what these operands have of the members.
  io::Task<> ask(const std::vector<std::size_t>& operands, std::span<const resp::Value> names) {
    std::vector<Member> members;
    std::vector<std::string_view> asked;
    for (const resp::Value& name : names) {
      members.push_back({name.text, {}});
      asked.emplace_back(name.text);
    }
    for (const std::size_t operand : operands) {
      const auto scores = co_await operands_[operand].look_up(members);
      std::vector<std::string_view> words;
      for (std::size_t i = 0; i < members.size(); ++i) {
        const std::optional<std::string>& score = scores[i];
        if (score) append_element(type_of(operand), members[i].name, *score, words);
      }
      co_await staging_.add(word_of(operand), words);
    }
    co_return co_await staging_.add(call_.words.size(), asked);
  }

  Engine& engine_;
  const Call& call_;
  stores::Staging staging_;
  std::vector<Operand> operands_;
};

Reply in_place(Engine& engine, Call call) {
  InPlace command{engine, call};
  co_return co_await command.run();
}

}  // namespace

Reply run_algebra(Engine& engine, Call call, Compute compute) {
  if (call.spec->read_only || !stores::reads_destination(call))
    co_return co_await compute(engine, call, nullptr);
  const auto held = [&](stores::Hold& hold) { return compute(engine, call, &hold); };
  const auto plain = [&] { return in_place(engine, call); };
  co_return co_await stores::onto_own_source(engine, call, held, plain);
}

}  // namespace keyfan::bucketed
