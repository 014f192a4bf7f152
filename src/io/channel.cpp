#include "io/channel.hpp"

#include "io/loop_state.hpp"

#include <sys/ioctl.h>
#include <algorithm>
#include <array>
#include <boost/asio/connect.hpp>
#include <boost/asio/post.hpp>
#include <list>
#include <sstream>

#include "io/tls_stream.hpp"

namespace keyfan::io {
namespace {

constexpr std::size_t smallest_read = 256;
constexpr std::size_t largest_read = std::size_t{64} << 10;
/// The most memory that a connection holds while it waits for input. To wait without any costs a system call,
/// so one whose input comes at short gaps may hold more.
constexpr std::size_t largest_idle_read = 512;
constexpr std::size_t largest_busy_read = std::size_t{16} << 10;
constexpr std::chrono::milliseconds busy_gap{20};
constexpr std::size_t most_lingering = std::size_t{16} << 10;
constexpr std::size_t least_diverted = std::size_t{64} << 10;
constexpr std::uint8_t lingering_ticks = 2;
constexpr std::size_t most_pieces = 64;
constexpr std::chrono::seconds handshake_time{10};

std::string text_of(const asio::ip::tcp::endpoint& endpoint, const error_code& error) {
  if (!error && endpoint.data()->sa_family == AF_UNIX) return "unix:0";
  std::ostringstream text;
  if (!error) text << endpoint;
  return text.str();
}

}  // namespace

/// Outlives its Channel for as long as an operation on the socket is pending.
class Channel::State final : public Buffers, public Flushable, public std::enable_shared_from_this<State> {
 public:
  State(Loop& owner, Events& listener) : loop(owner), events(&listener), socket(owner.state_->context) {}

  void adopt(int descriptor, const TlsContext* context, bool or_plain) {
    if (context != nullptr) {
      tls_ = std::make_unique<TlsStream>(socket, *context, "");
      flush_due = true;
      loop.after(handshake_time, [weak = weak_from_this()] {
        if (const auto self = weak.lock(); self && self->tls_ && !self->tls_->is_established())
          self->fail(asio::error::timed_out);
      });
    }
    error_code error;
    std::ignore = socket.assign(asio::ip::tcp::v4(), descriptor, error);
    if (!error) return tls_ && or_plain ? start_by_first_byte() : start();
    ::close(descriptor);
    asio::post(socket.get_executor(), [self = shared_from_this(), error] { self->fail(error); });
  }

  void connect(const std::string& host, std::uint16_t port, const TlsContext* context) {
    if (context != nullptr) tls_ = std::make_unique<TlsStream>(socket, *context, host);
    flush_due = true;
    error_code not_numeric;
    const auto address = asio::ip::make_address(host, not_numeric);
    // A numeric address must not queue behind a slow name lookup.
    if (!not_numeric) return connect_to({{address, port}});
    auto resolver = std::make_shared<Resolver>(socket.get_executor());
    resolver->async_resolve(
        host, std::to_string(port),
        [self = shared_from_this(), resolver](error_code error, const Resolver::results_type& found) {
          if (error || self->events == nullptr) return self->fail(error);
          self->connect_to({found.begin(), found.end()});
        });
  }

  void read() {
    if (reading_ || !wants_input || events == nullptr) return;
    reading_ = true;
    if (should_divert()) [[unlikely]]
      return socket.async_wait(Socket::wait_read,
                               [self = shared_from_this()](error_code) { self->divert_now(); });
    if (is_busy_ && read_size_ > largest_idle_read && read_size_ <= largest_busy_read && !tls_) {
      if (!std::exchange(is_watched_, true)) end_read_once_idle();
    } else if (input.size() == 0 && !tls_) {
      input.shrink(largest_idle_read);
      if (read_size_ > largest_idle_read) {
        return socket.async_wait(Socket::wait_read,
                                 [self = shared_from_this()](error_code) { self->read_now(); });
      }
    }
    const std::span<char> room = make_room();
    auto done = [self = shared_from_this()](error_code error, std::size_t size) {
      self->received(error, size);
    };
    if (tls_) [[unlikely]]
      return tls_->read_some(room, std::move(done));
    socket.async_read_some(asio::buffer(room.data(), room.size()), std::move(done));
  }

  void flush() override {
    if (events == nullptr) return;
    if (may_linger && output.size() < most_lingering && ticks_ < lingering_ticks) {
      flush_due = false;
      if (!std::exchange(ticking_, true)) loop.state_->keep_ticking(shared_from_this());
      return;
    }
    ticks_ = 0;
    if (tls_) [[unlikely]]
      return flush_tls();
    error_code error;
    std::size_t size = 0;
    for (bool goes_on = true; goes_on && !error;) {
      const std::size_t written = write_some(error, goes_on);
      output.consume(written);
      size += written;
    }
    if (error && error != asio::error::would_block) return fail(error);
    flush_due = output.size() > 0;
    if (flush_due) {
      socket.async_wait(Socket::wait_write, [self = shared_from_this()](error_code) {
        self->loop.recent_ = self->loop.now();
        self->flush();
      });
    }
    if (size > 0) events->on_sent();
  }

