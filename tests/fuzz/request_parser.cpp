#include "resp/request_parser.hpp"

#include <string>

#include "arrival.hpp"
#include "resp/writer.hpp"

namespace keyfan::test {
namespace {

using resp::RequestParser;
using Status = RequestParser::Status;

std::string encoded(const std::vector<std::string_view>& words) {
  resp::Writer writer;
  writer.array(words.size());
  for (const std::string_view word : words) writer.bulk(word);
  return writer.take();
}

/// Each request as an array, and then the error, if there is one.
std::vector<std::string> requests_in(Arrival arrival) {
  std::vector<std::string> requests;
  RequestParser parser;
  RequestParser::Parsed parsed;
  while (arrival.receive()) {
    for (Status status{}; (status = parser.parse(arrival.input(), parsed)) != Status::incomplete;) {
      if (status == Status::broken) {
        require(resp::error(parsed.text).find_first_of("\r\n") == parsed.text.size() + 1,
                "an error is one line");
        requests.push_back(parsed.text);
        return requests;
      }
      if (status != Status::empty) {
        const std::string& request =
            requests.emplace_back(status == Status::line ? parsed.text : encoded(parsed.words));
        const auto words = resp::words_of(request);
        require(!words.empty() && encoded(words) == request,
                "a request that is written again reads the same");
      }
      arrival.take(parsed.size);
    }
  }
  return requests;
}

}  // namespace
}  // namespace keyfan::test

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  keyfan::test::require_any_split_alike(data, size, keyfan::test::requests_in);
  return 0;
}
