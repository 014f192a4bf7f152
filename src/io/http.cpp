#include "io/http.hpp"

#include <algorithm>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/write.hpp>
#include <map>
#include <optional>
#include <sstream>

#include "io/channel.hpp"
#include "io/loop.hpp"
#include "io/scope.hpp"

namespace keyfan::io::http {
namespace {

namespace beast = boost::beast::http;
using namespace std::chrono_literals;

constexpr std::size_t most_connections = 32;
constexpr std::uint32_t longest_head = 16 << 10;
/// For a request to arrive, and again for its answer to be made and taken.
constexpr Duration patience = 10s;
constexpr Duration sweep_period = 500ms;

/// A page may load its own scripts and styles and ask its own server, and nothing else.
constexpr std::pair<std::string_view, std::string_view> guards[]{
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"},
    {"X-Content-Type-Options", "nosniff"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Referrer-Policy", "no-referrer"},
    {"Cache-Control", "no-store"},
};

std::string head_of(const Response& response, bool keep_alive) {
  beast::response<beast::empty_body> head;
  head.result(response.status);
  head.keep_alive(keep_alive);
  head.content_length(response.body.size());
  head.set(beast::field::content_type, response.type);
  for (const auto& [name, value] : guards) head.set(name, value);
  for (const auto& [name, value] : response.headers) head.set(name, value);
  std::ostringstream text;
  text << head.base();
  return text.str();
}

}  // namespace

struct Server::State {
  void accept(int descriptor);
  void sweep();
  Task<> answer(std::uint64_t id, Request request);

  Loop& loop;
  Certificates certificates;
  Handler handler;
  std::map<std::uint64_t, std::unique_ptr<Connection>> connections;
  std::uint64_t accepted = 0;
  Scope answers;
};

/// Takes one request at a time: the next is not read until the answer has left.
class Server::Connection final : Channel::Events {
 public:
  Connection(State& server, std::uint64_t id, int descriptor)
      : server_(server),
        id_(id),
        channel_(server.loop, *this, descriptor, server.certificates().get(), true) {
    await_request();
  }

  void send(const Response& response) {
    channel_.send(std::string_view{head_of(response, next_ == Next::request)});
    if (!is_head_) channel_.send(std::string_view{response.body});
  }

  Instant deadline;

 private:
  /// What follows the answer.
  enum class Next : std::uint8_t {
    request,
    close,
    linger,  ///< To close with input unread would reset the connection, and could lose the answer.
  };

  void await_request() {
    parser_.emplace().header_limit(longest_head);
    parsed_ = 0;
    deadline = server_.loop.now() + patience;
  }

  void on_input() override {
    Input& input = channel_.input();
    if (next_ == Next::linger) return input.skip(input.size());
    if (!parser_ || input.size() == 0) return;
    boost::system::error_code error;
    const std::size_t used = parser_->put(boost::asio::buffer(input.view().data(), input.size()), error);
    input.skip(used);
    parsed_ += used;
    // Beast's own limit starts again with each piece that arrives.
    if (parsed_ > longest_head) error = beast::error::header_limit;
    if (error == beast::error::need_more) return;

    const auto& message = parser_->get();
    is_head_ = message.method() == beast::verb::head;
    if (error == beast::error::header_limit) return refuse({431, "a request may have at most 16 KiB\n"});
    if (error && error != beast::error::body_limit) return refuse({400, "this is not an HTTP/1 request\n"});
    if (!is_head_ && message.method() != beast::verb::get)
      return refuse({.status = 405, .body = "only GET and HEAD\n", .headers = {{"Allow", "GET, HEAD"}}});
    if (error || !parser_->is_done()) return refuse({413, "a request may have no body\n"});

    const std::string_view target = message.target();
    const std::size_t mark = std::min(target.find('?'), target.size());
    const std::string peer = channel_.peer_address();
    Request request{.path = std::string{target.substr(0, mark)},
                    .query = std::string{target.substr(std::min(mark + 1, target.size()))},
                    .host = std::string{message[beast::field::host]},
                    .authorization = std::string{message[beast::field::authorization]},
                    .peer = peer.substr(0, peer.rfind(':')),
                    .is_encrypted = channel_.is_encrypted()};
    next_ = message.version() == 11 && message.keep_alive() ? Next::request : Next::close;
    parser_.reset();
    channel_.want_input(false);
    deadline = server_.loop.now() + patience;
    server_.answers.spawn(server_.answer(id_, std::move(request)));
  }

  void refuse(const Response& response) {
    next_ = Next::linger;
    deadline = server_.loop.now() + sweep_period;
    send(response);
  }

  void on_sent() override {
    if (channel_.unsent() > 0 || next_ == Next::linger) return;
    if (next_ == Next::close) return close();
    await_request();
    on_input();
    // Only now, or a client that pipelines could fill the buffer faster than it is answered.
    if (parser_) channel_.want_input(true);
  }

  /// The peer may still be reading an answer that is on its way.
  void on_end_of_input() override {
    if (parser_ && channel_.unsent() == 0) return close();
    next_ = Next::close;
  }
  void on_broken(const std::string& /*cause*/) override { close(); }
  void close() { server_.connections.erase(std::uint64_t{id_}); }

  State& server_;
  std::uint64_t id_;
  Channel channel_;
  std::optional<beast::request_parser<beast::empty_body>> parser_;  ///< Empty while an answer is due.
  std::size_t parsed_ = 0;
  Next next_ = Next::request;
  bool is_head_ = false;
};

void Server::State::accept(int descriptor) {
  // The newcomer wins, so that idle connections cannot keep a health check out.
  if (connections.size() == most_connections) {
    connections.erase(
        std::ranges::min_element(connections, {}, [](const auto& c) { return c.second->deadline; }));
  }
  ++accepted;
  connections.emplace(accepted, std::make_unique<Connection>(*this, accepted, descriptor));
}

void Server::State::sweep() {
  std::erase_if(connections, [now = loop.now()](const auto& c) { return c.second->deadline <= now; });
  loop.after(sweep_period, [this] { sweep(); });
}

Task<> Server::State::answer(std::uint64_t id, Request request) {
  Result<Response> response = co_await attempt(handler(std::move(request)));
  if (const auto found = connections.find(id); found != connections.end())
    found->second->send(response ? *response : Response{503, response.failure.message + '\n'});
  co_return {};
}

Server::Server(Loop& loop, const std::string& host, std::uint16_t port, Certificates certificates,
               Handler handler)
    : state_(std::make_unique<State>(State{loop, std::move(certificates), std::move(handler)})) {
  loop.listen(host, port, [this](int descriptor) { state_->accept(descriptor); });
  state_->sweep();
}

Server::~Server() = default;

}  // namespace keyfan::io::http
