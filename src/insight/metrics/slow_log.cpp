#include "insight/metrics/slow_log.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <iterator>

#include "resp/request_parser.hpp"
#include "resp/words.hpp"
#include "rules/database.hpp"

namespace keyfan::metrics {
namespace {

// Redis's limits.
constexpr std::size_t most_words = 32;
constexpr std::size_t longest_word = 128;
/// A longer request is cut to those limits at once, so that an entry stays small.
constexpr std::size_t longest_request = most_words * longest_word;

std::atomic<std::int64_t> next_id = 0;

/// A command whose words may hold a password, after the first few.
struct Secretive {
  std::string_view name;
  std::size_t open_words;
};
constexpr std::array secretive{Secretive{"auth", 1}, Secretive{"hello", 2}, Secretive{"acl", 2},
                               Secretive{"config", 3}, Secretive{"migrate", 6}};

void cut(std::string_view request, std::vector<std::string>& shown) {
  const std::vector<std::string_view> words = resp::words_of(request);
  const std::size_t open = open_words(words);
  shown.resize(std::min(words.size(), most_words));
  for (std::size_t i = 0; i < shown.size(); ++i) {
    const std::string_view word = i < open ? Database::shown(words[i]) : "(redacted)";
    shown[i] = word.substr(0, longest_word);
    if (word.size() > longest_word)
      shown[i] += "... (" + std::to_string(word.size() - longest_word) + " more bytes)";
  }
  if (words.size() > most_words)
    shown.back() = "... (" + std::to_string(words.size() - most_words + 1) + " more arguments)";
}

}  // namespace

std::size_t open_words(resp::Words words) {
  for (const Secretive& command : secretive) {
    if (resp::is(words[0], command.name)) return command.open_words;
  }
  return words.size();
}

void SlowLog::use(const config::SlowLog& settings) {
  length_ = settings.length;
  slower_than_ = length_ > 0 ? io::Duration{settings.slower_than} : io::Duration::max();
  const std::scoped_lock lock{mutex_};
  if (entries_.size() > length_) entries_.resize(length_);
}

void SlowLog::add(const Facts& facts, std::string_view request, std::string_view client_address,
                  std::string_view client_name) {
  if (request.empty()) return;
  const std::scoped_lock lock{mutex_};
  if (entries_.size() < length_) entries_.emplace_back();
  entries_.splice(entries_.begin(), entries_, std::prev(entries_.end()));
  auto& [entry, kept] = entries_.front();
  entry.id = next_id++;
  entry.facts = facts;
  entry.client_address = client_address;
  entry.client_name = client_name.substr(0, longest_word);
  if (request.size() <= longest_request) return kept.assign(request.begin(), request.end());
  kept.clear();
  cut(request, entry.words);
}

std::vector<SlowLog::Entry> SlowLog::latest(std::size_t most) const {
  std::vector<Kept> copies;
  {
    const std::scoped_lock lock{mutex_};
    std::copy_n(entries_.begin(), std::min(most, entries_.size()), std::back_inserter(copies));
  }
  std::vector<Entry> entries;
  for (auto& [entry, request] : copies) {
    if (!request.empty()) cut({request.data(), request.size()}, entry.words);
    entries.push_back(std::move(entry));
  }
  return entries;
}

std::size_t SlowLog::size() const {
  const std::scoped_lock lock{mutex_};
  return entries_.size();
}

void SlowLog::reset() {
  const std::scoped_lock lock{mutex_};
  entries_.clear();
}

}  // namespace keyfan::metrics
