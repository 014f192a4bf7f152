#pragma once

#include "engine/engine.hpp"

// String commands on grouped keys whose rule drains, or may have begun to. See mirror.hpp.
namespace keyfan::grouped {

/// A write under an active rule that lands within this time is in its field before `keyfan migrate` looks.
constexpr parts::Millis landing_time{2000};

/// Runs `on_fields`, a command on keys of one object, and brings their mirrors up to date if they need any.
/// Once the record calls the rule removed, it runs the command on the strings instead.
Reply keep_mirrors(Engine& engine, Call call, const LiveRule& rule, Reply on_fields);

}  // namespace keyfan::grouped
