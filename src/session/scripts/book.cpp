#include "session/scripts/book.hpp"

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
  if (find(sha)) return false;
  recent.emplace_front(std::move(sha), std::make_shared<const std::string>(body));
  places.emplace(recent.front().first, recent.begin());
  for (bytes += body.size() + entry_bytes; bytes > shelf_bytes; recent.pop_back()) {
    bytes -= recent.back().second->size() + entry_bytes;
    places.erase(recent.back().first);
  }
  return true;
}

bool Book::learn(std::string_view body, Source source) {
  if (body.size() + entry_bytes > shelf_bytes) return true;
  std::string sha = cluster::Script{"", body}.sha();
  const std::scoped_lock lock{mutex_};
  return (source == Source::loaded ? loaded_ : evaluated_).add(std::move(sha), body);
}

Body Book::find(std::string_view sha) {
  const std::string digest = config::lower_case(sha);
  const std::scoped_lock lock{mutex_};
  const Body body = loaded_.find(digest);
  return body ? body : evaluated_.find(digest);
}

void Book::clear() {
  const std::scoped_lock lock{mutex_};
  loaded_ = {};
  evaluated_ = {};
}

}  // namespace keyfan::server::scripts
