#include <catch2/catch.hpp>

#include "io/scope.hpp"

namespace keyfan::io {
namespace {

Task<> write() {
  co_await took_effect();
  co_return {};
}

Task<> meet_fence() {
  co_await start_over();
  co_return {};
}

Task<> in_order(Task<> first, Task<> second) {
  co_await std::move(first);
  co_return co_await std::move(second);
}

Task<> side_by_side(Task<> one, Task<> other) {
  std::vector<Task<>> both;
  both.push_back(std::move(one));
  both.push_back(std::move(other));
  co_await all(std::move(both));
  co_return {};
}

Task<> keep(Task<> task, Failure& failure) {
  const auto result = co_await attempt(std::move(task));
  failure = result.failure;
  co_return {};
}

Failure failure_of(Task<> task) {
  Failure failure;
  Scope scope;
  scope.spawn(keep(std::move(task), failure));
  return failure;
}

TEST_CASE("failures: none says that nothing ran once a step has taken effect") {
  CHECK(failure_of(in_order(meet_fence(), write())).is_outdated());
  CHECK(failure_of(in_order(write(), meet_fence())).may_have_run());
  CHECK(failure_of(in_order(in_order(write(), ready(Done{})), meet_fence())).may_have_run());
  CHECK(failure_of(side_by_side(meet_fence(), write())).may_have_run());
}

TEST_CASE("failures: a step that follows an effect may still be tried again") {
  Failure inner;
  CHECK(failure_of(in_order(write(), keep(meet_fence(), inner))).kind == Fault::Kind::none);
  CHECK(inner.is_outdated());
}

TEST_CASE("failures: an error keeps its kind on its way through a reply") {
  CHECK(Fault::of(not_run("cause")).did_not_run());
  CHECK(Fault::of("CLUSTERDOWN The cluster is down").did_not_run());
  CHECK(Fault::of(unknown_outcome(not_run("cause"))).may_have_run());
  CHECK(Fault::of("OOM command not allowed when used memory > 'maxmemory'.").is_full());
  CHECK_FALSE(Fault::of("ERR syntax error").is_outage());
}

}  // namespace
}  // namespace keyfan::io
