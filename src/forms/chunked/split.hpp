#pragma once

#include <string>

#include "forms/chunked/growth.hpp"

// How a plain string gets into parts: it becomes one raw part, and the mover copies that.
namespace keyfan::chunked {

/// How long a write leaves a string, at least.
struct Reach {
  [[nodiscard]] std::uint64_t on(std::uint64_t length) const { return appends ? length + bytes : bytes; }

  std::uint64_t bytes = 0;
  bool appends = false;
};

/// Whether a write must wait for a string of this length, plain or raw, to be split. A long one is split in
/// the background, and takes any write meanwhile.
bool splits_first(const LiveRule& rule, std::uint64_t length, Reach reach);

/// As parts::adopt.
io::Task<parts::Seen> make_raw(Engine& engine, parts::Seen seen, const LiveRule& rule);

/// A fresh value for a write, which is raw only if the write need not wait for its split. Where `seen`
/// showed no key, an empty one.
io::Task<Value> for_write(Engine& engine, parts::Seen seen, const LiveRule& rule, Reach reach, Turns& turns);

/// What a write logs for the mover. One that appends to a raw part needs only some element.
std::string touched_by(const Shape& shape, std::uint64_t begin, std::uint64_t end);

/// Splits a plain string that is too long, or a raw one.
io::Task<double> judge(Engine& engine, std::string key, const LiveRule& rule);

}  // namespace keyfan::chunked
