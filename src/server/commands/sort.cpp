// A SORT's patterns may name keys under a rule although its own keys are under none.

#include "strategies/sort/sort.hpp"

#include <array>

#include "server/session.hpp"
#include "server/worker.hpp"

namespace keyfan::server {
namespace {

Reply by_engine(Session& session, Call call) { return session.worker().engine().execute(call); }

constexpr std::array table{
    Local{.name = "sort", .run = by_engine, .takes = strategies::sort::covers},
    Local{.name = "sort_ro", .run = by_engine, .takes = strategies::sort::covers},
};

}  // namespace

std::span<const Local> sort_commands() { return table; }

}  // namespace keyfan::server
