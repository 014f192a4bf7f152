#include "io/failure.hpp"

namespace keyfan::io {
namespace {

constexpr std::string_view not_run_start = "TRYAGAIN keyfan did not run the command: ";
constexpr std::string_view migrating_end = " is migrating, and the keys are not on one node";
constexpr std::string_view unknown_start = "ERR keyfan does not know the command's outcome: ";

}  // namespace

Fault Fault::of(std::string_view error) {
  if (error == outdated) return {Kind::outdated};
  if (error.starts_with(not_run_start) && error.ends_with(migrating_end)) return {Kind::migrating};
  if (error.starts_with("TRYAGAIN ") || error.starts_with("CLUSTERDOWN ")) return {Kind::not_run};
  if (error.starts_with(unknown_start)) return {Kind::unknown_outcome};
  if (error.starts_with("WRONGTYPE ")) return {Kind::wrong_type};
  if (error.starts_with("NOPERM ") || error.starts_with("ERR unknown ")) return {Kind::forbidden};
  if (error.starts_with("ERR keyfan refuses")) return {Kind::refused};
  // A script or a transaction may put words of its own in front.
  if (error.find("OOM command not allowed") != std::string_view::npos) return {Kind::full};
  return {error.empty() ? Kind::none : Kind::other};
}

Failure Failure::after_effect() const {
  return did_not_run() ? Failure{unknown_outcome("only some steps ran (" + message + ")")} : *this;
}

std::string not_run(std::string_view cause) { return std::string{not_run_start}.append(cause); }

std::string migrating(std::size_t slot) {
  return not_run("slot " + std::to_string(slot)).append(migrating_end);
}
std::string unknown_outcome(std::string_view cause) { return std::string{unknown_start}.append(cause); }

}  // namespace keyfan::io
