#include "strategies/replicated/replicated.hpp"

#include <algorithm>
#include <array>

#include "cluster/command.hpp"
#include "resp/framer.hpp"
#include "strategies/exchange.hpp"
#include "strategies/replicated/directory.hpp"
#include "strategies/replicated/invalidate.hpp"
#include "strategies/value_reads.hpp"

namespace keyfan::strategies::replicated {
namespace {

using cluster::Slot;

bool copies_serve(const Call& call, const LiveRule& rule) {
  return rule.active && call.keys.size() == 1 && call.key().size() <= longest_key &&
         reads_value(call.info->name);
}

/// GET shows an absent copy by itself.
bool settle_get(io::Bytes& reply, resp::Protocol /*protocol*/) {
  const std::string_view frame = reply.view();
  return resp::is_wrong_type(frame) || (!resp::is_error(frame) && !resp::is_null(frame));
}

/// Any other read runs in a transaction, after EXISTS.
bool settle_transaction(io::Bytes& reply, resp::Protocol /*protocol*/) {
  constexpr std::string_view exists = "*2\r\n:1\r\n";
  if (!reply.view().starts_with(exists)) return false;
  reply.remove_prefix(exists.size());
  return true;
}

bool settle_primary(io::Bytes& /*reply*/, resp::Protocol /*protocol*/) { return true; }

/// Rewrites reads for copies, with buffers that it reuses.
class CopyReader {
 public:
  void aim(const Call& call, const LiveRule& rule, Slot slot, Shortcut& read) {
    name_copy(rule.number, slot, call.key(), name_);
    const std::array<std::string_view, 2> head{call.words[0], name_};
    read.wire = resp::request(head, call.words.subspan(2));
    read.slot = slot;
    read.patient = false;
    // A read that is turned back may be overtaken, but only by other reads.
    read.way = way(WayGroup::copies);
    read.settle = settle_get;
    if (call.info->name == "get") return;

    const std::array<std::string_view, 2> exists{"EXISTS", name_};
    wire_.assign("*1\r\n$5\r\nMULTI\r\n").append(resp::request(exists).view());
    wire_.append(read.wire.view()).append("*1\r\n$4\r\nEXEC\r\n");
    read.wire = io::Bytes::copy(wire_);
    read.preamble = 3;
    read.settle = settle_transaction;
  }

 private:
  std::string name_;
  std::string wire_;
};

bool aim_at_copy(Engine& engine, const Call& call, const LiveRule& rule, io::Instant now, Shortcut& read) {
  if (!copies_serve(call, rule)) return false;
  const auto slot = engine.local<Directory>().pick(engine, call.key(), rule, now);
  if (slot) engine.local<CopyReader>().aim(call, rule, *slot, read);
  return slot.has_value();
}

bool shortcut(Engine& engine, const Call& call, const LiveRule& rule, Shortcut& read) {
  if (!call.info->read_only) return false;
  if (!aim_at_copy(engine, call, rule, engine.recent, read)) {
    read.way = way(WayGroup::native);
    read.settle = settle_primary;
  }
  return true;
}

/// A read comes here as one key of an MGET or the like, or when a copy turned it back. Another copy may do.
Reply execute(Engine& engine, Call call, const LiveRule& rule) {
  Shortcut read;
  read.line = line_for(call.protocol);
  if (aim_at_copy(engine, call, rule, engine.store().now(), read)) {
    Exchange exchange{engine.sender(), read};
    io::Bytes reply = co_await exchange.reply();
    if (read.settle(reply, call.protocol)) co_return resp::Frame{reply.view()};
    engine.local<Directory>().lost(call.key());
  }
  co_return co_await cluster::frame(engine.sender(), as_sent(call));
}

io::Task<> after_write(Engine& engine, std::string key, const LiveRule& rule) {
  if (key.size() > longest_key) co_return io::Done{};
  engine.local<Directory>().lost(key);
  Copies copies{key, rule};
  co_return co_await invalidate(engine.sender(), std::move(copies));
}

std::vector<std::string> touches(const Call& call, const LiveRule& rule, const parts::Sighting& seen) {
  std::vector<std::string> names{seen.key};
  const bool uses_copies = call.info->read_only ? copies_serve(call, rule) : seen.key.size() <= longest_key;
  if (!uses_copies) return names;
  const Copies copies{seen.key, rule};
  for (const Slot slot : copies.slots()) names.push_back(copies.copy(slot));
  return names;
}

}  // namespace

const Strategy& strategy() {
  static const Strategy row{.name = config::Strategy::replicated,
                            .shortcut = shortcut,
                            .execute = execute,
                            .after_write = after_write,
                            .touches = touches};
  return row;
}

}  // namespace keyfan::strategies::replicated
