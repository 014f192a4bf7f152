#include "forms/bucketed/emptiness.hpp"

#include <algorithm>

#include "parts/mover.hpp"
#include "parts/through.hpp"
#include "resp/framer.hpp"

namespace keyfan::bucketed {
namespace {

enum class Finding : std::uint8_t { some, none, outdated };

/// One element anywhere settles it, so a node that is down matters only if the others have none.
io::Task<Finding> find_element(parts::Store& store, parts::Seen seen, std::uint32_t first,
                               std::string_view probe) {
  constexpr std::uint32_t widest = 1024;
  const std::uint32_t buckets = bucket_count(*seen);
  const auto shows_some = [](const resp::Value& reply) {
    return reply.integer > 0 || reply.type == resp::Value::Type::text;
  };
  std::string error;
  for (std::uint32_t done = 0, span = 4; done < buckets; span = std::min(span * 4, widest)) {
    std::vector<cluster::Command> commands;
    for (; commands.size() < span && done < buckets; ++done) {
      commands.push_back(parts::on_part(*seen, (first + done) % buckets, probe, {}));
      commands.back().impatient();
    }
    const auto sizes = co_await cluster::try_all(store.sender(), std::move(commands));
    if (std::ranges::any_of(sizes, shows_some)) {
      co_return Finding::some;
    }
    for (const resp::Value& size : sizes) {
      if (size.is_wrong_type()) co_return Finding::outdated;
      if (size.is_error()) error = size.text;
    }
    if (!error.empty() && span == widest) break;
  }
  if (!error.empty()) co_await io::fail(std::move(error));
  co_return Finding::none;
}

}  // namespace

io::Task<> end_when_empty(parts::Store& store, const Collection& type, parts::Seen seen,
                          std::uint32_t first_bucket, bool may_have_expired) {
  parts::Patience patience{store.sender()};
  const std::string_view probe = may_have_expired ? type.pick : type.length;
  while (is_split(type, *seen)) {
    const Finding finding = co_await find_element(store, seen, first_bucket, probe);
    if (finding == Finding::some) break;
    if (finding == Finding::none && !is_moving(*seen)) {
      const bool settled = co_await parts::end_if_empty(store, seen);
      if (settled) break;
    } else if (finding == Finding::none && seen->descriptor->target) {
      co_await parts::abort_move(store, seen);
    }
    // Someone else's move to nothing may have counted before the removal, so its end is awaited.
    co_await patience.wait();
    seen = co_await store.open(seen->key);
  }
  co_return {};
}

}  // namespace keyfan::bucketed
