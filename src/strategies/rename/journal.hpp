#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "parts/timing.hpp"
#include "strategies/rename/site.hpp"

/// The renames that are under way, so that anyone can see one through. An entry is made before its source is
/// touched, and removed after everything else that the rename has stored.
namespace keyfan::strategies::rename::journal {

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
};

/// `seen` is a look at the source.
Entry entry_for(const Site& source, const parts::Sighting& seen, const Site& destination, bool replaces);

/// Makes the entry and opens its ticket. Any failure says that the command did not run.
io::Task<> open(cluster::Sender& sender, const Entry& entry);
/// Removes the ticket and the entry, once the source no longer depends on them.
io::Task<> close(cluster::Sender& sender, const Entry& entry);

/// All entries, or of very many some at random.
io::Task<std::vector<Entry>> read(cluster::Sender& sender);

}  // namespace keyfan::strategies::rename::journal
