#pragma once

#include <string>

#include "support/client.hpp"

// Just enough HTTP for the admin port.
namespace keyfan::test {

struct Answer {
  explicit Answer(const std::string& text)
      : status(std::stoi(text.substr(text.find(' ')))),
        head(text.substr(0, text.find("\r\n\r\n") + 2)),
        body(text.substr(head.size() + 2)) {}
  bool has(const std::string& header) const { return head.find("\r\n" + header) != std::string::npos; }

  int status;
  std::string head;
  std::string body;
};

inline std::string send_raw(Port port, const std::string& bytes) {
  Client connection{port};
  connection.send_bytes(bytes);
  connection.finish_sending();
  return connection.read_until_closed();
}

inline Answer get(Port port, const std::string& target, const std::string& header = "Host: localhost") {
  return Answer{send_raw(port, "GET " + target + " HTTP/1.1\r\n" + header + "\r\n\r\n")};
}

}  // namespace keyfan::test
