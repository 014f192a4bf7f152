#include "session/scripts/book.hpp"

#include <array>
#include "cluster/command.hpp"
#include "config/words.hpp"

namespace keyfan::server::scripts {
namespace {

constexpr std::size_t shelf_bytes = std::size_t{16} << 20;
/// What an entry costs beside its script.
constexpr std::size_t entry_bytes = 256;

}  // namespace

Body Book::Shelf::find(std::string_view sha) {
  const auto found = places.find(sha);
  if (found == places.end()) return nullptr;
  recent.splice(recent.begin(), recent, found->second);
  return recent.front().second;
}

bool Book::Shelf::add(std::string sha, std::string_view body) {
  const std::size_t count = recent.size();
  const std::size_t mebibytes = bytes >> 20;
  recent.emplace_front(std::move(sha), std::make_shared<const std::string>(body));
  places.emplace(recent.front().first, recent.begin());
  for (bytes += body.size() + entry_bytes; bytes > shelf_bytes; recent.pop_back()) {
    bytes -= recent.back().second->size() + entry_bytes;
    places.erase(recent.back().first);
  }
  return recent.size() <= count || bytes >> 20 != mebibytes;
}

struct Book::Notes {
  std::uint64_t edition = 0;
  /// By source. The keys view the bodies.
  std::array<std::unordered_map<std::string_view, Body>, 2> by_text;
  std::unordered_map<std::string, Body> by_digest;
};

std::uint64_t Book::next_edition() {
  static std::atomic<std::uint64_t> latest = 0;
  return ++latest;
}

Book::Notes& Book::notes() {
  thread_local Notes own;
  if (const std::uint64_t edition = edition_; own.edition != edition) own = {edition};
  return own;
}

bool Book::learn(std::string_view body, Source source) {
  if (body.size() + entry_bytes > shelf_bytes) return true;
  auto& known = notes().by_text[static_cast<std::size_t>(source)];
  if (known.contains(body)) return false;
  std::string sha = cluster::Script{"", body}.sha();
  const std::scoped_lock lock{mutex_};
  Shelf& shelf = source == Source::loaded ? loaded_ : evaluated_;
  if (const Body found = shelf.find(sha)) {
    known.emplace(*found, found);
    return false;
  }
  if (shelf.add(std::move(sha), body)) edition_ = next_edition();
  return true;
}

Body Book::find(std::string_view sha) {
  std::string digest = config::lower_case(sha);
  auto& known = notes().by_digest;
  if (const auto found = known.find(digest); found != known.end()) return found->second;
  const std::scoped_lock lock{mutex_};
  Body body = loaded_.find(digest);
  if (!body) body = evaluated_.find(digest);
  if (body) known.emplace(std::move(digest), body);
  return body;
}

void Book::clear() {
  const std::scoped_lock lock{mutex_};
  loaded_ = {};
  evaluated_ = {};
  edition_ = next_edition();
}

}  // namespace keyfan::server::scripts
