#pragma once

#include <string_view>
#include <vector>

#include "engine/call.hpp"

namespace keyfan::server {

/// A call with lists of words and keys of its own, for a coroutine that outlives the parser's. The words'
/// bytes are still the request's.
class CallCopy {
 public:
  explicit CallCopy(const Call& call)
      : words_(call.words.begin(), call.words.end()),
        keys_(call.keys.begin(), call.keys.end()),
        call_{call.spec, words_, keys_, call.protocol} {}
  CallCopy(const CallCopy&) = delete;
  CallCopy& operator=(const CallCopy&) = delete;

  [[nodiscard]] const Call& call() const { return call_; }

 private:
  std::vector<std::string_view> words_;
  std::vector<cluster::KeyPosition> keys_;
  Call call_;
};

}  // namespace keyfan::server