  bool tick() override {
    ticking_ = events != nullptr && output.size() > 0 && may_linger;
    if (ticking_ && ++ticks_ >= lingering_ticks && !std::exchange(flush_due, true)) {
      loop.recent_ = loop.now();
      loop.state_->flush_later(shared_from_this());
    }
    ticks_ = std::min(ticks_, lingering_ticks);
    return ticking_;
  }

  void close() {
    if (std::exchange(events, nullptr) != nullptr && tls_ && tls_->is_established())
      tls_->shut_down([self = shared_from_this()](error_code, std::size_t) {});
    error_code ignored;
    std::ignore = socket.close(ignored);
  }

  [[nodiscard]] bool is_encrypted() const { return tls_ != nullptr; }

  Loop& loop;
  Events* events;
  Socket socket;
  std::unique_ptr<Diversion> incoming;
  /// Each with the end of the piece of output that it stands for.
  std::list<std::pair<std::unique_ptr<Diversion>, const char*>> outgoing;

 private:
  /// Writes up to the next diverted piece, or that piece. `goes_on` if all of that left, and more follows.
  std::size_t write_some(error_code& error, bool& goes_on) {
    std::array<asio::const_buffer, most_pieces> list;
    const auto pieces = output.pieces();
    const char* const diverted = outgoing.empty() ? nullptr : outgoing.front().second;
    std::size_t count = 0;
    std::size_t wanted = 0;
    for (; count < std::min(pieces.size(), list.size()) &&
           pieces[count].data() + pieces[count].size() != diverted;
         ++count) {
      list[count] = asio::buffer(pieces[count].data(), pieces[count].size());
      wanted += pieces[count].size();
    }
    if (count > 0 || diverted == nullptr) [[likely]] {
      const std::size_t size = count == 1 ? socket.write_some(list[0], error)
                                          : socket.write_some(std::span{list.data(), count}, error);
      goes_on = diverted != nullptr && size == wanted;
      return size;
    }
    const std::ptrdiff_t size = outgoing.front().first->drain(socket.native_handle());
    if (size < 0) error.assign(errno, boost::system::system_category());
    goes_on = outgoing.front().first->length() == 0;
    if (goes_on) outgoing.pop_front();
    return static_cast<std::size_t>(std::max<std::ptrdiff_t>(size, 0));
  }

  bool should_divert() {
    if (!may_divert || tls_ || expected <= input.size() + 2) return false;
    if (!incoming && expected - input.size() >= least_diverted) incoming = Diversion::at(input.size());
    return incoming && incoming->offset() + incoming->length() == input.size();
  }

  /// Once the pipe is full, the rest is read as usual.
  void divert_now() {
    if (events == nullptr) return;
    const std::size_t missing = expected - input.size();
    input.room(missing);
    const std::ptrdiff_t size = incoming->fill(socket.native_handle(), missing - 2);
    size > 0 ? received({}, static_cast<std::size_t>(size)) : read_now();
  }

  void connect_to(const std::vector<asio::ip::tcp::endpoint>& endpoints) {
    asio::async_connect(socket, endpoints, [self = shared_from_this()](error_code error, const auto&) {
      if (error || self->events == nullptr) return self->fail(error);
      self->start();
      if (!self->tls_) self->flush();
    });
  }

  void start() {
    error_code ignored;  // A socket that is already broken says so at its first read.
    std::ignore = socket.non_blocking(true, ignored);
    std::ignore = socket.set_option(asio::ip::tcp::no_delay{true}, ignored);
    std::ignore = socket.set_option(asio::socket_base::keep_alive{true}, ignored);
    // Redis's timings, in seconds.
    for (const auto& [option, value] : {std::pair{TCP_KEEPIDLE, 300}, {TCP_KEEPINTVL, 100}, {TCP_KEEPCNT, 3}})
      setsockopt(socket.native_handle(), IPPROTO_TCP, option, &value, sizeof value);
    if (tls_) return start_tls();
    reading_ = false;
    read();
  }

  void start_by_first_byte() {
    constexpr char tls_handshake = 0x16;
    const auto first = std::make_shared<char>();
    socket.async_receive(asio::buffer(first.get(), 1), Socket::message_peek,
                         [self = shared_from_this(), first](error_code error, std::size_t) {
                           if (error || self->events == nullptr) return self->fail(error);
                           if (*first != tls_handshake) {
                             self->tls_.reset();
                             self->flush_due = false;
                           }
                           self->start();
                         });
  }

  /// `flush_due` is set meanwhile, so nothing is written before the peer is verified.
  void start_tls() {
    tls_->handshake([self = shared_from_this()](error_code error, std::size_t) {
      if (error || self->events == nullptr) return self->fail(error);
      self->reading_ = false;
      self->read();
      self->flush_tls();
    });
  }

