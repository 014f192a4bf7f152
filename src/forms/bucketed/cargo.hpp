#pragma once

#include <cstdint>
#include <set>

#include "forms/bucketed/batches.hpp"
#include "forms/bucketed/collection.hpp"
#include "parts/mover.hpp"

namespace keyfan::bucketed {

/// Carries a collection's elements to the buckets of `target`, in batches bounded in number and in bytes.
class Cargo final : public parts::Cargo {
 public:
  /// `element_bytes` is a first guess at an element's size.
  Cargo(cluster::Sender& sender, const Collection& type, parts::Layout target, std::uint64_t element_bytes)
      : sender_(sender), type_(type), target_(std::move(target)), element_bytes_(element_bytes) {}

  io::Task<std::uint64_t> copy(parts::Source source, std::uint64_t cursor) override;
  io::Task<> replay(parts::Source source, std::vector<std::string> elements) override;

 private:
  [[nodiscard]] std::size_t batch_size() const;
  io::Task<resp::Frame> read(parts::Source source, cluster::Command command, std::size_t elements);
  /// Writes elements that were just read from the source, with the TTLs that they have there.
  io::Task<> add(parts::Source source, resp::Words words);
  /// Runs the command `name`, or else the script, on each bucket with its share of the elements.
  io::Task<> write(std::string_view name, Elements elements, const cluster::Script* script = nullptr);
  io::Task<std::vector<resp::Frame>> run_all(std::vector<cluster::Command> commands);

  cluster::Sender& sender_;
  const Collection& type_;
  parts::Layout target_;
  std::uint64_t element_bytes_;
  std::set<cluster::Slot> with_field_ttls_;  ///< The sources' slots whose nodes are known to have them.
};

}  // namespace keyfan::bucketed
