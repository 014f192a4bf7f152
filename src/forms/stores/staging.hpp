#pragma once

#include <map>
#include <string>
#include <vector>

#include "engine/engine.hpp"

namespace keyfan::stores {

/// Has Redis itself run a command that stores its result, on copies of its operands in the destination's
/// slot. The copies expire if the proxy dies.
class Staging {
 public:
  /// `words` are the command that does the client's `call`, and outlive this object.
  Staging(Engine& engine, Call call, resp::Words words, std::string_view destination);

  /// Runs `work`, which uses this object, and then removes the copies.
  Reply tidy_after(Reply work);

  /// Puts a copy, empty so far, in place of the key at `word`; `length` and `add` are commands of its type.
  /// One beyond the last word is for a script's condition, and is the last of its keys.
  void replace(std::size_t word, std::string_view length, std::string_view add);
  /// `elements` are arguments of the copy's `add`.
  io::Task<> add(std::size_t word, resp::Words elements);

  /// Runs the command in one step, unless the script's condition gives an array instead. `script` is
  /// check.lua, any condition and run.lua. Fails with io::outdated, having changed nothing, if the
  /// destination is split.
  io::Task<resp::Value> run(const cluster::Script& script, std::string_view condition = "");
  /// The same with no condition.
  Reply run();
  /// For a command that does not read its destination, which is its last word and may be split.
  Reply overwrite();

 private:
  struct Copy {
    std::string name;
    std::string_view length;
    std::string_view add;
    std::int64_t size = 0;
  };

  [[nodiscard]] std::vector<std::string_view> words_on_copies() const;

  Engine& engine_;
  Call call_;
  resp::Words words_;
  std::string destination_;
  cluster::Slot slot_;
  std::map<std::size_t, Copy> copies_;
};

}  // namespace keyfan::stores
