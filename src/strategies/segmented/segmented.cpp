#include "strategies/segmented/segmented.hpp"

#include <array>

#include "parts/segments.hpp"
#include "strategies/loss.hpp"
#include "strategies/segmented/commands.hpp"
#include "strategies/segmented/list.hpp"
#include "strategies/segmented/moves.hpp"
#include "strategies/splitting.hpp"

namespace keyfan::strategies::segmented {
namespace {

constexpr std::array handlers{
    Handler{"lindex", range},
    Handler{"linsert", insert},
    Handler{"llen", push, push_shortcut},
    Handler{"lmpop",
            [](Engine& engine, Call call, const LiveRule&, parts::Seen) { return pop_among(engine, call); }},
    Handler{"lpop", pop},
    Handler{"lpos", position},
    Handler{"lpush", push, push_shortcut},
    Handler{"lpushx", push, push_shortcut},
    Handler{"lrange", range},
    Handler{"lrem", remove},
    Handler{"lset", set},
    Handler{"ltrim", trim},
    Handler{"rpop", pop},
    Handler{"rpush", push, push_shortcut},
    Handler{"rpushx", push, push_shortcut},
};

std::string_view refuses(const Call& call) {
  const bool sorts = call.info->name == "sort" || call.info->name == "sort_ro";
  return sorts ? "it needs the whole list on one node" : "";
}

/// A crash, or a burst that no sample caught, may have left an end long or a job unfinished.
io::Task<> tidy(Engine& engine, parts::Seen seen) {
  engine.sample(seen->key);
  co_return {};
}

io::Task<std::vector<std::string>> lost_parts(Engine& engine, parts::Seen seen) {
  const parts::Layout& layout = seen->descriptor->layout;
  std::vector<std::string> lost;
  const parts::segments::Visit check = [&](std::vector<parts::Id> page) -> io::Task<> {
    std::vector<std::string> names;
    std::vector<cluster::Command> lengths;
    for (const parts::Id id : page) {
      names.push_back(parts::segments::layout_of(layout, id).name(0));
      lengths.push_back(cluster::Command::on_key("LLEN", names.back()));
    }
    const std::vector<std::string> some = co_await denied(engine, std::move(names), std::move(lengths));
    lost.insert(lost.end(), some.begin(), some.end());
    co_return {};
  };
  co_await parts::segments::for_each(engine.sender(), layout, check);
  co_return lost;
}

/// Which segments a command goes on to, only the directory says.
std::vector<std::string> touches(const Call& /*call*/, const LiveRule& /*rule*/,
                                 const parts::Sighting& seen) {
  std::vector<std::string> names{seen.key};
  if (!is_split(seen)) return names;
  const parts::Layout& layout = seen.descriptor->layout;
  for (const std::uint32_t part : layout.parts.list()) names.push_back(layout.name(part));
  return names;
}

}  // namespace

const Strategy& list() {
  static constexpr Strategy strategy{
      .name = config::Strategy::segmented_list,
      .shortcut = splitting::shortcut,
      .execute = splitting::execute,
      .splits = true,
      .kind = parts::Kind::list,
      .handlers = handlers,
      .refuses = refuses,
      .judge = judge,
      .tidy = tidy,
      .lost_parts = lost_parts,
      .move_out = move_out,
      .misfits = misfits,
      .reshape = reshape,
      .touches = touches,
  };
  return strategy;
}

}  // namespace keyfan::strategies::segmented
