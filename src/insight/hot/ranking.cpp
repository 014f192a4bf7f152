#include "insight/hot/ranking.hpp"

#include <algorithm>

namespace keyfan::hot {

void Ranking::add(const Use& use, double amount, io::Instant now) {
  const std::int64_t number = number_of(now);
  Period& period = periods_[number % 2];
  if (period.number != number) {
    period.number = number;
    period.places = {};
  }
  Place* const first = &period.places[use.hash % groups * group_size];
  Place* const last = first + group_size;
  Place* place = std::find_if(first, last, [&](const Place& held) { return held.hash == use.hash; });
  const bool is_new = place == last;
  if (is_new) place = std::ranges::min_element(first, last, {}, &Place::standing);
  if (kind_ == Kind::maximum && amount <= place->standing) return;

  Entry& entry = period.entries[place - period.places.data()];
  if (is_new || place->standing == 0) entry.key.assign(use.key);
  if (kind_ == Kind::maximum) place->standing = 0;
  if (is_new || place->standing == 0) entry.figure = entry.written = 0;
  place->hash = use.hash;
  place->standing += amount;
  entry.figure += amount;
  if (use.writes) entry.written += amount;
  // For a key that is mostly read, a read says more, and likewise for writes.
  if (use.writes == (2 * entry.written > entry.figure)) entry.command.assign(use.command);
}

void Ranking::merge_into(std::map<std::uint64_t, Row>& rows, io::Instant now) const {
  for (const Period& period : periods_) {
    if (period.number < number_of(now) - 1) continue;
    for (std::size_t i = 0; i < period.places.size(); ++i) {
      if (period.places[i].standing == 0) continue;
      const Entry& entry = period.entries[i];
      Row& row = rows[period.places[i].hash];
      if (entry.figure > row.figure) {
        row.hash = period.places[i].hash;
        row.key = entry.key.view();
        if (row.key.size() > longest_key) row.key.replace(longest_key, 1, "...");
        row.command = entry.command.view();
        if (kind_ == Kind::maximum) row.figure = row.written = 0;
      } else if (kind_ == Kind::maximum) {
        continue;
      }
      row.figure += entry.figure;
      row.written += entry.written;
    }
  }
}

}  // namespace keyfan::hot
