// batches PORT CLIENTS DEPTH MICROS VARIANTS SERIAL: sends the batches of the input, which NUL bytes
// separate, to 127.0.0.1. Each client goes round them for that long, with DEPTH in flight. It prints the
// number of batches, the microseconds that they took, and the next serial.
//
// A number below VARIANTS takes the place of every __rand_int__, and one for each round of a client that of
// __one_rand__. The round's serial takes the place of __old_item__, and with VARIANTS added, of __new_item__.
//
// redis-benchmark cannot send a transaction. An error, also one within a reply, or a null in place of EXEC's
// reply ends the run.

#include <hiredis/hiredis.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <deque>
#include <iostream>
#include <memory>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;

constexpr std::array<std::string_view, 4> placeholders{"__rand_int__", "__one_rand__", "__old_item__",
                                                       "__new_item__"};
constexpr int patience_millis = 30'000;

struct Batch {
  explicit Batch(std::string its_text) : text(std::move(its_text)) {
    for (std::size_t kind = 0; kind < placeholders.size(); ++kind) {
      for (std::size_t at = 0; (at = text.find(placeholders.at(kind), at)) != std::string::npos; ++at)
        places.emplace_back(at, kind);
    }
    // Only a request starts a line with a star.
    for (std::size_t at = 0; at != std::string::npos; at = text.find("\n*", at + 1)) ++requests;
  }

  std::string text;
  std::vector<std::pair<std::size_t, std::size_t>> places;  ///< Each with its kind of placeholder.
  long requests = 0;
};

struct Client {
  std::unique_ptr<redisContext, decltype(&redisFree)> context{nullptr, redisFree};
  std::deque<bool> awaited;  ///< True for the reply to an EXEC.
  std::size_t next = 0;
  long serial = 0;
  long drawn = 0;
};

void check(const redisReply& reply) {
  if (reply.type == REDIS_REPLY_ERROR) throw std::runtime_error(reply.str);
  for (std::size_t i = 0; i < reply.elements; ++i) check(*reply.element[i]);
}

class Load {
 public:
  Load(long depth, long variants, long serial)
      : depth_(depth), variants_(variants), serial_(serial), random_(serial) {
    for (std::string text; std::getline(std::cin, text, '\0');) batches_.emplace_back(text);
  }

  void run(int port, std::size_t count, std::chrono::microseconds length) {
    const int poller = epoll_create1(0);
    std::vector<Client> clients(count);
    for (Client& client : clients) {
      client.context.reset(redisConnect("127.0.0.1", port));
      if (client.context->err != 0) throw std::runtime_error(client.context->errstr);
      epoll_event event{.events = EPOLLIN, .data = {.ptr = &client}};
      epoll_ctl(poller, EPOLL_CTL_ADD, client.context->fd, &event);
    }
    const Clock::time_point start = Clock::now();
    for (Client& client : clients) send(client);
    for (std::array<epoll_event, 64> events{}; busy_ > 0;) {
      const int ready = epoll_wait(poller, events.data(), events.size(), patience_millis);
      if (ready <= 0) throw std::runtime_error("no reply for 30 s");
      is_over_ = Clock::now() - start >= length;
      for (int i = 0; i < ready; ++i) receive(*static_cast<Client*>(events.at(i).data.ptr));
    }
    std::cout << sent_ << ' ' << (Clock::now() - start) / std::chrono::microseconds{1} << ' ' << serial_
              << '\n';
  }

 private:
  long draw() { return static_cast<long>(random_() % variants_); }

  void send(Client& client) {
    std::string bytes;
    for (long i = 0; i < depth_ && (!is_over_ || client.next > 0); ++i, ++sent_) {
      if (client.next == 0) {
        client.serial = serial_++;
        client.drawn = draw();
      }
      Batch& batch = batches_[client.next];
      client.next = (client.next + 1) % batches_.size();
      for (const auto& [place, kind] : batch.places) {
        const std::array<long, 4> numbers{draw(), client.drawn, client.serial, client.serial + variants_};
        const long number = numbers.at(kind);
        batch.text.replace(place, placeholders[0].size(),
                           std::to_string(1'000'000'000'000 + number).substr(1));
      }
      bytes += batch.text;
      client.awaited.resize(client.awaited.size() + batch.requests);
      client.awaited.back() = batch.requests > 1;
    }
    if (bytes.empty()) return;
    ++busy_;
    if (write(client.context->fd, bytes.data(), bytes.size()) != std::ssize(bytes))
      throw std::runtime_error("a short write");
  }

  void receive(Client& client) {
    if (redisBufferRead(client.context.get()) != REDIS_OK) throw std::runtime_error(client.context->errstr);
    for (void* next = nullptr;
         redisGetReplyFromReader(client.context.get(), &next) == REDIS_OK && next != nullptr;) {
      const std::unique_ptr<void, decltype(&freeReplyObject)> owned{next, freeReplyObject};
      const auto& reply = *static_cast<redisReply*>(next);
      check(reply);
      if (client.awaited.front() && reply.type == REDIS_REPLY_NIL)
        throw std::runtime_error("EXEC ran nothing");
      client.awaited.pop_front();
    }
    if (!client.awaited.empty()) return;
    --busy_;
    send(client);
  }

  std::vector<Batch> batches_;
  long depth_;
  long variants_;
  long serial_;
  long sent_ = 0;
  long busy_ = 0;
  bool is_over_ = false;
  std::mt19937_64 random_;
};

}  // namespace

int main(int count, char** arguments) {
  try {
    const std::vector<std::string> words(arguments, arguments + count);
    Load load{std::stol(words.at(3)), std::stol(words.at(5)), std::stol(words.at(6))};
    load.run(std::stoi(words.at(1)), std::stoul(words.at(2)),
             std::chrono::microseconds{std::stol(words.at(4))});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
