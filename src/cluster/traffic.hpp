#pragma once

#include <functional>
#include <string>

#include "config/settings.hpp"
#include "io/figure.hpp"

namespace keyfan::cluster {

/// What one thread has had to do with one node, over all its connections. It lives as long as the process.
struct alignas(64) Traffic {
  /// The calling thread's.
  static Traffic& with(const config::Address& node);
  /// From any thread. Visits each thread's, in the order of the addresses.
  static void for_each(const std::function<void(const std::string& address, const Traffic&)>& visit);

  void note_redirect(bool is_moved) { (is_moved ? moved : asked).add(1); }

  io::Figure commands;
  io::Figure bytes_sent;
  io::Figure bytes_received;
  io::Figure moved;  ///< Its MOVED replies.
  io::Figure asked;  ///< Its ASK replies.
  /// How many of the thread's routers take it for a primary, and for one in trouble.
  io::Figure in_map;
  io::Figure in_trouble;
};

}  // namespace keyfan::cluster
