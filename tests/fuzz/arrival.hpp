#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <vector>

namespace keyfan::test {

inline void require(bool holds, const char* property) {
  if (holds) return;
  std::fprintf(stderr, "broken property: %s\n", property);
  std::abort();
}

/// A stream that arrives `step` bytes at a time.
class Arrival {
 public:
  Arrival(std::string_view stream, std::size_t step) : rest_(stream), step_(step) {}

  /// False once all has arrived. The input moves to memory of its exact size, so that ASan sees both a read
  /// past its end and a view that was kept.
  bool receive() {
    const std::string_view piece = rest_.substr(0, step_);
    rest_.remove_prefix(piece.size());
    const std::string_view kept = input();
    std::vector<char> next(kept.size() + piece.size());
    std::copy(piece.begin(), piece.end(), std::copy(kept.begin(), kept.end(), next.begin()));
    bytes_ = std::move(next);
    taken_ = 0;
    return !piece.empty();
  }
  [[nodiscard]] std::string_view input() const { return {bytes_.data() + taken_, bytes_.size() - taken_}; }
  void take(std::size_t size) {
    require(size > 0 && size <= input().size(), "a frame lies within the input");
    taken_ += size;
  }

 private:
  std::string_view rest_;
  std::size_t step_;
  std::vector<char> bytes_;
  std::size_t taken_ = 0;
};

/// `read` must give the same result however the stream arrives.
template <class Read>
void require_any_split_alike(const std::uint8_t* data, std::size_t size, Read read) {
  const std::string_view stream{reinterpret_cast<const char*>(data), size};
  const auto whole = read(Arrival{stream, size});
  for (const std::size_t step : {std::size_t{1}, 2 + size % 11, 1 + size / 2})
    require(read(Arrival{stream, step}) == whole, "any split of the input gives the same result");
}

}  // namespace keyfan::test
