#pragma once

#include <cstddef>
#include <cstring>
#include <span>
#include <string_view>
#include <vector>

#include "io/bytes.hpp"

namespace keyfan::io {

/// Received bytes, contiguous, from which frames are taken without a copy.
class Input {
 public:
  [[nodiscard]] std::string_view view() const { return {block_.data() + begin_, end_ - begin_}; }
  [[nodiscard]] std::size_t size() const { return end_ - begin_; }
  [[nodiscard]] Bytes front(std::size_t length) const { return block_.slice(begin_, length); }
  Bytes take(std::size_t length) {
    begin_ += length;
    return block_.slice(begin_ - length, length);
  }
  void skip(std::size_t length) { begin_ += length; }

  /// Room for at least `length` more bytes. Views of bytes not yet taken end here.
  std::span<char> room(std::size_t length);
  /// Lets go of the memory if there is more than `most` of it. Only while nothing is left to take.
  void shrink(std::size_t most) {
    if (block_.size() > most) *this = {};
  }
  void commit(std::size_t length) { end_ += length; }

 private:
  Bytes block_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
};

/// Bytes to send. Small pieces are copied together; large ones are shared.
class Output {
 public:
  void append(std::string_view text) {
    if (text.size() > tail_.size() - filled_) return append_to_new_block(text);
    if (!text.empty()) std::memcpy(tail_.data() + filled_, text.data(), text.size());
    filled_ += text.size();
    size_ += text.size();
  }
  void append(const Bytes& bytes) { bytes.size() < share_from ? append(bytes.view()) : share(bytes); }
  /// As a piece of its own.
  void share(const Bytes& bytes) {
    seal();
    pieces_.push_back(bytes);
    size_ += bytes.size();
  }
  [[nodiscard]] std::size_t size() const { return size_; }

  /// What to write next. The memory stays put until it is consumed.
  std::span<const Bytes> pieces();
  void consume(std::size_t length);

 private:
  static constexpr std::size_t share_from = std::size_t{8} << 10;

  void append_to_new_block(std::string_view text);
  void seal();

  std::vector<Bytes> pieces_;
  std::size_t first_ = 0;
  Bytes tail_;
  std::size_t filled_ = 0;
  std::size_t size_ = 0;
};

}  // namespace keyfan::io
