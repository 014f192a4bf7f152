#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "multikey/rename/names.hpp"
#include "parts/timing.hpp"

/// The renames that are under way, so that anyone can see one through. An entry is made before its source is
/// touched, and removed after everything else that the rename has stored.
///
/// It goes to a journal on the source's own node, so that no third node is needed. Any slot may have a
/// journal, and a node uses the first of its slots in a fixed order.
namespace keyfan::rename::journal {

/// What the name of every journal starts with.
constexpr std::string_view start = "keyfan:renames";

struct Entry {
  /// Nothing if the text is damaged or of a newer format.
  static std::optional<Entry> parse(std::string_view text);
  [[nodiscard]] std::string text() const;

  /// Where a source that was not split waits for the outcome.
  [[nodiscard]] std::string parcel() const;
  [[nodiscard]] std::string ticket() const;
  /// Where the parcel goes if both names have been taken meanwhile. Clients can reach it.
  [[nodiscard]] std::string last_resort() const;

  parts::Id id{};
  /// On the source's node. After it the owner leaves an untouched source alone, and anyone may take over.
  parts::NodeTime deadline;
  bool replaces = false;
  cluster::Slot source_slot{};
  cluster::Slot destination_slot{};
  std::string source;
  std::string destination;
  std::string journal;  ///< The hash that holds it.
  /// It was made while a replica lagged, so a failover may leave its ticket to nobody.
  bool may_be_dropped = false;
};

/// `seen` is a look at the source.
Entry entry_for(const Site& source, const parts::Sighting& seen, const Site& destination, bool replaces);

/// The same rename under a new id, and so with a new parcel and ticket. `seen` is a look at its parcel.
Entry successor_of(const Entry& entry, parts::Store& store, const parts::Sighting& seen);

/// Makes the entry and opens its ticket. Any failure says that the command did not run.
io::Task<> open(cluster::Sender& sender, Entry& entry);
/// Removes the ticket and the entry, once the source no longer depends on them.
io::Task<> close(cluster::Sender& sender, const Entry& entry);

/// Finds entries, also in journals whose slots have moved since.
class Reader {
 public:
  /// The entries of every journal that it has known to be in use, and of the next few others. Of very many it
  /// gives some at random. Never fails: a node that is away keeps only its own entries from it.
  io::Task<std::vector<Entry>> read(cluster::Sender& sender);

 private:
  std::set<std::string> in_use_;
  std::size_t next_ = 0;
};

}  // namespace keyfan::rename::journal
