#include "rules/database.hpp"

#include <vector>

#include "resp/words.hpp"

namespace keyfan {
namespace {

std::vector<Database> all_databases() {
  constexpr std::uint64_t stride = 10125;  // As between the parts of a split key.
  std::vector<Database> all;
  for (unsigned number = 0; number < config::most_databases; ++number) {
    const cluster::Slot slot = cluster::slot_numbered(number * stride);
    const std::string stem = std::string{Database::start} + std::to_string(number) + ":{" +
                             std::string{cluster::tag_for(slot)} + "}";
    all.push_back({number, slot, stem + ":", {stem + "a", stem + "b"}});
  }
  return all;
}

}  // namespace

const Database* Database::numbered(unsigned number) {
  if (number == 0) return nullptr;
  static const std::vector<Database> all = all_databases();
  return &all[number];
}

const Database* Database::of(std::string_view name) {
  if (!name.starts_with(start)) return nullptr;
  std::string_view rest = name.substr(start.size());
  const unsigned number = resp::to_number<unsigned>(resp::next_word(rest, ':')).value_or(0);
  const Database* found = number < config::most_databases ? numbered(number) : nullptr;
  if (found == nullptr) return nullptr;
  return name.starts_with(std::string_view{found->prefix}.substr(0, found->prefix.size() - 1)) ? found
                                                                                               : nullptr;
}

std::string_view Database::shown(std::string_view name) {
  const Database* database = of(name);
  return database != nullptr && name.starts_with(database->prefix) ? name.substr(database->prefix.size())
                                                                   : name;
}

std::string stored_name(unsigned database, std::string_view key) {
  return database == 0 ? std::string{key} : Database::numbered(database)->prefix + std::string{key};
}

}  // namespace keyfan
