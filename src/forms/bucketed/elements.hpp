#pragma once

#include <cstdint>
#include <vector>

#include "engine/engine.hpp"
#include "forms/bucketed/batches.hpp"
#include "forms/bucketed/collection.hpp"

// Commands that name their elements, from word 2 on.
namespace keyfan::bucketed {

enum class Effect : std::uint8_t {
  reads,
  glances,  ///< Reads, as a piece of a read of the whole key, and so may see half of a write.
  writes,
  removes,     ///< And answers how many.
  may_remove,  ///< Whatever it answers.
};

/// Points a command on one element, word `name_at`, at that element's bucket. Allocates nothing.
void aim(const Call& call, const parts::Layout& layout, Shortcut& shortcut, std::size_t name_at = 2);

/// Runs a command on one element, which it does not remove, and gives the RESP2 reply.
Reply on_element(Engine& engine, Call call, parts::Seen seen, Effect effect);

struct Answer {
  std::vector<std::size_t> places;  ///< Of the elements that it is about.
  resp::Frame reply;                ///< RESP2, and no error.
};

/// Runs `name key elements...` bucket by bucket, each element exactly once and repeated ones in order. If
/// that removes the last element, the key ends. Fails with needs_locks where it would not be atomic; under a
/// relaxed rule it goes on instead, also where the key moves, ends or starts anew meanwhile.
io::Task<std::vector<Answer>> on_elements(Engine& engine, const Collection& type, parts::Seen seen,
                                          std::string_view name, Elements elements, Effect effect);

/// Await it before a write that decides by reading several buckets. Unless it has the locks, or its rule lets
/// it do without, it fails with needs_locks.
io::Task<> insist_on_locks(const Engine& engine, const LiveRule& rule, const parts::Sighting& seen);

/// The sum of integer answers.
std::int64_t sum_of(const std::vector<Answer>& answers);
/// From answers that are arrays: the frame for each of `count` elements, in their order.
std::vector<std::string_view> in_order(const std::vector<Answer>& answers, std::size_t count);
/// The same as one array, in a client's protocol.
resp::Frame array_of(const std::vector<Answer>& answers, std::size_t count, resp::Protocol protocol);

}  // namespace keyfan::bucketed
