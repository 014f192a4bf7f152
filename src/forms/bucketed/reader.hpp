#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "engine/long_reply.hpp"
#include "forms/bucketed/collection.hpp"
#include "parts/store.hpp"

namespace keyfan::bucketed {

/// A read of one bucket.
struct Query {
  std::uint32_t bucket = 0;
  std::string_view name;
  std::vector<std::string> arguments;
  /// Runs in place of `name`. Its keys are the bucket, or while the key moves the first four of gate.lua.
  const cluster::Script* script = nullptr;
};

/// The query for the key that `seen` showed. A plain key is its own bucket 0.
cluster::Command command_for(const parts::Sighting& seen, const Query& query);

/// For the reply to a query that counts.
std::uint64_t number_in(std::string_view reply);

/// RESP2 frames, one after another.
struct Frames {
  void add_elements_of(std::string_view array);

  std::size_t count = 0;
  std::string text;
};

/// A view of a reply to HSCAN or its kin.
struct Page {
  explicit Page(std::string_view reply);

  std::uint64_t cursor = 0;
  std::string_view array;
};

/// What a read of the whole key takes from each element.
struct Projection {
  std::string_view command;  ///< Reads just that from a whole bucket.
  std::size_t first = 0;     ///< The same, among the element's words in a scan.
  std::size_t count = 1;
  resp::Words arguments;  ///< Of `command`.
};

/// Reads the buckets of one layout, or a plain key as one bucket. It carries on where a move starts or is
/// aborted, and fails with io::outdated once the key is stored in another way.
class Reader {
 public:
  Reader(parts::Store& store, const Collection& collection, parts::Seen seen)
      : type(collection),
        buckets(seen->descriptor ? bucket_count(*seen) : 1),
        store_(store),
        seen_(std::move(seen)) {}

  /// The replies, none of them an error.
  io::Task<std::vector<resp::Frame>> ask(std::vector<Query> queries,
                                         cluster::Line line = cluster::Line::resp2,
                                         std::size_t window = cluster::default_window);
  /// The sizes of `count` buckets from `first` on, wrapping around.
  io::Task<std::vector<std::uint64_t>> sizes(std::uint32_t first, std::uint32_t count);
  io::Task<std::uint64_t> length();
  /// Every element once, with no command that grows with the key.
  io::Task<LongReply> everything(Projection projection);

  [[nodiscard]] const parts::Descriptor& descriptor() const { return *seen_->descriptor; }
  [[nodiscard]] bool is_gated() const { return seen_->descriptor && is_moving(*seen_); }
  /// How many queries to `ask` at a time, if each gives up to this many elements.
  [[nodiscard]] std::size_t window_for(std::uint64_t elements) const;
  [[nodiscard]] io::Clock& clock() const { return store_.sender().clock(); }
  std::uint64_t random() { return store_.random(); }

  const Collection& type;
  const std::uint32_t buckets;

 private:
  /// Goes on by a newer look at the key, if that shows the same layout.
  io::Task<> follow(io::Task<parts::Seen> look);
  io::Task<> page_through(std::uint32_t bucket, Projection projection, LongReply& result);

  parts::Store& store_;
  parts::Seen seen_;
};

}  // namespace keyfan::bucketed
