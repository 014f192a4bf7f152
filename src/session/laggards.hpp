#pragma once

#include <memory>
#include <vector>

#include "io/signal.hpp"
#include "session/worker.hpp"

namespace keyfan::server {

/// How long one node may keep the others' answers waiting. A frozen one would take the whole timeout.
constexpr std::chrono::milliseconds laggards_grace{500};

/// Tasks that run at once, and may outlive the command that started them.
template <class T>
struct Race {
  std::vector<io::Result<T>> results;
  std::size_t running = 0;
  std::size_t succeeded = 0;
  bool is_over = false;
  io::Signal news;
};

template <class T>
io::Task<> take_part(std::shared_ptr<Race<T>> race, std::size_t place, io::Task<T> task) {
  io::Result<T> result = co_await io::attempt(std::move(task));
  race->succeeded += result ? 1 : 0;
  race->results[place] = std::move(result);
  --race->running;
  race->news.give();
  co_return {};
}

/// Once `needed` of the tasks have succeeded, the others get only the grace. A late one has no value.
template <class T>
io::Task<std::vector<io::Result<T>>> without_laggards(Worker& worker, std::vector<io::Task<T>> tasks,
                                                      std::size_t needed) {
  const auto race = std::make_shared<Race<T>>();
  race->results.resize(tasks.size());
  race->running = tasks.size();
  for (std::size_t i = 0; i < tasks.size(); ++i) worker.spawn(take_part(race, i, std::move(tasks[i])));
  while (race->running > 0 && race->succeeded < needed) co_await race->news.wait();
  if (race->running > 0) {
    worker.loop().after(laggards_grace, [weak = std::weak_ptr{race}] {
      if (const auto late = weak.lock()) {
        late->is_over = true;
        late->news.give();
      }
    });
  }
  while (race->running > 0 && !race->is_over) co_await race->news.wait();
  co_return race->results;
}

}  // namespace keyfan::server
