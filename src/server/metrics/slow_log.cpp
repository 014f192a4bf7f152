#include "server/metrics/slow_log.hpp"

#include <algorithm>
#include <array>
#include <atomic>

#include "resp/words.hpp"

namespace keyfan::server::metrics {
namespace {

// Redis's limits.
constexpr std::size_t most_words = 32;
constexpr std::size_t longest_word = 128;

std::atomic<std::int64_t> next_id = 0;

/// A command whose words may hold a password, after the first few.
struct Secretive {
  std::string_view name;
  std::size_t open_words;
};
constexpr std::array secretive{Secretive{"auth", 1}, Secretive{"hello", 2}, Secretive{"acl", 2},
                               Secretive{"config", 3}, Secretive{"migrate", 6}};

std::size_t open_words(resp::Words words) {
  for (const Secretive& command : secretive) {
    if (resp::is(words[0], command.name)) return command.open_words;
  }
  return words.size();
}

void cut(resp::Words words, std::vector<std::string>& shown) {
  const std::size_t open = open_words(words);
  shown.resize(std::min(words.size(), most_words));
  for (std::size_t i = 0; i < shown.size(); ++i) {
    const std::string_view word = i < open ? words[i] : "(redacted)";
    shown[i] = word.substr(0, longest_word);
    if (word.size() > longest_word)
      shown[i] += "... (" + std::to_string(word.size() - longest_word) + " more bytes)";
  }
  if (words.size() > most_words)
    shown.back() = "... (" + std::to_string(words.size() - most_words + 1) + " more arguments)";
}

}  // namespace

void SlowLog::use(const config::SlowLog& settings) {
  length_ = settings.length;
  slower_than_ = length_ > 0 ? io::Duration{settings.slower_than} : io::Duration::max();
  const std::scoped_lock lock{mutex_};
  if (entries_.size() > length_) entries_.resize(length_);
}

void SlowLog::add(const Facts& facts, std::string_view request, std::string_view client_address,
                  std::string_view client_name) {
  if (resp::RequestParser{}.parse(request, parsed_) != resp::RequestParser::Status::command) return;
  const std::scoped_lock lock{mutex_};
  Entry entry;
  if (entries_.size() == length_) {
    entry = std::move(entries_.back());
    entries_.pop_back();
  }
  entry.id = next_id++;
  entry.facts = facts;
  cut(parsed_.words, entry.words);
  entry.client_address = client_address;
  entry.client_name = client_name.substr(0, longest_word);
  entries_.push_front(std::move(entry));
}

std::vector<SlowLog::Entry> SlowLog::latest(std::size_t most) const {
  const std::scoped_lock lock{mutex_};
  return {entries_.begin(), entries_.begin() + static_cast<std::ptrdiff_t>(std::min(most, entries_.size()))};
}

std::size_t SlowLog::size() const {
  const std::scoped_lock lock{mutex_};
  return entries_.size();
}

void SlowLog::reset() {
  const std::scoped_lock lock{mutex_};
  entries_.clear();
}

}  // namespace keyfan::server::metrics
