#include "cache/key_watch.hpp"

#include <algorithm>

#include "cluster/connection.hpp"
#include "cluster/redirect.hpp"
#include "io/log.hpp"
#include "io/signal.hpp"
#include "resp/framer.hpp"

namespace keyfan::cache {
namespace {

using namespace std::chrono_literals;

constexpr io::Duration tick_gap = 100ms;
constexpr io::Duration probe_gap = 500ms;
constexpr io::Duration rest_after_loss = 500ms;
constexpr io::Duration rest_after_refusal = 30s;
constexpr int most_redirects = 4;

struct Question final : cluster::Request {
  explicit Question(resp::Words words) { wire = resp::request(words); }
  void finish(io::Bytes answer) override {
    reply = std::move(answer);
    answered.give();
  }

  bool is_asking = false;
  io::Bytes reply;  ///< Empty if there was none.
  io::Signal answered;
};

/// From a reply to CLUSTER NODES: the node's own epoch and slots, with those that are migrating.
std::string standing_in(std::string_view lines) {
  while (!lines.empty()) {
    std::string_view line = resp::next_word(lines, '\n');
    if (line.find(" myself,") == std::string_view::npos) continue;
    for (int field = 0; field < 6; ++field) resp::next_word(line);
    return std::string{line};
  }
  return {};
}

}  // namespace

class KeyWatch::Line final : cluster::Connection::Listener {
 public:
  Line(KeyWatch& watch, config::Address node) : address(std::move(node)), watch_(watch) {}

  void ask(Question& question) {
    if (!connection_ && watch_.loop_.now() < next_attempt_) return question.finish({});
    if (is_tracking_) return send(question);
    waiting_.push_back(&question);
    if (connection_) return;
    cluster::Connection::Listener& self = *this;
    connection_ = std::make_unique<cluster::Connection>(watch_.loop_, self, address, resp::Protocol::resp3,
                                                        watch_.settings_, &watch_.sender_.topology());
    number = ++watch_.connections_;
  }

  void tick() {
    if (!connection_) return;
    if (connection_->age(tick_gap) > std::max<io::Duration>(watch_.settings_.timeout / 2, 2 * tick_gap))
      return lose(rest_after_loss);
    if (watch_.listener_ == nullptr || !is_tracking_ || watch_.loop_.now() < next_probe_) return;
    next_probe_ = io::Instant::max();
    connection_->send(probe_);
  }

  [[nodiscard]] bool is_open() const { return connection_ != nullptr; }
  void close() {
    if (connection_ && !connection_->owes_reply()) lose({});
  }

  const config::Address address;
  std::uint64_t number = 0;  ///< Of its connection.

 private:
  void send(Question& question) {
    question.is_asking ? connection_->send_asking(question) : connection_->send(question);
  }

  void on_ready(cluster::Connection& connection) override {
    if (watch_.listener_ != nullptr) connection.send(probe_);
    connection.send(start_);
  }

  void on_reply(cluster::Connection& /*connection*/, cluster::Request* request, io::Bytes reply) override {
    if (request == &start_) return started(reply.view());
    if (request != &probe_) return request->finish(std::move(reply));
    next_probe_ = watch_.loop_.now() + probe_gap;
    const std::string earlier = std::exchange(standing_, standing_in(reply.view()));
    if (is_tracking_ && earlier != standing_) watch_.all_changed();
  }

  void started(std::string_view reply) {
    if (resp::is_error(reply)) {
      const bool is_refused = resp::fault_of(reply).is_forbidden();
      if (is_refused && !std::exchange(was_refused_, true)) {
        io::log_warning("node " + address.text() + " answers CLIENT TRACKING with " +
                        io::quoted(resp::payload(reply)) +
                        ", so neither the autopilot nor a client keeps its values; see the ACL in "
                        "docs/guides/security.md");
      }
      return lose(is_refused ? rest_after_refusal : rest_after_loss);
    }
    is_tracking_ = true;
    for (Question* question : std::exchange(waiting_, {})) send(*question);
  }

