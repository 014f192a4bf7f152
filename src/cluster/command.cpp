#include "cluster/command.hpp"

#include <algorithm>

#include "io/fan_out.hpp"
#include "io/reply_memory.hpp"
#include "io/sha1.hpp"
#include "resp/framer.hpp"

namespace keyfan::cluster {
namespace {

bool only_reads(const Script& script) { return script.text().starts_with("#!lua flags=no-writes"); }

/// Keeps a window of commands in flight until all are answered.
class Batch : public std::suspend_always {
 public:
  Batch(Sender& sender, const std::vector<Command>& commands, std::size_t window)
      : replies(commands.size()),
        sender_(sender),
        commands_(commands),
        flights_(std::min(window, commands.size())) {}

  [[nodiscard]] bool await_ready() const { return flights_.empty(); }
  void await_suspend(std::coroutine_handle<> waiting) {
    waiting_ = io::Sleeper{waiting};
    running_ = flights_.size();
    for (Flight& flight : flights_) send(flight, next_++, false);
  }

  std::vector<resp::Frame> replies;

 private:
  struct Flight final : Request {
    void finish(io::Bytes reply) override { batch->answered(*this, reply.view()); }
    Batch* batch = nullptr;
    std::size_t index = 0;
    bool in_full = false;
  };

  void send(Flight& flight, std::size_t index, bool in_full) {
    flight.index = index;
    flight.in_full = in_full;
    if (!held_back_.empty() || !try_send(flight)) hold_back(flight);
  }

  bool try_send(Flight& flight) {
    io::Ration* ration = ration_for(flight.index);
    if (ration != nullptr && !ration->try_ask(sender_.clock().now())) return false;
    flight.batch = this;
    commands_[flight.index].prepare(flight, flight.in_full);
    tab_.charge(1 + flight.preamble);
    sender_.submit(flight);
    return true;
  }

  void hold_back(Flight& flight) {
    held_back_.push_back(&flight);
    if (held_back_.size() == 1) retry_soon();
  }

  void retry_soon() {
    sender_.clock().after(io::Ration::retry_gap, [this] {
      while (!held_back_.empty() && try_send(*held_back_.back())) held_back_.pop_back();
      if (!held_back_.empty()) retry_soon();
    });
  }

  [[nodiscard]] io::Ration* ration_for(std::size_t index) const {
    return commands_[index].is_bulky() ? tab_.ration() : nullptr;
  }

  void answered(Flight& flight, std::string_view reply) {
    if (io::Ration* ration = ration_for(flight.index)) ration->receive(reply.size());
    if (resp::is_error(reply)) {
      const std::string_view error = resp::payload(reply);
      if (error.starts_with("NOSCRIPT ") && commands_[flight.index].is_script())
        return send(flight, flight.index, true);
      // Each further window would wait out the timeout anew.
      if (flight.patient && io::Fault::of(error).is_outage()) {
        const std::string skipped =
            resp::error(io::Fault::of(error).did_not_run() ? error : io::not_run("a node did not answer"));
        for (; next_ < replies.size(); ++next_) replies[next_] = skipped;
      }
    }
    replies[flight.index] = reply;
    if (next_ < commands_.size()) return send(flight, next_++, false);
    if (--running_ == 0) waiting_();
  }

  Sender& sender_;
  const std::vector<Command>& commands_;
  std::vector<Flight> flights_;
  std::vector<Flight*> held_back_;  ///< For lack of memory.
  std::size_t next_ = 0;
  std::size_t running_ = 0;
  io::FanOutCounter tab_ = io::FanOutCounter::current();
  io::Sleeper waiting_;
};

}  // namespace

Script::Script(std::string_view flags, std::string_view body)
    : text_((flags.empty() ? "" : "#!lua flags=" + std::string{flags} + "\n") + std::string{body}) {
  sha_ = io::sha1_hex(text_);
}

std::string_view Script::verb(bool in_full) const {
  if (only_reads(*this)) return in_full ? "EVAL_RO" : "EVALSHA_RO";
  return in_full ? "EVAL" : "EVALSHA";
}

void Command::add_text(std::string_view word) {
  constexpr std::size_t usual_size = 200;
  if (count_++ == 0) body_.reserve(usual_size);
  resp::append_bulk(body_, word);
}

std::string Command::head(bool in_full) const {
  resp::Writer head;
  if (script_ == nullptr) return head.array(count_).take();
  head.array(count_ + 2);
  return head.bulk(script_->verb(in_full)).bulk(in_full ? script_->text() : script_->sha()).take();
}

Command& Command::after(const Command& earlier) {
  preamble_ += earlier.preamble_ + earlier.head(true) + earlier.body_;
  preamble_count_ += earlier.preamble_count_ + 1;
  return *this;
}

void Command::prepare(Request& request, bool in_full) const {
  const std::string start = preamble_ + head(in_full || preamble_count_ > 0);
  request.wire = io::Bytes::uninitialised(start.size() + body_.size());
  std::copy(body_.begin(), body_.end(), std::copy(start.begin(), start.end(), request.wire.data()));
  request.slot = slot_;
  request.line = line_;
  request.preamble = preamble_count_;
  request.patient = patient_;
  request.writes = script_ == nullptr || preamble_count_ > 0 || !only_reads(*script_);
  request.node = node_ ? &*node_ : nullptr;
}

io::Task<std::vector<resp::Frame>> frames(Sender& sender, std::vector<Command> commands, std::size_t window) {
  Batch batch{sender, commands, window};
  co_await batch;
  co_return std::move(batch.replies);
}

io::Task<resp::Frame> frame(Sender& sender, Command command) {
  std::vector<Command> one;
  one.push_back(std::move(command));
  auto replies = co_await frames(sender, std::move(one));
  co_return std::move(replies[0]);
}

io::Task<std::vector<resp::Value>> try_all(Sender& sender, std::vector<Command> commands,
                                           std::size_t window) {
  const auto replies = co_await frames(sender, std::move(commands), window);
  std::vector<resp::Value> values;
  values.reserve(replies.size());
  for (const resp::Frame& reply : replies) values.push_back(resp::Value::parse(reply));
  co_return std::move(values);
}

io::Task<resp::Value> try_call(Sender& sender, Command command) {
  const resp::Frame reply = co_await frame(sender, std::move(command));
  co_return resp::Value::parse(reply);
}

io::Task<std::vector<resp::Value>> call_all(Sender& sender, std::vector<Command> commands,
                                            std::size_t window) {
  auto values = co_await try_all(sender, std::move(commands), window);
  for (const resp::Value& value : values) {
    if (value.is_error()) co_await io::fail(value.text);
  }
  co_return std::move(values);
}

io::Task<resp::Value> call(Sender& sender, Command command) {
  resp::Value value = co_await try_call(sender, std::move(command));
  if (value.is_error()) co_await io::fail(value.text);
  co_return std::move(value);
}

}  // namespace keyfan::cluster
