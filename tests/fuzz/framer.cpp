#include "resp/framer.hpp"

#include "arrival.hpp"

namespace keyfan::test {
namespace {

using Status = resp::Framer::Status;

/// The size of each frame, and then 0 if the stream is broken.
std::vector<std::size_t> frames_in(Arrival arrival) {
  std::vector<std::size_t> sizes;
  resp::Framer framer;
  std::size_t foretold = 0;
  while (arrival.receive()) {
    for (;;) {
      const auto [status, size] = framer.scan(arrival.input());
      if (status == Status::incomplete) {
        foretold = std::max(foretold, size);
        break;
      }
      sizes.push_back(size);
      if (status == Status::broken) return sizes;
      require(size >= foretold, "a frame reaches the size that was foretold");
      foretold = 0;
      const std::string_view frame = arrival.input().substr(0, size);
      if (frame.find_first_of("*~%>") == 0) {
        const resp::Collection collection = resp::open_collection(frame);
        const auto elements = resp::elements(frame);
        std::size_t total = 0;
        for (const std::string_view element : elements) total += element.size();
        require(elements.size() == collection.count && total == collection.body.size(),
                "a collection is its elements");
      }
      arrival.take(size);
    }
  }
  return sizes;
}

}  // namespace
}  // namespace keyfan::test

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  keyfan::test::require_any_split_alike(data, size, keyfan::test::frames_in);
  return 0;
}
