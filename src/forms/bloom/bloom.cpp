#include "forms/bloom/bloom.hpp"

#include <array>

#include "forms/bloom/commands.hpp"
#include "forms/bloom/policy.hpp"
#include "forms/bloom/request.hpp"
#include "forms/bloom/shards.hpp"
#include "forms/splitting/loss.hpp"
#include "forms/splitting/splitting.hpp"

namespace keyfan::bloom {
namespace {

constexpr std::array handlers{
    Handler{"bf.add", run_items, item_shortcut},
    Handler{"bf.exists", run_items, item_shortcut},
    Handler{"bf.madd", run_items},
    Handler{"bf.mexists", run_items},
    Handler{"bf.insert", run_items},
    Handler{"bf.reserve", reserve},
    Handler{"bf.card", describe},
    Handler{"bf.info", describe},
};

class FilterForm final : public SplitForm {
 public:
  FilterForm() : SplitForm(config::Strategy::sharded_bloom, parts::Kind::bloom, handlers) {}

  bool shortcut(Engine& engine, const Call& call, const LiveRule& rule, Shortcut& shortcut) const override {
    if (call.spec->kind == parts::Kind::bloom) {
      // With no lease the command would go to Redis as it is.
      if (engine.store().leases().find(call.key()) == nullptr) return false;
      if (!call.spec->read_only && !is_cleared(engine, rule)) return false;
    }
    const bool has_one = splitting::shortcut(engine, call, rule, shortcut);
    shortcut.sample = false;
    return has_one;
  }

  Reply execute(Engine& engine, Call call, const LiveRule& rule) const override {
    const CommandSpec& spec = *call.spec;
    if (spec.kind == parts::Kind::bloom) return spec.handler->run(engine, call, rule, nullptr);
    return splitting::execute(engine, call, rule);
  }

  io::Task<std::vector<std::string>> lost_parts(Engine& engine, parts::Seen seen) const override {
    const parts::Layout& layout = seen->descriptor->layout;
    const auto shape = Shape::of(layout);
    std::vector<std::string> names;
    std::vector<cluster::Command> markers;
    for (std::size_t tier = 0; shape && tier < shape->tiers(); ++tier) {
      const Layer& layer = shape->tier(tier).front();
      for (std::uint32_t part = layer.first_part; part < layer.first_part + layer.shards; ++part) {
        if (!shape->is_used(part)) continue;
        names.push_back(layout.name(part));
        markers.emplace_back(layout.slot(part), "GETBIT", names.back(), layer.marker());
      }
    }
    return denied(engine, std::move(names), std::move(markers));
  }

  [[nodiscard]] std::vector<std::string> touches(const Call& call, const LiveRule& /*rule*/,
                                                 const parts::Sighting& seen) const override {
    const auto shape = seen.descriptor ? Shape::of(seen.descriptor->layout) : std::nullopt;
    if (!seen.descriptor || !shape) return {seen.key};
    const parts::Layout& layout = seen.descriptor->layout;
    const std::string& name = call.spec->name;
    const bool counts = name == "bf.card" ||
                        (name == "bf.info" && (call.words.size() == 2 || resp::is(call.words[2], "items")));
    parts::PartSet shards;
    if (counts || name == "del" || name == "unlink") {
      shards = layout.parts;
    } else if (name.starts_with("bf.")) {
      const Request request = Request::of(call);
      for (const std::string_view item : request.items) {
        for (const Layer& layer : shape->layers) shards.add(layer.part_of(Hash::of(item)));
      }
    }
    std::vector<std::string> names;
    names.reserve(shards.size());
    for (const std::uint32_t shard : shards.list()) names.push_back(layout.name(shard));
    if (names.empty()) names.push_back(seen.key);
    return names;
  }

  [[nodiscard]] std::string remark_on(const Call& call, const LiveRule& rule,
                                      const parts::Sighting& seen) const override {
    if (seen.descriptor) {
      const auto shape = Shape::of(seen.descriptor->layout);
      return shape ? "filter:  " + shape->summary() : "";
    }
    if (seen.exists() || rule.strategy != config::Strategy::sharded_bloom) return {};
    const Request request = call.spec->name.starts_with("bf.") ? Request::of(call) : Request{};
    const auto shape = request.shape(rule);
    if (!shape) return "filter:  none, since it would need over 64 hashes or 16,384 shards";
    return (request.capacity || request.error_rate ? "filter:  once created, "
                                                   : "filter:  unless reserved, ") +
           shape->summary();
  }

  [[nodiscard]] std::string remark_on(const config::Rule& rule) const override {
    return "each filter that is not reserved: " + Shape::of(rule).summary();
  }

  [[nodiscard]] std::string describe(const parts::Layout& layout) const override {
    const auto shape = Shape::of(layout);
    return shape ? "filter:  " + shape->summary() : "";
  }

  io::Task<> copy(const stores::Transfer& transfer, stores::Hold& source, stores::Copy& copy) const override {
    return copy_value(transfer, source, copy);
  }
};

}  // namespace

const SplitForm& form() {
  static const FilterForm one;
  return one;
}

}  // namespace keyfan::bloom
