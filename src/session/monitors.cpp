#include "session/monitors.hpp"

#include <spdlog/fmt/fmt.h>

#include "io/log.hpp"
#include "session/session.hpp"
#include "session/worker.hpp"

namespace keyfan::server {

/// One client's lines on their way to its thread.
struct Monitor {
  Monitor(Worker& its_worker, std::int64_t its_session) : worker(its_worker), session(its_session) {}

  Worker& worker;
  const std::int64_t session;
  std::mutex mutex;
  /// Each with its database.
  std::vector<std::pair<unsigned, std::shared_ptr<const std::string>>> lines;
  std::size_t bytes = 0;
};

namespace {

/// As for a subscriber.
constexpr std::size_t most_unread = std::size_t{32} << 20;

/// As Redis's `sdscatrepr`.
void append_quoted(std::string& line, std::string_view word) {
  constexpr std::string_view special = "\\\"\n\r\t\a\b";
  line += " \"";
  for (const char c : word) {
    if (const std::size_t place = special.find(c); place != std::string_view::npos) {
      line += {'\\', "\\\"nrtab"[place]};
    } else if (c >= ' ' && c <= '~') {
      line += c;
    } else {
      fmt::format_to(std::back_inserter(line), "\\x{:02x}", static_cast<unsigned char>(c));
    }
  }
  line += '"';
}

std::string line_for(Session& sender, unsigned database, std::string_view request) {
  const auto micros =
      std::chrono::floor<std::chrono::microseconds>(std::chrono::system_clock::now().time_since_epoch())
          .count();
  std::string line =
      fmt::format("+{}.{:06} [{} {}]", micros / 1'000'000, micros % 1'000'000, database, sender.address());
  const std::vector<std::string_view> words = resp::words_of(request);
  const std::size_t open = metrics::open_words(words);
  for (std::size_t i = 0; i < words.size(); ++i) append_quoted(line, i < open ? words[i] : "(redacted)");
  return line += "\r\n";
}

/// On the monitor's own thread.
void deliver(Monitor& monitor) {
  std::unique_lock lock{monitor.mutex};
  const auto lines = std::exchange(monitor.lines, {});
  const std::size_t bytes = std::exchange(monitor.bytes, 0);
  lock.unlock();

  const auto found = monitor.worker.sessions().find(monitor.session);
  if (found == monitor.worker.sessions().end() || found->second->monitor.get() != &monitor) return;
  Session& session = *found->second;
  if (session.channel().unsent() + bytes > most_unread) {
    io::log_warning("closing client " + std::to_string(session.id()) +
                    ": it does not read what MONITOR shows fast enough");
    session.monitor = nullptr;
    return session.kill();
  }
  for (const auto& [database, line] : lines) {
    if (session.client.user->may_use(database)) session.push(io::Bytes::copy(*line));
  }
}

}  // namespace

std::shared_ptr<Monitor> Monitors::add(Session& session) {
  auto monitor = std::make_shared<Monitor>(session.worker(), session.id());
  const std::scoped_lock lock{mutex_};
  all_.push_back(monitor);
  any_ = true;
  return monitor;
}

void Monitors::show(Session& sender, unsigned database, std::string_view request) {
  const auto line = std::make_shared<const std::string>(line_for(sender, database, request));
  const std::scoped_lock lock{mutex_};
  std::erase_if(all_, std::mem_fn(&std::weak_ptr<Monitor>::expired));
  any_ = !all_.empty();
  for (const std::weak_ptr<Monitor>& each : all_) {
    const std::shared_ptr<Monitor> monitor = each.lock();
    if (!monitor) continue;
    const std::scoped_lock own{monitor->mutex};
    if (monitor->bytes == 0) monitor->worker.loop().post([monitor] { deliver(*monitor); });
    monitor->bytes += line->size();
    if (monitor->bytes <= most_unread) monitor->lines.emplace_back(database, line);
  }
}

}  // namespace keyfan::server
