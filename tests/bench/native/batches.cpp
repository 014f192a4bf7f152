// batches PORT CLIENTS DEPTH COUNT VARIANTS: sends COUNT batches to 127.0.0.1, each of them the requests of
// the input with a number below VARIANTS in place of every __rand_int__. Each client has DEPTH batches in
// flight.
//
// redis-benchmark cannot send a transaction. An error, also one within a reply, or a null in place of EXEC's
// reply ends the run.

#include <hiredis/hiredis.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <iostream>
#include <iterator>
#include <memory>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

constexpr std::string_view placeholder = "__rand_int__";
constexpr int patience_millis = 10'000;

struct Client {
  std::unique_ptr<redisContext, decltype(&redisFree)> context{nullptr, redisFree};
  long awaited = 0;
};

void check(const redisReply& reply) {
  if (reply.type == REDIS_REPLY_ERROR) throw std::runtime_error(reply.str);
  for (std::size_t i = 0; i < reply.elements; ++i) check(*reply.element[i]);
}

class Load {
 public:
  Load(std::string batch, long depth, long count, long variants)
      : batch_(std::move(batch)), depth_(depth), unsent_(count), numbers_(0, variants - 1) {
    for (std::size_t at = 0; (at = batch_.find(placeholder, at)) != std::string::npos; ++at)
      places_.push_back(at);
    // Only a request starts a line with a star.
    for (std::size_t at = 0; at != std::string::npos; at = batch_.find("\n*", at + 1)) ++requests_;
  }

  void run(int port, std::size_t count) {
    const int poller = epoll_create1(0);
    std::vector<Client> clients(count);
    for (Client& client : clients) {
      client.context.reset(redisConnect("127.0.0.1", port));
      if (client.context->err != 0) throw std::runtime_error(client.context->errstr);
      epoll_event event{.events = EPOLLIN, .data = {.ptr = &client}};
      epoll_ctl(poller, EPOLL_CTL_ADD, client.context->fd, &event);
    }
    for (Client& client : clients) send(client);
    for (std::array<epoll_event, 64> events{}; busy_ > 0;) {
      const int ready = epoll_wait(poller, events.data(), events.size(), patience_millis);
      if (ready <= 0) throw std::runtime_error("no reply for 10 s");
      for (int i = 0; i < ready; ++i) receive(*static_cast<Client*>(events.at(i).data.ptr));
    }
  }

 private:
  void send(Client& client) {
    std::string bytes;
    for (long i = 0; i < depth_ && unsent_ > 0; ++i, --unsent_, client.awaited += requests_) {
      for (const std::size_t place : places_)
        batch_.replace(place, placeholder.size(),
                       std::to_string(1'000'000'000'000 + numbers_(random_)).substr(1));
      bytes += batch_;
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
      const bool is_last = --client.awaited % requests_ == 0;
      if (is_last && requests_ > 1 && reply.type == REDIS_REPLY_NIL)
        throw std::runtime_error("EXEC ran nothing");
    }
    if (client.awaited > 0) return;
    --busy_;
    send(client);
  }

  std::string batch_;
  std::vector<std::size_t> places_;
  long requests_ = 0;
  long depth_;
  long unsent_;
  long busy_ = 0;
  std::mt19937_64 random_;
  std::uniform_int_distribution<long> numbers_;
};

}  // namespace

int main(int count, char** arguments) {
  try {
    const std::vector<std::string> words(arguments, arguments + count);
    Load load{{std::istreambuf_iterator<char>{std::cin}, {}},
              std::stol(words.at(3)),
              std::stol(words.at(4)),
              std::stol(words.at(5))};
    load.run(std::stoi(words.at(1)), std::stoul(words.at(2)));
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
