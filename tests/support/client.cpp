#include "support/client.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <stdexcept>
#include <system_error>
#include <utility>

namespace keyfan::test {
namespace {

using Type = Reply::Type;

[[noreturn]] void throw_socket_error(const std::string& action) {
  if (errno == EAGAIN) throw std::runtime_error("timed out " + action);
  throw std::system_error(errno, std::generic_category(), action);
}

[[noreturn]] void throw_malformed(std::string_view bytes) {
  throw std::runtime_error("malformed reply at " + quote(bytes));
}

std::size_t parse_length(std::string_view line) {
  std::size_t length = 0;
  const auto [end, failure] = std::from_chars(line.data() + 1, line.data() + line.size(), length);
  if (failure != std::errc() || end != line.data() + line.size()) throw_malformed(line);
  return length;
}

}  // namespace

std::string encode(const Command& words) {
  std::string bytes = "*" + std::to_string(words.size()) + "\r\n";
  for (const std::string& word : words) {
    bytes.append("$").append(std::to_string(word.size())).append("\r\n").append(word).append("\r\n");
  }
  return bytes;
}

Client::Client(Port port, int protocol) : socket_(connect_to(port)) {
  if (socket_ < 0) throw std::runtime_error("nothing listens on port " + std::to_string(port));
  const int on = 1;
  setsockopt(socket_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  set_timeout(patience);
  if (protocol == 2) return;
  const Reply greeting = (*this)("HELLO", protocol);
  if (greeting.type != Type::map) throw std::runtime_error("HELLO answered " + to_string(greeting));
}

Client::Client(Client&& other) noexcept
    : socket_(std::exchange(other.socket_, -1)),
      input_(std::move(other.input_)),
      consumed_(other.consumed_) {}

Client& Client::operator=(Client&& other) noexcept {
  std::swap(socket_, other.socket_);
  std::swap(input_, other.input_);
  std::swap(consumed_, other.consumed_);
  return *this;
}

Client::~Client() { close(); }

std::vector<Reply> Client::pipeline(const std::vector<Command>& commands) {
  std::string bytes;
  for (const Command& words : commands) bytes += encode(words);
  send_bytes(bytes);
  std::vector<Reply> replies(commands.size());
  for (Reply& reply : replies) reply = read();
  return replies;
}

std::vector<std::string> Client::scan(const Command& before, const Command& after) {
  std::vector<std::string> found;
  std::string cursor = "0";
  do {
    const Reply page = (*this)(before, cursor, after);
    cursor = page[0].text;
    append(found, page[1].strings());
  } while (cursor != "0");
  return found;
}

void Client::send_bytes(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent >= 0) {
      bytes.remove_prefix(sent);
    } else if (errno != EINTR) {
      throw_socket_error("sending a request");
    }
  }
}

Reply Client::read() {
  const std::string line = read_line();
  if (line == "$-1") return {Type::null_bulk, "", {}};
  if (line == "*-1") return {Type::null_array, "", {}};

  Reply reply{static_cast<Type>(line[0]), "", {}};
  switch (reply.type) {
    case Type::status:
    case Type::error:
    case Type::integer:
    case Type::null:
    case Type::real:
    case Type::boolean:
    case Type::big_number:
      reply.text = line.substr(1);
      return reply;
    case Type::bulk:
    case Type::verbatim:
      reply.text = read_bytes(parse_length(line));
      if (const std::string end = read_bytes(2); end != "\r\n") throw_malformed(end);
      if (reply.type == Type::verbatim) reply.text.erase(0, std::string_view("txt:").size());
      return reply;
    case Type::array:
    case Type::set:
    case Type::push:
    case Type::map:
      reply.elements.resize(parse_length(line) * (reply.type == Type::map ? 2 : 1));
      for (Reply& element : reply.elements) element = read();
      return reply;
    default:
      throw_malformed(line);
  }
}

std::string Client::read_bytes(std::size_t count) {
  while (input_.size() - consumed_ < count) receive_more();
  consumed_ += count;
  return input_.substr(consumed_ - count, count);
}

std::string Client::read_until_closed() {
  while (receive()) continue;
  return read_bytes(input_.size() - consumed_);
}

bool Client::has_input(Duration limit) {
  pollfd watch{socket_, POLLIN, 0};
  return consumed_ < input_.size() || poll(&watch, 1, static_cast<int>(limit.count())) > 0;
}

void Client::set_timeout(Duration limit) {
  const timeval time{limit.count() / 1000, limit.count() % 1000 * 1000};
  setsockopt(socket_, SOL_SOCKET, SO_RCVTIMEO, &time, sizeof time);
  setsockopt(socket_, SOL_SOCKET, SO_SNDTIMEO, &time, sizeof time);
}

void Client::finish_sending() { shutdown(socket_, SHUT_WR); }

void Client::close() {
  if (socket_ >= 0) ::close(std::exchange(socket_, -1));
}

/// Appends to the input, or returns false at the end of the connection.
bool Client::receive() {
  input_.erase(0, std::exchange(consumed_, 0));
  char chunk[64 * 1024];
  while (true) {
    const ssize_t count = recv(socket_, chunk, sizeof chunk, 0);
    if (count > 0) input_.append(chunk, count);
    if (count >= 0 || errno == ECONNRESET) return count > 0;
    if (errno != EINTR) throw_socket_error("waiting for a reply");
  }
}

void Client::receive_more() {
  if (!receive()) throw std::runtime_error("the connection closed before a whole reply came");
}

std::string Client::read_line() {
  while (input_.find("\r\n", consumed_) == std::string::npos) receive_more();
  std::string line = read_bytes(input_.find("\r\n", consumed_) - consumed_);
  consumed_ += 2;
  return line;
}

}  // namespace keyfan::test
