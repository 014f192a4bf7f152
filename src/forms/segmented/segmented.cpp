#include "forms/segmented/segmented.hpp"

#include <array>

#include "forms/segmented/commands.hpp"
#include "forms/segmented/list.hpp"
#include "forms/segmented/moves.hpp"
#include "forms/splitting/loss.hpp"
#include "forms/splitting/splitting.hpp"
#include "parts/segments.hpp"

namespace keyfan::segmented {
namespace {

constexpr std::array handlers{
    Handler{"lindex", range},
    Handler{"linsert", insert},
    Handler{"llen", push, nullptr, suits_round, at_ends_together},
    Handler{"lmpop",
            [](Engine& engine, Call call, const LiveRule&, parts::Seen) { return pop_among(engine, call); }},
    Handler{"lpop", pop, nullptr, suits_round, at_ends_together},
    Handler{"lpos", position},
    Handler{"lpush", push, nullptr, suits_round, at_ends_together},
    Handler{"lpushx", push, nullptr, suits_round, at_ends_together},
    Handler{"lrange", range},
    Handler{"lrem", remove},
    Handler{"lset", set},
    Handler{"ltrim", trim, nullptr, suits_round, at_ends_together},
    Handler{"rpop", pop, nullptr, suits_round, at_ends_together},
    Handler{"rpush", push, nullptr, suits_round, at_ends_together},
    Handler{"rpushx", push, nullptr, suits_round, at_ends_together},
};

class ListForm final : public SplitForm {
 public:
  ListForm() : SplitForm(config::Strategy::segmented_list, parts::Kind::list, handlers) {}

  [[nodiscard]] Locking locking() const override { return Locking::descriptor; }

  /// They find an element in one step, and change it in another.
  [[nodiscard]] bool always_locks(const Call& call) const override {
    return is_among(call.spec->name, "linsert lrem lset");
  }

  Reply execute_among(Engine& engine, Call call) const override { return pop_among(engine, call); }

  /// A crash, or a burst that no sample caught, may have left an end long or a job unfinished.
  io::Task<> tidy(Engine& engine, parts::Seen seen) const override {
    engine.sample(seen->key);
    co_return {};
  }

  io::Task<std::vector<std::string>> lost_parts(Engine& engine, parts::Seen seen) const override {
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
  [[nodiscard]] std::vector<std::string> touches(const Call& /*call*/, const LiveRule& /*rule*/,
                                                 const parts::Sighting& seen) const override {
    std::vector<std::string> names{seen.key};
    if (!is_split(seen)) return names;
    const parts::Layout& layout = seen.descriptor->layout;
    for (const std::uint32_t part : layout.parts.list()) names.push_back(layout.name(part));
    return names;
  }

  io::Task<> copy(const stores::Transfer& transfer, stores::Hold& source, stores::Copy& copy) const override {
    return copy_value(transfer, source, copy);
  }
  io::Task<double> judge(Engine& engine, std::string key, const LiveRule& rule) const override {
    return segmented::judge(engine, std::move(key), rule);
  }
  io::Task<bool> move_out(Engine& engine, std::string key, const LiveRule& rule) const override {
    return segmented::move_out(engine, std::move(key), rule);
  }
  [[nodiscard]] bool misfits(const parts::Descriptor& descriptor, const LiveRule& rule) const override {
    return segmented::misfits(descriptor, rule);
  }
  io::Task<bool> reshape(Engine& engine, parts::Seen seen, const LiveRule& rule) const override {
    return segmented::reshape(engine, std::move(seen), rule);
  }
};

}  // namespace

const SplitForm& form() {
  static const ListForm one;
  return one;
}

}  // namespace keyfan::segmented
