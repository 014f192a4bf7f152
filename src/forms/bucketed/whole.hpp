#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <unordered_set>
#include <vector>

#include "forms/bucketed/collections.hpp"
#include "forms/bucketed/elements.hpp"
#include "forms/stores/own_source.hpp"
#include "parts/lifecycle.hpp"

// Whole sets and sorted sets under any rule or none, for commands of several keys. Anything here may fail
// with io::outdated, which starts the command over: the destination is then unchanged.
namespace keyfan::bucketed {

struct Member {
  std::string name;
  std::string
      score;  ///< Text that gives back the exact double, not always Redis's reply form. Empty in a set.
};

/// Runs the command as one atomic command of Redis. Nothing, and no effect, if its keys lie in several slots,
/// or if one is split, packed or of the wrong type.
io::Task<std::optional<resp::Frame>> try_natively(Engine& engine, Call call);

/// Runs a command of the algebra, or ZRANGESTORE, by `compute`. That gets a hold if the command stores into
/// one of its sources and that is split. If it is not split, Redis runs the command on copies of the others.
using Compute = Reply (*)(Engine& engine, Call call, stores::Hold* hold);
Reply run_algebra(Engine& engine, Call call, Compute compute);

/// A set or sorted set that is read: plain, split or absent.
class Operand {
 public:
  /// Fails with Redis's WRONGTYPE unless each key is absent, a set or, with `or_sorted`, a sorted set.
  static io::Task<std::vector<Operand>> open_all(Engine& engine, resp::Words keys, bool or_sorted,
                                                 const stores::Hold* hold = nullptr);

  /// As it was when opened.
  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] bool is_sorted() const { return type_ == &zsets; }
  [[nodiscard]] bool at_end() const { return unread_.empty(); }

  /// The next few thousand members, in no order; none comes twice. A plain key of up to 8,000 is one page,
  /// and so is read atomically.
  io::Task<std::vector<Member>> page();
  /// For each member of a page, its score here, or nothing if it is absent.
  io::Task<std::vector<std::optional<std::string>>> look_up(std::span<const Member> members);

 private:
  struct Unread {
    std::uint32_t bucket = 0;
    std::uint64_t size = 0;
    std::uint64_t cursor = 0;
    std::unordered_set<std::string> given;  ///< A scan repeats members if the bucket's table shrinks.
  };

  Operand(Engine& engine, const Collection& type, parts::Seen seen)
      : engine_(&engine), type_(&type), seen_(std::move(seen)) {}

  static io::Task<Operand> open(Engine& engine, std::string key, bool or_sorted, const stores::Hold* hold);
  io::Task<> renew();
  io::Task<std::vector<Answer>> look_up_aside(Elements elements);
  io::Task<std::vector<resp::Frame>> scan(std::span<const Unread> buckets);

  Engine* engine_;
  const Collection* type_;
  parts::Seen seen_;
  const stores::Hold* hold_ = nullptr;  ///< If this key is the one that it holds.
  std::uint64_t size_ = 0;
  std::vector<Unread> unread_;
};

/// A key's whole new value, which replaces the old one and its TTL in one step. It is split if the key's rule
/// makes that kind and it is big. Only a few thousand members are held at a time.
class NewValue {
 public:
  /// `expected` is a guess at the number of members, for the number of buckets. It keeps any `hold` on the
  /// key alive, and fails with io::outdated if that is lost.
  NewValue(Engine& engine, const Collection& type, std::string key, std::uint64_t expected,
           stores::Hold* hold)
      : engine_(engine), type_(type), key_(std::move(key)), expected_(expected), hold_(hold) {}

  /// A member may come again. Await it every few seconds, if need be with none, or the value is given up.
  io::Task<> add(std::vector<Member> members);
  /// For each of the members, the score with which it was last added, or nothing.
  io::Task<std::vector<std::optional<std::string>>> scores_of(std::span<const Member> members);
  /// Gives the number of members. With none, the key is deleted.
  io::Task<std::int64_t> install();

 private:
  [[nodiscard]] bool is_begun() const { return draft_ || !staged_.empty(); }
  [[nodiscard]] std::vector<std::string_view> held_words() const;
  io::Task<> begin(std::uint64_t members);
  io::Task<> begin_draft(std::uint32_t buckets);
  /// Adds what is held to a plain value. True if it then took `final_name`, which a split key prevents.
  io::Task<bool> stage(std::optional<std::string> final_name);
  io::Task<> flush();
  io::Task<parts::Seen> look();
  io::Task<> delete_key();

  Engine& engine_;
  const Collection& type_;
  std::string key_;
  std::uint64_t expected_;
  stores::Hold* hold_;
  std::vector<Member> held_;
  std::size_t held_bytes_ = 0;
  std::optional<parts::Draft> draft_;
  std::string staged_;  ///< Where a plain value is built.
  io::Instant staged_at_;
  std::int64_t written_ = 0;
};

}  // namespace keyfan::bucketed
