#pragma once

#include <optional>
#include <string>

#include "forms/chunked/value.hpp"
#include "parts/lifecycle.hpp"

namespace keyfan::chunked {

/// Whether the rule, if any, stores a string of this length in parts.
bool splits_at(const LiveRule* rule, std::uint64_t length);

/// Whether it would do so just now. While one of its nodes is in trouble it is stored whole, to be split
/// later.
bool splits_now(Engine& engine, std::string_view key, const LiveRule* rule, std::uint64_t length);

/// Writes a whole part in one command, so that Redis allocates no more than it holds.
cluster::Command whole_part(const parts::Layout& layout, std::uint32_t part, std::string_view bytes);

/// A whole new value for a key, written from start to end under a new id.
class Replacement {
 public:
  /// `length` is as much of the value as is known, and decides whether it is split or plain.
  static io::Task<Replacement> begin(Engine& engine, parts::Seen seen, const LiveRule* rule,
                                     std::uint64_t length);

  /// Each call but the last brings a whole number of parts.
  io::Task<> append(std::string_view bytes);
  io::Task<> append_zeros(std::uint64_t count);
  /// As Draft::secure, so that `install` need not wait.
  io::Task<> secure() { return shape_.raw ? io::ready(io::Done{}) : draft_.secure(); }
  /// As parts::install.
  io::Task<bool> install(parts::Seen seen, parts::Expiry expiry,
                         std::optional<std::string>* old_text = nullptr);
  /// For a caller who installs it in another way.
  [[nodiscard]] parts::Draft draft() const;
  io::Task<> discard() { return draft_.discard(); }

 private:
  Replacement(Engine& engine, parts::Draft draft, Shape shape)
      : engine_(&engine), draft_(std::move(draft)), shape_(std::move(shape)) {}

  io::Task<> write_batch(std::string_view bytes);

  Engine* engine_;
  parts::Draft draft_;
  Shape shape_;
};

}  // namespace keyfan::chunked
