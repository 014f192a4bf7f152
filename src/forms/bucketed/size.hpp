#pragma once

#include <cstdint>
#include <optional>

#include "engine/form.hpp"
#include "forms/bucketed/collection.hpp"

// How big a collection is, and how many buckets that calls for.
namespace keyfan::bucketed {

/// How closely to measure: so many buckets, and so many elements in each for their bytes.
struct Effort {
  std::uint32_t buckets;
  std::uint32_t elements;
};
constexpr Effort glance{8, 256};
constexpr Effort survey{128, 2048};
/// Exact up to the default `split_at`, since a few values may hold most of the bytes.
constexpr Effort whole_key{1, 8192};

/// An estimate for the whole key.
struct Size {
  [[nodiscard]] std::uint64_t element_bytes() const {
    return static_cast<std::uint64_t>(bytes / (elements > 1 ? elements : 1));
  }

  double elements = 0;
  double bytes = 0;
};

/// `words` on a bucket, whose name takes the place of the empty one. It sees past a lock.
cluster::Command past_lock(const parts::Layout& layout, std::uint32_t bucket, std::vector<std::string> words);

/// Of a plain or stable key. Nothing if it has changed since it was seen.
io::Task<std::optional<Size>> measure(parts::Store& store, const Collection& type, parts::Seen seen,
                                      Effort effort);

/// The average of `buckets` buckets as a share of the most that it may be.
double fullness(const Collection& type, const LiveRule& rule, Size size, std::uint32_t buckets);

std::uint32_t buckets_for(const Collection& type, const LiveRule& rule, Size size);
/// Whether `auto` gives this number for some size.
bool is_automatic(std::uint32_t buckets);

/// A layout with a new id, as the rule makes it.
parts::Layout layout_for(parts::Store& store, const Collection& type, std::string_view key,
                         const LiveRule& rule, std::uint32_t buckets);
/// The shape of a layout whose rule named its number of buckets, which then says nothing of its size.
constexpr std::string_view fixed_shape = "fixed";
inline std::string_view shape_for(const LiveRule& rule) {
  return rule.layout.buckets != 0 ? fixed_shape : "";
}

}  // namespace keyfan::bucketed
