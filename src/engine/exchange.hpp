#pragma once

#include <coroutine>
#include <utility>

#include "engine/call.hpp"
#include "io/fan_out.hpp"

namespace keyfan {

constexpr cluster::Line line_for(resp::Protocol protocol) {
  return protocol == resp::Protocol::resp3 ? cluster::Line::resp3 : cluster::Line::resp2;
}

/// A shortcut that a coroutine sends at once, and must then await. It allocates nothing and copies no reply.
class Exchange final : cluster::Request {
 public:
  Exchange(cluster::Sender& sender, const Shortcut& shortcut, bool may_write = false) {
    wire = shortcut.wire;
    slot = shortcut.slot;
    line = shortcut.line;
    preamble = shortcut.preamble;
    patient = shortcut.patient;
    writes = may_write;
    io::FanOutCounter::current().charge(1 + preamble);
    sender.submit(*this);
  }
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  ~Exchange() = default;

  struct Awaiter {
    [[nodiscard]] bool await_ready() const { return !exchange->reply_.empty(); }
    void await_suspend(std::coroutine_handle<> waiting) const { exchange->waiting_ = io::Sleeper{waiting}; }
    [[nodiscard]] io::Bytes await_resume() const { return std::move(exchange->reply_); }
    Exchange* exchange;
  };
  Awaiter reply() { return {this}; }

 private:
  void finish(io::Bytes answer) override {
    reply_ = std::move(answer);
    if (waiting_) waiting_();
  }

  io::Sleeper waiting_;
  io::Bytes reply_;
};

}  // namespace keyfan
