#include "session/users/denial_log.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <chrono>

namespace keyfan::server::users {
namespace {

// Redis's own figures.
constexpr std::size_t most_entries = 128;
constexpr std::int64_t grouping_ms = 60'000;

constexpr std::size_t longest_text = 1024;

std::int64_t now_ms() {
  return std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now().time_since_epoch())
      .count();
}

}  // namespace

void DenialLog::add(Entry entry) {
  for (std::string* text : {&entry.object, &entry.user}) *text = text->substr(0, longest_text);
  entry.created_ms = entry.updated_ms = now_ms();
  const std::scoped_lock lock{mutex_};
  const auto like = std::ranges::find_if(entries_, [&entry](const Entry& other) {
    return other.reason == entry.reason && other.context == entry.context && other.object == entry.object &&
           other.user == entry.user && entry.updated_ms - other.updated_ms < grouping_ms;
  });
  if (like == entries_.end()) {
    entry.id = next_id_++;
  } else {
    entry.count += like->count;
    entry.id = like->id;
    entry.created_ms = like->created_ms;
    entries_.erase(like);
  }
  entries_.push_front(std::move(entry));
  if (entries_.size() > most_entries) entries_.pop_back();
}

resp::Frame DenialLog::latest(std::size_t most, resp::Protocol protocol) const {
  const std::scoped_lock lock{mutex_};
  const std::size_t count = std::min(most, entries_.size());
  resp::Writer out{protocol};
  out.array(count);
  for (std::size_t i = 0; i < count; ++i) {
    const Entry& entry = entries_[i];
    out.map(10)
        .bulk("count")
        .integer(entry.count)
        .bulk("reason")
        .bulk(entry.reason)
        .bulk("context")
        .bulk(entry.context);
    out.bulk("object").bulk(entry.object).bulk("username").bulk(entry.user);
    out.bulk("age-seconds").real(fmt::to_string(static_cast<double>(now_ms() - entry.updated_ms) / 1000));
    out.bulk("client-info").bulk(entry.client).bulk("entry-id").integer(entry.id);
    out.bulk("timestamp-created")
        .integer(entry.created_ms)
        .bulk("timestamp-last-updated")
        .integer(entry.updated_ms);
  }
  return out.take();
}

void DenialLog::reset() {
  const std::scoped_lock lock{mutex_};
  entries_.clear();
}

}  // namespace keyfan::server::users
