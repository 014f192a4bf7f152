#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "cluster/command.hpp"
#include "parts/layout.hpp"

/// How a split list is stored. Its own layout has four parts, all in the key's slot. Each segment is a layout
/// of one part, with an id of its own, which the list's directory names in the descriptor's place.
namespace keyfan::parts::segments {

constexpr std::uint32_t head = 0;
constexpr std::uint32_t tail = cluster::slot_count;
constexpr std::uint32_t directory = 2 * cluster::slot_count;
constexpr std::uint32_t notes = 3 * cluster::slot_count;
PartSet own_parts();

Layout layout_of(const Layout& list, Id segment);
/// `name <the segment> words...`
template <class... Word>
cluster::Command on(const Layout& list, Id segment, std::string_view name, const Word&... words) {
  return cluster::Command::on_key(name, layout_of(list, segment).name(0), words...);
}

/// Whether the directory names the segment now. One that has left it never comes back.
io::Task<bool> names(cluster::Sender& sender, Layout list, Id segment);

/// Visits, a page at a time, at least every segment that the directory names throughout.
using Visit = std::function<io::Task<>(std::vector<Id> page)>;
io::Task<> for_each(cluster::Sender& sender, Layout list, Visit visit);

/// Up to `most` segments, at random.
io::Task<std::vector<Id>> sample(cluster::Sender& sender, Layout list, std::size_t most);

/// Frees the segments of a dying list. Their entries in the index are left to the janitor.
io::Task<> free_all(cluster::Sender& sender, Layout list);

/// What MEMORY USAGE, with these options, gives for all segments together, judging by a sample.
io::Task<std::int64_t> memory_usage(cluster::Sender& sender, Layout list, resp::Words options);

}  // namespace keyfan::parts::segments