  void on_unasked(cluster::Connection& /*connection*/, io::Bytes frame) override {
    if (!frame.view().starts_with('>')) return;
    const std::vector<std::string_view> words = resp::elements(frame.view());
    if (words.size() != 2 || resp::payload(words[0]) != "invalidate") return;
    if (resp::is_null(words[1])) return watch_.all_changed();
    for (const std::string_view name : resp::elements(words[1])) watch_.changed(resp::payload(name));
  }

  void on_lost(cluster::Connection& /*connection*/, const std::string& /*cause*/) override {
    lose(rest_after_loss);
  }

  void lose(io::Duration rest) {
    std::vector<cluster::Request*> unanswered = connection_->abandon();
    unanswered.insert(unanswered.end(), waiting_.begin(), waiting_.end());
    waiting_.clear();
    connection_.reset();
    next_attempt_ = watch_.loop_.now() + rest;
    if (std::exchange(is_tracking_, false)) watch_.all_changed();
    for (cluster::Request* request : unanswered) request->finish({});
  }

  KeyWatch& watch_;
  Question start_{std::array<std::string_view, 3>{"CLIENT", "TRACKING", "ON"}};
  Question probe_{std::array<std::string_view, 2>{"CLUSTER", "NODES"}};
  std::unique_ptr<cluster::Connection> connection_;
  std::vector<Question*> waiting_;
  std::string standing_;
  io::Instant next_attempt_;
  io::Instant next_probe_;
  bool is_tracking_ = false;
  bool was_refused_ = false;
};

KeyWatch::KeyWatch(io::Loop& loop, cluster::Sender& sender, const config::ClusterSettings& settings,
                   Listener* listener)
    : loop_(loop), sender_(sender), settings_(settings), listener_(listener), timers_(loop) {}

KeyWatch::~KeyWatch() = default;

io::Task<std::optional<KeyWatch::Proof>> KeyWatch::watch(std::string name) {
  const cluster::Slot slot = cluster::slot_of(name);
  const cluster::Topology& map = sender_.topology();
  const auto owner = map.owner(slot);
  if (!owner) co_return std::nullopt;
  cluster::Redirect next{true, map.primaries()[*owner].address};
  for (int redirects = 0; redirects <= most_redirects; ++redirects) {
    // A check stands for a read, and so must keep the key from being evicted. A listener's read follows.
    const std::array<std::string_view, 2> words{listener_ != nullptr ? "EXISTS" : "TOUCH", name};
    Question touch{words};
    touch.is_asking = !next.moved;
    Line& line = line_to(next.target);
    line.ask(touch);
    co_await touch.answered.wait();

    const std::string_view reply = touch.reply.view();
    if (reply.starts_with(':'))
      co_return Proof{line.number, version(std::hash<std::string_view>{}(name)), reply != ":0\r\n"};
    const auto redirect = cluster::redirect_in(reply, slot, line.address);
    if (!redirect) break;
    next = *redirect;
  }
  co_return std::nullopt;
}

void KeyWatch::close() {
  for (Line& line : lines_) line.close();
}

KeyWatch::Line& KeyWatch::line_to(const config::Address& node) {
  if (!std::exchange(is_ticking_, true)) timers_.after(tick_gap, [this] { tick(); });
  const auto found = std::ranges::find(lines_, node, &Line::address);
  return found != lines_.end() ? *found : lines_.emplace_back(*this, node);
}

void KeyWatch::tick() {
  for (Line& line : lines_) line.tick();
  is_ticking_ = std::ranges::any_of(lines_, &Line::is_open);
  if (is_ticking_) timers_.after(tick_gap, [this] { tick(); });
}

void KeyWatch::changed(std::string_view name) {
  ++versions_[std::hash<std::string_view>{}(name) % versions_.size()];
  if (listener_ != nullptr) listener_->on_changed(name);
}

void KeyWatch::all_changed() {
  ++flushes_;
  if (listener_ != nullptr) listener_->on_all_changed();
}

}  // namespace keyfan::cache
