#include "io/loop_state.hpp"

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/post.hpp>
#include <filesystem>
#include <thread>

#include "io/fan_out.hpp"
#include "io/log.hpp"

namespace keyfan::io {
namespace {

using Signals = asio::basic_signal_set<Executor>;

void await_signal(const std::shared_ptr<Signals>& signals, std::function<void(int)> action) {
  signals->async_wait([signals, action = std::move(action)](error_code error, int number) {
    if (error) return;
    await_signal(signals, action);
    action(number);
  });
}

void accept(Loop& loop, Acceptor& acceptor, std::function<void(int)> accepted, bool failing = false) {
  acceptor.async_accept([&, failing, accepted = std::move(accepted)](error_code error, Socket socket) {
    if (!acceptor.is_open()) return;
    if (!error) {
      accepted(socket.release());
      return accept(loop, acceptor, accepted);
    }
    // Out of descriptors, most likely. The connection stays in the backlog, so trying at once would spin.
    if (!failing) log_warning("cannot accept connections: " + error.message());
    loop.after(std::chrono::milliseconds{50}, [&, accepted] { accept(loop, acceptor, accepted, true); });
  });
}

}  // namespace

void Loop::State::flush_later(std::shared_ptr<Flushable> socket) {
  unflushed.push_back(std::move(socket));
  if (unflushed.size() > 1) return;
  began = Steady::now();
  asio::post(context, [this] {
    // By index: a flush may make room, which lets its owner write to further sockets.
    for (std::size_t i = 0; i < unflushed.size(); ++i) {  // NOLINT(modernize-loop-convert)
      unflushed[i]->flush();
    }
    unflushed.clear();
    rest();
  });
}

void Loop::State::rest() {
  using namespace std::chrono_literals;
  if (!std::exchange(has_backlog, false) || Steady::now() - began > 150us) return;
  std::this_thread::sleep_for(100us);  // Linux adds up to 50 more.
}

void Loop::State::keep_ticking(std::shared_ptr<Flushable> socket) {
  lingering.push_back(std::move(socket));
  if (lingering.size() == 1) await_tick();
}

void Loop::State::await_tick() {
  ticker.expires_after(std::chrono::milliseconds{1});
  ticker.async_wait([this](error_code) {
    std::erase_if(lingering, [](const auto& socket) { return !socket->tick(); });
    if (!lingering.empty()) await_tick();
  });
}

Loop::Loop() : state_(std::make_unique<State>()) {}
Loop::~Loop() = default;

void Loop::run() {
  const auto keep_running = asio::make_work_guard(state_->context);
  state_->context.run();
  state_->context.restart();
}

void Loop::stop() { state_->context.stop(); }

void Loop::post(std::function<void()> action) {
  asio::post(state_->context, [this, action = std::move(action)] {
    recent_ = now();
    action();
  });
}

void Loop::after(Duration delay, std::function<void()> action) {
  auto run = [this, counter = FanOutCounter::current(), action = std::move(action)] {
    recent_ = now();
    const FanOutCounter::Use use{counter};
    action();
  };
  if (delay <= Duration{}) return asio::post(state_->context, std::move(run));
  auto timer = std::make_shared<Timer>(state_->context, delay);
  timer->async_wait([timer, run = std::move(run)](error_code) { run(); });
}

void Loop::on_signals(std::span<const int> signals, std::function<void(int)> action) {
  auto set = std::make_shared<Signals>(state_->context);
  for (const int number : signals) set->add(number);
  await_signal(set, std::move(action));
}

void Loop::listen(const std::string& host, std::uint16_t port, std::function<void(int)> accepted) {
  try {
    const auto endpoints = Resolver{state_->context}.resolve(host, std::to_string(port));
    accept(*this, state_->acceptors.emplace_back(state_->context, endpoints.begin()->endpoint()),
           std::move(accepted));
  } catch (const boost::system::system_error& error) {
    throw std::runtime_error{error.code().message()};  // Its own text has a path of Boost's source.
  }
}

void Loop::listen(const std::string& path, std::function<void(int)> accepted) {
  using Local = asio::local::stream_protocol;
  try {
    error_code error;
    std::ignore = Local::socket{state_->context}.connect(Local::endpoint{path}, error);
    if (error == asio::error::connection_refused && std::filesystem::is_socket(path))
      std::filesystem::remove(path);
    // A channel needs nothing of a socket's family.
    const int descriptor = Local::acceptor{state_->context, Local::endpoint{path}}.release();
    state_->socket_files.push_back(path);
    accept(*this, state_->acceptors.emplace_back(state_->context, asio::ip::tcp::v4(), descriptor),
           std::move(accepted));
  } catch (const boost::system::system_error& error) {
    throw std::runtime_error{error.code().message()};
  }
}

void Loop::stop_listening() {
  std::error_code ignored;
  for (const std::string& path : std::exchange(state_->socket_files, {}))
    std::filesystem::remove(path, ignored);
  for (Acceptor& acceptor : state_->acceptors) acceptor.close();
}

}  // namespace keyfan::io
