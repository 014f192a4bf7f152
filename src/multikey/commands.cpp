#include "multikey/rename/rename.hpp"
#include "multikey/scatter.hpp"
#include "multikey/sort/sort.hpp"

namespace keyfan {

void bind_multikey(CommandSpec& spec) {
  if (spec.scatter != nullptr) spec.across = scatter;
  if (spec.is(Trait::transfer)) {
    spec.takes_over = [](const RuleSet& /*rules*/, const Call& call) { return call.keys.size() == 2; };
    spec.own_way = rename::execute;
  } else if (spec.is(Trait::names_patterns)) {
    spec.takes_over = sort::covers;
    spec.own_way = sort::execute;
  }
}

}  // namespace keyfan
