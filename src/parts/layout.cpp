#include "parts/layout.hpp"

#include <xxhash.h>

#include <algorithm>
#include <array>

#include "resp/words.hpp"

namespace keyfan::parts {
namespace {

constexpr std::array<std::string_view, 6> kind_names{"hash", "set", "zset", "list", "string", "bloom"};
constexpr std::size_t id_digits = 16;

char* put(char* out, std::string_view text) { return std::copy(text.begin(), text.end(), out); }
char* put(char* out, std::uint32_t number) { return std::to_chars(out, out + 10, number).ptr; }
char* put(char* out, Id id) {
  for (int shift = 60; shift >= 0; shift -= 4)
    *out++ = "0123456789abcdef"[static_cast<std::uint64_t>(id) >> shift & 15];
  return out;
}

std::optional<Id> read_id(std::string_view text) {
  const auto number = resp::to_number<std::uint64_t>(text, 16);
  return number && text.size() == id_digits ? std::optional{Id{*number}} : std::nullopt;
}

}  // namespace

std::string_view name_of(Kind kind) { return kind_names[static_cast<std::size_t>(kind)]; }

std::optional<Kind> kind_named(std::string_view name) {
  const auto* found = std::ranges::find(kind_names, name);
  return found == kind_names.end() ? std::nullopt
                                   : std::optional{static_cast<Kind>(found - kind_names.begin())};
}

std::string text_of(Id id) {
  std::string text(id_digits, '0');
  put(text.data(), id);
  return text;
}

PartSet PartSet::first(std::uint32_t count) {
  PartSet parts;
  if (count > 0) parts.add(0, count - 1);
  return parts;
}

std::optional<PartSet> PartSet::parse(std::string_view text) {
  PartSet parts;
  while (!text.empty()) {
    std::string_view range = resp::next_word(text, ',');
    if (range == "-") continue;
    const auto first = resp::to_number<std::uint32_t>(resp::next_word(range, '-'));
    const auto last = range.empty() ? first : resp::to_number<std::uint32_t>(range);
    if (!first || !last || *last < *first) return std::nullopt;
    parts.add(*first, *last);
  }
  return parts;
}

void PartSet::add(std::uint32_t first, std::uint32_t last) {
  const auto begin =
      std::ranges::partition_point(ranges_, [&](auto range) { return range.second + 1ULL < first; });
  auto end = begin;
  for (; end != ranges_.end() && end->first <= last + 1ULL; ++end) {
    first = std::min(first, end->first);
    last = std::max(last, end->second);
  }
  ranges_.emplace(ranges_.erase(begin, end), first, last);
}

bool PartSet::contains(std::uint32_t part) const {
  const auto found = std::ranges::partition_point(ranges_, [&](auto range) { return range.second < part; });
  return found != ranges_.end() && found->first <= part;
}

std::uint32_t PartSet::size() const {
  std::uint32_t count = 0;
  for (const auto& [first, last] : ranges_) count += last - first + 1;
  return count;
}

std::vector<std::uint32_t> PartSet::list() const {
  std::vector<std::uint32_t> parts;
  for (const auto& [first, last] : ranges_) {
    for (std::uint64_t part = first; part <= last; ++part) parts.push_back(static_cast<std::uint32_t>(part));
  }
  return parts;
}

std::string PartSet::text() const {
  std::string text;
  for (const auto& [first, last] : ranges_) {
    if (!text.empty()) text += ',';
    text += std::to_string(first);
    if (last > first) text.append("-").append(std::to_string(last));
  }
  return text.empty() ? "-" : text;
}

std::optional<Layout> Layout::parse(std::string_view text) {
  const auto kind = kind_named(resp::next_word(text, '/'));
  const auto rule = resp::to_number<std::uint32_t>(resp::next_word(text, '/'));
  const auto id = read_id(resp::next_word(text, '/'));
  const auto start = resp::to_number<std::uint16_t>(resp::next_word(text, '/'));
  auto parts = PartSet::parse(resp::next_word(text, '/'));
  if (!kind || !rule || !id || !start || *start >= cluster::slot_count || !parts) return std::nullopt;
  return Layout{*kind, *rule, *id, cluster::Slot{*start}, std::move(*parts), std::string{text}};
}

std::string Layout::text() const {
  return std::string{name_of(kind)} + "/" + std::to_string(rule) + "/" + text_of(id) + "/" +
         std::to_string(cluster::number_of(start)) + "/" + parts.text() + "/" + shape;
}

std::vector<cluster::Slot> Layout::slots() const {
  std::vector<cluster::Slot> all;
  for (const std::uint32_t part : parts.list()) all.push_back(slot(part));
  return all;
}

void Layout::name(std::uint32_t part, std::string& out) const {
  std::array<char, 64> text;
  char* end = put(put(put(text.data(), reserved_prefix), rule), ":{");
  end = put(put(end, cluster::tag_for(slot(part))), "}:");
  end = put(put(put(end, id), ":"), part);
  out.assign(text.data(), end - text.data());
}

std::string Layout::name(std::uint32_t part) const {
  std::string text;
  name(part, text);
  return text;
}

std::string stand_in(cluster::Slot slot) {
  return std::string{reserved_prefix} + "stand-in:{" + std::string{cluster::tag_for(slot)} + "}";
}

std::string whole_mark(std::string_view key) {
  return std::string{reserved_prefix} + "whole:{" + std::string{cluster::tag_for(cluster::slot_of(key))} +
         "}:" + std::string{key};
}

std::string never_key(cluster::Slot slot) {
  return std::string{reserved_prefix} + "never:{" + std::string{cluster::tag_for(slot)} + "}";
}

std::optional<Id> id_in(std::string_view name) {
  if (!name.starts_with(reserved_prefix)) return std::nullopt;
  name.remove_prefix(reserved_prefix.size());
  if (!resp::to_number<std::uint32_t>(resp::next_word(name, ':'))) return std::nullopt;
  if (!resp::next_word(name, ':').starts_with('{')) return std::nullopt;
  const auto id = read_id(resp::next_word(name, ':'));
  return resp::to_number<std::uint32_t>(resp::next_word(name, ':')) ? id : std::nullopt;
}

std::uint32_t bucket_of(std::string_view element, std::uint32_t count) {
  return static_cast<std::uint32_t>(XXH3_64bits(element.data(), element.size()) % count);
}

}  // namespace keyfan::parts
