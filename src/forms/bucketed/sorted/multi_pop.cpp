#include "engine/dialect.hpp"
#include "forms/bucketed/sorted/zset.hpp"
#include "forms/bucketed/whole.hpp"
#include "resp/framer.hpp"

namespace keyfan::bucketed::sorted {

Reply zmpop(Engine& engine, Call call) {
  if (!call.is_in_one_slot()) co_return resp::error(resp::cross_slot);
  auto native = co_await try_natively(engine, call);
  if (native) co_return std::move(*native);

  const resp::Words options = call.words.subspan(2 + call.keys.size());
  if (options.empty() || (!is_option(options[0], "min") && !is_option(options[0], "max")))
    co_return resp::error(resp::syntax_error);
  const bool counted = options.size() > 2 && is_option(options[1], "count");
  if (counted && resp::to_integer(options[2]).value_or(0) < 1)
    co_return resp::error("ERR count should be greater than 0");
  if (options.size() != (counted ? 3U : 1U)) co_return resp::error(resp::syntax_error);

  resp::Writer reply{call.protocol};
  for (const cluster::KeyPosition& position : call.keys) {
    const std::string_view key = call.words[position.word];
    std::vector<std::string> words{is_option(options[0], "min") ? "ZPOPMIN" : "ZPOPMAX", std::string{key},
                                   std::string{counted ? options[2] : "1"}};
    const resp::Frame popped = co_await engine.step(std::move(words));
    if (resp::is_error(popped)) co_return popped;
    const std::vector<std::string_view> frames = resp::elements(popped);
    if (frames.empty()) continue;
    reply.array(2).bulk(key).array(frames.size() / 2);
    for (std::size_t at = 0; at < frames.size(); at += 2) {
      reply.array(2).raw(frames[at]).real(resp::payload(frames[at + 1]));
    }
    co_return reply.take();
  }
  co_return reply.null_array().take();
}

}  // namespace keyfan::bucketed::sorted