  void flush_tls() {
    flush_due = output.size() > 0;
    if (!flush_due) return;
    tls_->write_some(output.pieces().front().view(),
                     [self = shared_from_this()](error_code error, std::size_t size) {
                       if (error || self->events == nullptr) return self->fail(error);
                       self->loop.recent_ = self->loop.now();
                       self->output.consume(size);
                       self->flush_tls();
                       self->events->on_sent();
                     });
  }

  /// A read stops just past a long frame, since what it took of the next would have to be copied.
  std::span<char> make_room() {
    const std::size_t missing = expected > input.size() ? expected - input.size() : 0;
    expected = 0;
    const std::span<char> room = input.room(missing > 0 ? missing : read_size_);
    return room.first(std::min(room.size(), missing > 0 ? missing + smallest_read : largest_read));
  }

  void end_read_once_idle() {
    loop.after(5 * busy_gap, [weak = weak_from_this()] {
      const auto self = weak.lock();
      if (!self || self->events == nullptr) return;
      if (self->loop.recent() - self->last_input_ < busy_gap) return self->end_read_once_idle();
      self->is_watched_ = self->is_busy_ = false;
      // A wait for room to write ends too, and begins again.
      error_code ignored;
      std::ignore = self->socket.cancel(ignored);
    });
  }

  void read_now() {
    if (events == nullptr) return;
    const std::span<char> room = make_room();
    error_code error;
    const std::size_t size = socket.read_some(asio::buffer(room.data(), room.size()), error);
    received(error, size);
  }

  void received(error_code error, std::size_t size) {
    if (events == nullptr) return;
    loop.recent_ = loop.now();
    if (error == asio::error::would_block || (error == asio::error::operation_aborted && !tls_)) {
      reading_ = false;
      return read();
    }
    if (error == asio::error::eof) return events->on_end_of_input();
    if (error) return fail(error);
    input.commit(size);
    is_busy_ = loop.recent_ - std::exchange(last_input_, loop.recent_) < busy_gap;
    read_size_ = std::clamp(std::max(2 * size, read_size_ - read_size_ / 4), smallest_read, largest_read);
    events->on_input();
    reading_ = false;  // Only now, since a new read may move the input that on_input is looking at.
    read();
  }

  void fail(error_code error) {
    loop.recent_ = loop.now();
    if (Events* listener = std::exchange(events, nullptr))
      listener->on_broken(tls_ ? tls_->cause(error) : error.message());
  }

  std::unique_ptr<TlsStream> tls_;
  std::size_t read_size_ = smallest_read;
  Instant last_input_;
  bool is_busy_ = false;
  bool is_watched_ = false;
  std::uint8_t ticks_ = 0;  ///< For which the output has lingered.
  bool ticking_ = false;
  bool reading_ = true;  ///< Also while there is no connection, and after its input has ended.
};

Channel::Channel(Loop& loop, Events& events, int descriptor, const TlsContext* tls, bool or_plain)
    : state_(std::make_shared<State>(loop, events)), buffers_(state_.get()) {
  state_->adopt(descriptor, tls, or_plain);
}

Channel::Channel(Loop& loop, Events& events, const std::string& host, std::uint16_t port,
                 const TlsContext* tls)
    : state_(std::make_shared<State>(loop, events)), buffers_(state_.get()) {
  state_->connect(host, port, tls);
}

Channel::~Channel() { state_->close(); }

void Channel::flush_later() {
  buffers_->flush_due = true;
  state_->loop.state_->flush_later(state_);
}

std::unique_ptr<Diversion> Channel::take_diversion() {
  std::unique_ptr<Diversion> diversion = std::move(state_->incoming);
  buffers_->expected = 0;
  return diversion && diversion->length() > 0 ? std::move(diversion) : nullptr;
}

void Channel::send(const Bytes& frame, std::unique_ptr<Diversion> diversion) {
  const std::size_t end = diversion->offset() + diversion->length();
  buffers_->output.append(frame.slice(0, diversion->offset()));
  buffers_->output.share(frame.slice(diversion->offset(), diversion->length()));
  state_->outgoing.emplace_back(std::move(diversion), frame.data() + end);
  send(frame.slice(end, frame.size() - end));
}

void Channel::note_backlog() { state_->loop.state_->has_backlog = true; }

void Channel::read() { state_->read(); }

void Channel::discard_on_close() {
  error_code ignored;
  std::ignore = state_->socket.set_option(asio::socket_base::linger{true, 0}, ignored);
}

std::size_t Channel::undelivered() const {
  int size = 0;
  ioctl(state_->socket.native_handle(), TIOCOUTQ, &size);
  return static_cast<std::size_t>(size);
}

bool Channel::is_encrypted() const { return state_->is_encrypted(); }

std::string Channel::peer_address() const {
  error_code error;
  return text_of(state_->socket.remote_endpoint(error), error);
}

std::string Channel::local_address() const {
  error_code error;
  return text_of(state_->socket.local_endpoint(error), error);
}

}  // namespace keyfan::io
