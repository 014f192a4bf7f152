#include "engine/wait_terms.hpp"

#include <cmath>
#include <cstdlib>

namespace keyfan {

WaitTerms::WaitTerms(const Call& call) : blocking(call.spec->blocking) {
  if (is_stream()) {
    read_options(call.words);
  } else if (blocking != nullptr) {
    timeout_at = blocking->shape == Blocking::Shape::counted ? 1 : call.words.size() - 1;
    read_seconds(call.words[timeout_at]);
  }
}

void WaitTerms::read_options(resp::Words words) {
  for (std::size_t i = 1; i + 1 < words.size() && !resp::is(words[i], "streams"); ++i) {
    if (resp::is(words[i], "block")) {
      timeout_at = ++i;
      timeout = resp::to_integer(words[i]);
      if (timeout < 0) timeout.reset();
      if (!timeout) return;
    } else if (!resp::is(words[i], "noack")) {
      i += resp::is(words[i], "group") ? 2 : 1;
    }
  }
}

void WaitTerms::read_seconds(std::string_view word) {
  const std::string text{word};
  char* end = nullptr;
  const long double count = std::ceil(std::strtold(text.c_str(), &end) * 1000);
  const bool whole = !text.empty() && text[0] > ' ' && end == text.data() + text.size();
  if (whole && count >= 0 && count < 0x1p63L) timeout = static_cast<std::int64_t>(count);
}

}  // namespace keyfan
