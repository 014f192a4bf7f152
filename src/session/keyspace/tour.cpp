#include "session/keyspace/tour.hpp"

#include <xxhash.h>

#include <limits>

#include "session/keyspace/holders.hpp"
#include "session/keyspace/long_cursors.hpp"

namespace keyfan::server::keyspace {
namespace {

/// The most names that a node is asked to go through in one step.
constexpr std::int64_t batch = 1000;
constexpr std::uint64_t mark_count = 1 << 14;

/// The nodes, in the order in which each lap visits them.
struct Route {
  static io::Task<Route> read(Engine& engine, Repeats repeats = Repeats::harmless) {
    cluster::Sender& sender = engine.sender();
    const Holders holders = co_await Holders::read(sender);
    const auto& primaries = holders.map.primaries();
    Route route{.repeats = repeats};
    std::vector<listing::Stop> spans(primaries.size(), {.first_slot = cluster::slot_count, .end_slot = 0});
    for (std::size_t slot = 0; slot < cluster::slot_count; ++slot) {
      const auto owner = holders.map.owner(cluster::slot_numbered(slot));
      if (slot == 0 || owner != holders.map.owner(cluster::slot_numbered(slot - 1)))
        route.text += std::to_string(slot) + '=' + (owner ? primaries[*owner].address.text() : "") + ' ';
      if (owner)
        spans[*owner] = {primaries[*owner].address, std::min(spans[*owner].first_slot, slot), slot + 1};
    }
    for (const config::Address& node : holders.others)
      route.stops.push_back(*std::ranges::find(spans, node, &listing::Stop::node));
    for (const config::Address& node : holders.importing) {
      route.text += node.text() + ' ';
      if (repeats == Repeats::harmless || std::ranges::count(route.stops, node, &listing::Stop::node) == 0)
        route.stops.push_back({node});
    }

    co_return std::move(route);
  }

  std::vector<listing::Stop> stops;
  Repeats repeats = Repeats::harmless;
  std::string text;  ///< Tells it from any other; empty before it is read.
};

/// How far a listing has come.
struct Progress {
  std::uint64_t place = 0;  ///< Counts the stops of all laps.
  std::uint64_t inner = 0;  ///< The cursor at the stop.
  bool may_miss_unpacked = false;
};

/// A cursor is `((inner * length + place) * 2 + may_miss_unpacked) * 2^14 + mark`. With `long_mark`, a number
/// of `long_cursors` stands for `inner`.
struct Tour {
  Tour(const Engine& engine, Route nodes, const listing::Filter& filter)
      : route(std::move(nodes)), laps(listing::laps(engine, filter, route.repeats == Repeats::harmless)) {
    std::string text = route.text + listing::holding_rules(engine);
    for (const listing::Lap lap : laps) text += static_cast<char>(lap);
    mark = 1 + XXH3_64bits(text.data(), text.size()) % (mark_count - 1);
  }

  [[nodiscard]] std::uint64_t length() const { return laps.size() * route.stops.size(); }
  [[nodiscard]] std::uint64_t long_mark() const { return mark % (mark_count - 1) + 1; }
  [[nodiscard]] bool has_given(std::uint64_t cursor) const {
    return cursor % mark_count == mark || cursor % mark_count == long_mark();
  }
  [[nodiscard]] bool has_room_for(std::uint64_t inner) const {
    return inner < std::numeric_limits<std::uint64_t>::max() / mark_count / 2 / length();
  }
  [[nodiscard]] Progress read(std::uint64_t cursor) const {
    const std::uint64_t position = has_given(cursor) ? cursor / mark_count : 0;
    return {position / 2 % length(), position / 2 / length(), position % 2 == 1};
  }
  [[nodiscard]] std::uint64_t cursor(const Progress& at, bool is_long) const {
    const std::uint64_t position = (at.inner * length() + at.place) * 2 + (at.may_miss_unpacked ? 1 : 0);
    return position * mark_count + (is_long ? long_mark() : mark);
  }
  void advance(Progress& at, const listing::Page& page) const {
    at.inner = page.cursor;
    at.may_miss_unpacked = at.may_miss_unpacked || page.may_miss_unpacked;
    if (at.inner == 0) ++at.place;
    while (at.place < length() && lap(at.place) == listing::Lap::unpacked && !at.may_miss_unpacked)
      ++at.place;
  }
  [[nodiscard]] listing::Lap lap(std::uint64_t place) const { return laps[place / route.stops.size()]; }
  [[nodiscard]] const listing::Stop& stop(std::uint64_t place) const {
    return route.stops[place % route.stops.size()];
  }

  Route route;
  std::vector<listing::Lap> laps;
  /// The same on every proxy. Under another, keys may have gone to a place that was visited, and a node's
  /// cursor means nothing to its successor.
  std::uint64_t mark;
};

}  // namespace

io::Task<listing::Page> scan_step(Engine& engine, std::uint64_t cursor, std::int64_t count,
                                  listing::Filter filter) {
  auto& remembered = engine.local<Route>();
  Tour tour{engine, remembered, filter};
  if (cursor == 0 || remembered.text.empty() || !tour.has_given(cursor)) {
    remembered = co_await Route::read(engine);
    tour = {engine, remembered, filter};
  }
  Progress at = tour.read(cursor);
  if (cursor % mark_count == tour.long_mark()) {
    const std::optional<std::uint64_t> kept = co_await long_cursors::find(engine.sender(), at.inner);
    if (!kept) at.place = 0;
    at.inner = kept.value_or(0);
  }

  listing::Page result;
  for (std::int64_t left = count; left > 0 && at.place < tour.length();) {
    const std::int64_t step = std::min(left, batch);
    const listing::Lap lap = tour.lap(at.place);
    auto page = co_await io::attempt(listing::page(engine, tour.stop(at.place), lap, at.inner, step, filter));
    if (!page) {
      remembered = {};
      co_await io::fail(page.failure);
    }
    tour.advance(at, *page);
    left -= at.inner == 0 || lap == listing::Lap::slots ? std::ssize(page->keys) : step;
    std::ranges::move(page->keys, std::back_inserter(result.keys));
  }
  if (at.place < tour.length()) {
    const bool is_long = !tour.has_room_for(at.inner);
    if (is_long) at.inner = co_await long_cursors::keep(engine.sender(), at.inner);
    result.cursor = tour.cursor(at, is_long);
    co_return std::move(result);
  }
  remembered = co_await Route::read(engine);
  const Tour at_end{engine, remembered, filter};
  result.cursor = at_end.mark == tour.mark ? 0 : at_end.mark;
  co_return std::move(result);
}

io::Task<> walk(Engine& engine, listing::Filter filter, Repeats repeats,
                std::function<bool(std::vector<std::string>&)> visit) {
  Route route = co_await Route::read(engine, repeats);
  const Tour tour{engine, route, filter};
  for (Progress at; at.place < tour.length();) {
    listing::Page page =
        co_await listing::page(engine, tour.stop(at.place), tour.lap(at.place), at.inner, batch, filter);
    if (!visit(page.keys)) co_return {};
    tour.advance(at, page);
  }
  route = co_await Route::read(engine, repeats);
  const Tour at_end{engine, route, filter};
  if (at_end.mark != tour.mark)
    co_await io::fail(io::not_run("slots moved or rules changed while it listed the keys"));
  co_return {};
}

}  // namespace keyfan::server::keyspace
