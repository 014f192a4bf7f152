#include "migrate/estimate.hpp"

#include <algorithm>
#include <array>
#include <iostream>
#include <numeric>
#include <set>

#include "config/bigness.hpp"
#include "forms/fields/field_form.hpp"
#include "forms/splitting/introspection.hpp"
#include "forms/splitting/split_form.hpp"
#include "insight/advice/probe.hpp"
#include "insight/advice/wording.hpp"
#include "io/log.hpp"
#include "migrate/forms.hpp"
#include "migrate/move_out.hpp"
#include "migrate/sweep.hpp"

namespace keyfan::migration {
namespace {

using cluster::Command;
using parts::Kind;

/// What Redis spends on a short string key beyond its name and value.
constexpr std::uint64_t key_overhead = 56;

class Estimate {
 public:
  Estimate(Run& run, const Plan& plan) : run_(run), plan_(plan), fates_(plan, run.engine.rules(), run.goal) {}

  io::Task<> take() {
    Sweep job{"keys that would move", false,
              [this](std::vector<std::string> names) { return work_for(std::move(names)); }};
    co_await sweep(run_, std::move(job));
    co_return {};
  }

  void print() const {
    Amount all;
    for (const auto& [heading, amount] : amounts_) {
      std::cout << "rule " << io::quoted(heading.first) << ": " << advice::counted(amount.keys, "key")
                << " to " << heading.second << ", " << advice::size_text(amount.bytes) << '\n';
      all.keys += amount.keys;
      all.bytes += amount.bytes;
    }
    std::cout << "in all: " << advice::counted(all.keys, "key") << " to move, "
              << advice::size_text(all.bytes) << '\n'
              << "extra memory needed: about "
              << advice::size_text(std::accumulate(largest_.begin(), largest_.end(), growth_))
              << "\nthis was a dry run; nothing has changed\n";
  }

 private:
  struct Amount {
    std::uint64_t keys = 0;
    std::uint64_t bytes = 0;
  };

  io::Task<std::vector<io::Task<>>> work_for(std::vector<std::string> names) {
    std::vector<io::Task<>> work;
    for (const std::string& key : names) {
      if (fates_.leaves(key) != nullptr || fates_.enters(key) != nullptr)
        work.push_back(run_.move(key, [this, key] { return weigh(key); }));
    }
    const std::vector<std::string> keys = co_await leaving_fields(run_, plan_, fates_, std::move(names));
    for (const std::string& key : keys)
      work.push_back(run_.move(key, [this, key] { return weigh_field(key); }));
    co_return std::move(work);
  }

  void add(const LiveRule& rule, std::string action, std::uint64_t bytes) {
    Amount& amount = amounts_[{rule.name, std::move(action)}];
    ++amount.keys;
    amount.bytes += bytes;
  }

  /// A key exists twice while it moves.
  void add_copied(const LiveRule& rule, std::string action, std::uint64_t bytes) {
    add(rule, std::move(action), bytes);
    largest_.insert(bytes);
    if (largest_.size() > keys_at_once) largest_.erase(largest_.begin());
  }

  /// 0 if the key has changed, or the cluster does not tell.
  io::Task<std::uint64_t> number(Command question) {
    const resp::Value reply = co_await cluster::try_call(run_.sender(), std::move(question));
    co_return static_cast<std::uint64_t>(reply.integer);
  }

  io::Task<std::uint64_t> bytes_of(parts::Seen seen) {
    const std::array<std::string_view, 3> words{"MEMORY", "USAGE", seen->key};
    Command question{cluster::slot_of(seen->key), words};
    if (!seen->descriptor) co_return co_await number(std::move(question));
    const Call call{run_.engine.commands()->find(words), words};
    if (call.spec == nullptr) co_return 0;
    auto reply = co_await io::attempt(introspection::of_split_key(run_.engine, call, seen));
    co_return reply ? resp::Value::parse(*reply).integer : 0;
  }

  io::Task<std::uint64_t> length_of(std::string key, const LiveRule& rule) {
    // A read of a draining rule's key would write its string.
    if (traits_of(&rule).is_hosted) {
      const resp::Value length = co_await hosted_form().on_field(run_.engine, "HSTRLEN", key, rule);
      co_return length.integer;
    }
    std::vector<std::string> question{"STRLEN", key};
    const resp::Frame reply = co_await run_.engine.step(std::move(question));
    co_return resp::Value::parse(reply).integer;
  }

  io::Task<> weigh_field(std::string key) {
    const LiveRule& rule = *fates_.leaves(key);
    const std::uint64_t length = co_await length_of(key, rule);
    const std::uint64_t bytes = key.size() + length;
    add(rule, "make plain", bytes);
    growth_ += bytes + key_overhead;
    co_return {};
  }

  io::Task<> weigh(std::string key) {
    const parts::Seen seen = co_await run_.engine.store().look(key);
    const LiveRule* next = fates_.enters(key);
    if (!seen->descriptor) {
      if (next != nullptr) co_await weigh_plain(seen, *next);
      co_return {};
    }
    const Kind kind = seen->descriptor->layout.kind;
    const LiveRule* old = fates_.leaves(key, kind);
    const bool reshapes = serves(next, kind) && split_form(kind).misfits(*seen->descriptor, *next);
    if (old == nullptr && !reshapes) co_return {};
    const std::uint64_t bytes = co_await bytes_of(seen);
    if (old == nullptr) {
      add_copied(*next, "reshape", bytes);
    } else if (kind == Kind::bloom) {
      add(*old, "drop", bytes);
    } else {
      add_copied(*old, "make plain", bytes);
    }
    co_return {};
  }

  io::Task<> weigh_plain(parts::Seen seen, const LiveRule& rule) {
    const Form& form = form_of(rule);
    const std::optional<Kind> kind = parts::kind_named(seen->type);
    if (!form.splits_kind(kind) && !(form.packs && kind == Kind::string)) co_return {};
    const std::uint64_t length =
        co_await number(Command::on_key(advice::length_command(seen->type), seen->key));
    const std::uint64_t bytes = co_await bytes_of(seen);
    if (form.splits) {
      const bool is_big = config::Bigness{rule}.of(kind == Kind::string, length, bytes) > 1;
      if (is_big && seen->kept_whole_by.empty()) add_copied(rule, "split", bytes);
    } else if (!seen->expires && field_form(&rule)->takes(rule, seen->key, length)) {
      add(rule, form.is_hosted ? "group" : "pack", bytes);
    }
    co_return {};
  }

  Run& run_;
  const Plan& plan_;
  Fates fates_;
  std::map<std::pair<std::string, std::string>, Amount> amounts_;  ///< By rule and action.
  std::multiset<std::uint64_t> largest_;                           ///< Of the keys that are copied.
  std::uint64_t growth_ = 0;
};

}  // namespace

io::Task<> print_estimate(Run& run, const Plan& plan) {
  Estimate estimate{run, plan};
  co_await estimate.take();
  estimate.print();
  co_return {};
}

}  // namespace keyfan::migration
