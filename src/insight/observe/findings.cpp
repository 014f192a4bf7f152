#include "insight/observe/findings.hpp"

#include <utility>

namespace keyfan::observe {
namespace {

std::size_t hash_of(std::string_view key) { return std::hash<std::string_view>{}(key); }

}  // namespace

void Findings::note_refusal(const std::string& command) {
  const std::scoped_lock lock{mutex_};
  ++found_.refusals[command];
}

void Findings::note_use(const insight::WholeUse& use) {
  const std::string command = use.text();
  const std::scoped_lock lock{mutex_};
  ++(use.is_sure() ? found_.whole_uses : found_.scripts)[command];
}

void Findings::note_whole(std::string_view key, const insight::WholeUse& use) {
  const std::scoped_lock lock{mutex_};
  const auto big = big_.find(hash_of(key));
  if (big == big_.end() || std::exchange(big->second.is_whole, true)) return;
  if (++found_.whole_keys <= most_named)
    found_.whole_examples.emplace_back(key.substr(0, longest_name), use.text());
}

void Findings::note_big(std::string_view key, parts::Kind kind) {
  const std::scoped_lock lock{mutex_};
  if (big_.size() == most_counted || !big_.emplace(hash_of(key), BigKey{kind}).second) return;
  if (++found_.big_keys <= most_named) found_.examples.emplace_back(key.substr(0, longest_name));
}

std::optional<parts::Kind> Findings::kind_of(std::string_view key) const {
  const std::scoped_lock lock{mutex_};
  const auto big = big_.find(hash_of(key));
  return big == big_.end() ? std::nullopt : std::optional{big->second.kind};
}

Findings::Summary Findings::summary() const {
  const std::scoped_lock lock{mutex_};
  Summary all = found_;
  all.commands = commands_.load();
  return all;
}

std::int64_t total(const Findings::Counts& counts) {
  std::int64_t sum = 0;
  for (const auto& [command, count] : counts) sum += count;
  return sum;
}

}  // namespace keyfan::observe
