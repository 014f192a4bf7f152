#pragma once

#include <set>

#include "engine/engine.hpp"

namespace keyfan::locking {

/// Commands of one slot as one MULTI, which runs only while none of their keys is split or locked, and which
/// opens their packed keys and packs them again.
///
/// A transaction cannot stop halfway, but EXEC runs nothing once a watched name has changed. So one write
/// carries WATCH, a look that touches that name if it finds a descriptor, and the transaction. The name is
/// the slot's never-key, through which every new descriptor passes; other writers of the keys disturb
/// nothing.
class Native {
 public:
  /// `watched` are keys that the connection watches already.
  Native(Engine& engine, cluster::Slot slot, std::span<const Call> calls,
         const std::set<std::string>& watched = {});

  /// `by_keys` watches the keys in place of the never-key, which a migrating slot would turn back.
  [[nodiscard]] cluster::Command around(std::span<const cluster::Command> requests, resp::Protocol protocol,
                                        bool by_keys = false) const;
  /// EXEC's reply without keyfan's own commands. Errors and nulls stay as they are.
  [[nodiscard]] resp::Frame replies_in(std::string_view reply) const {
    return strip(reply, is_guarded(), opens());
  }
  static resp::Frame strip(std::string_view reply, bool is_guarded, bool opens);

  /// Whether it has a command of keyfan's own in front, which is turned back wherever the look is.
  [[nodiscard]] bool is_guarded() const { return !may_be_split_.empty() || !watched_.empty(); }
  [[nodiscard]] bool opens() const { return opening_.has_value(); }
  [[nodiscard]] const std::vector<std::string>& may_be_split() const { return may_be_split_; }

 private:
  cluster::Slot slot_;
  std::vector<std::string> may_be_split_;
  std::vector<std::string> watched_;
  std::vector<std::string> buckets_;  ///< Of watched keys.
  std::vector<std::string> fields_;
  std::optional<std::pair<cluster::Command, cluster::Command>> opening_;
};

/// Has the sizes of the keys judged that these commands have written, or are about to.
void sample_written(Engine& engine, std::span<const Call> calls);

}  // namespace keyfan::locking
