#include "app/cli/commands.hpp"
#include "app/server.hpp"
#include "io/log.hpp"

namespace keyfan::cli {

int serve(const config::Loaded& loaded) {
  const std::string failure = server::serve(loaded);
  if (failure.empty()) return 0;
  io::log_error(failure);
  return exit_mistake;
}

}  // namespace keyfan::cli
