#pragma once

#include <cstdint>
#include <memory>

#include "cluster/sender.hpp"
#include "engine/call.hpp"
#include "engine/client_request.hpp"
#include "engine/footprint.hpp"

namespace keyfan::metrics {
struct Row;
}

namespace keyfan::server {

class Session;
struct Transaction;

/// What follows some replies of a shortcut before its client hears of them.
struct Sequel {
  bool (*is_due)(std::string_view reply);
  /// Gives the client's reply. It does not fail.
  Reply (*run)(Session& session, io::Bytes request, io::Bytes reply);
};

/// A client's request, from when it is read until its reply is sent.
struct Pending final : Parked {
  enum class Stage : std::uint8_t {
    running,
    turned_back,  ///< It did not run, and waits to be dispatched again.
    done,
  };

  void finish(io::Bytes answer) override;
  [[nodiscard]] const io::Bytes& as_sent() const { return request.empty() ? wire : request; }

  Session* session = nullptr;
  Pending* next = nullptr;
  Stage stage = Stage::done;
  resp::Protocol protocol = resp::Protocol::resp2;
  bool sample = false;
  bool counted = false;  ///< The sketch is to count it.
  bool joined = false;   ///< It arrived together with the request before it.
  bool is_cached_read = false;
  bool is_short_job = false;  ///< The engine serves it, and it has Trait::short_reply.
  bool changes_nothing_cached = false;
  bool waits = false;         ///< It may block, so its duration says nothing.
  bool may_have_run = false;  ///< By its reply.
  bool is_outdated = false;   ///< An earlier read is to be sent again, so this one must follow it.
  Footprint footprint;
  std::size_t reply_size = 0;    ///< Of a large reply that was dropped for lack of memory.
  std::size_t counted_size = 0;  ///< See ReplyShare.
  io::Bytes request;             ///< Empty if `wire` is the same.
  io::Bytes reply;
  Shortcut::Settle settle = nullptr;
  const Sequel* sequel = nullptr;
  io::Instant trusted_until = io::Instant::max();
  /// When it was first sent, if it is a write whose reply `top` or `touch_every` learns from.
  io::Instant followed;
  /// If the request is in a database's stored names: the command that the client sent.
  const CommandSpec* translated = nullptr;
  std::shared_ptr<Transaction> transaction;  ///< EXEC's.

  /// A command done key by key is followed in the queue by its pieces, which point to it.
  const Scatter* scatter = nullptr;
  Pending* whole = nullptr;
  std::uint32_t unfinished = 0;

  metrics::Row* row = nullptr;  ///< Where it is counted; null for a piece, or what was no request.
  io::Instant started;
  io::Instant ended;  ///< Not set if it was answered at once.
};

}  // namespace keyfan::server
