#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "support/ports.hpp"
#include "support/reply.hpp"
#include "support/wait.hpp"

namespace keyfan::test {

using Command = std::vector<std::string>;

inline void append(Command& words, std::string_view word) { words.emplace_back(word); }
inline void append(Command& words, const Command& more) {
  words.insert(words.end(), more.begin(), more.end());
}
template <typename Integer>
requires std::is_integral_v<Integer>
void append(Command& words, Integer number) { words.push_back(std::to_string(number)); }

/// Builds a command from strings, integers and lists of strings, which are spliced in.
template <typename... Words>
Command command(const Words&... words) {
  Command result;
  (append(result, words), ...);
  return result;
}

/// The command as a RESP array.
std::string encode(const Command& words);

/// A blocking connection to a loopback port. It shares no code with the proxy, so that a fault there cannot
/// hide itself. A closed connection, a malformed reply or a wait past the timeout throws.
class Client {
 public:
  /// Protocol 3 opens with HELLO 3; protocol 2 sends nothing.
  explicit Client(Port port, int protocol = 2);
  Client(Client&& other) noexcept;
  Client& operator=(Client&& other) noexcept;
  ~Client();

  /// Sends one command and reads one reply: `client("HSET", "k", "f", 1)`.
  template <typename... Words>
  Reply operator()(const Words&... words) {
    send(words...);
    return read();
  }

  /// Writes all the commands before it reads any reply, as most client libraries do.
  std::vector<Reply> pipeline(const std::vector<Command>& commands);

  /// Follows a cursor to its end, and returns the elements in the order they came. The cursor goes between
  /// the two lists: `scan({"HSCAN", "k"}, {"COUNT", "10"})`.
  std::vector<std::string> scan(const Command& before, const Command& after = {});

  template <typename... Words>
  void send(const Words&... words) {
    send_bytes(encode(command(words...)));
  }
  void send_bytes(std::string_view bytes);

  /// The next reply or push.
  Reply read();
  std::string read_bytes(std::size_t count);
  /// Everything up to the end of the connection, which the other side must close.
  std::string read_until_closed();
  /// Whether anything, a close included, arrives within `limit`. Consumes nothing.
  bool has_input(Duration limit);

  /// Bounds each wait for the other side; `patience` at first.
  void set_timeout(Duration limit);
  /// Half-closes the connection; replies can still be read.
  void finish_sending();
  void close();

 private:
  bool receive();
  void receive_more();
  std::string read_line();

  int socket_;
  std::string input_;
  std::size_t consumed_ = 0;
};

}  // namespace keyfan::test
