#include "forms/replicated/replicated.hpp"

#include <algorithm>
#include <array>

#include "cluster/command.hpp"
#include "engine/exchange.hpp"
#include "forms/replicated/directory.hpp"
#include "forms/replicated/invalidate.hpp"
#include "resp/framer.hpp"

namespace keyfan::replicated {
namespace {

using cluster::Slot;

bool copies_serve(const Call& call, const LiveRule& rule) {
  return rule.active && call.keys.size() == 1 && call.key().size() <= longest_key &&
         call.spec->is(Trait::reads_value);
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
    if (call.spec->name == "get") return;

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

class CopiedForm final : public Form {
 public:
  CopiedForm() : Form({.strategy = config::Strategy::replicated, .copies = true}) {}

  bool shortcut(Engine& engine, const Call& call, const LiveRule& rule, Shortcut& read) const override {
    if (!call.spec->read_only) return false;
    if (!aim_at_copy(engine, call, rule, engine.recent, read)) {
      read.way = way(WayGroup::native);
      read.settle = settle_primary;
    }
    return true;
  }

  /// A read comes here as one key of an MGET or the like, or when a copy turned it back. Another copy may do.
  Reply execute(Engine& engine, Call call, const LiveRule& rule) const override {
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

  io::Task<> after_write(Engine& engine, std::string key, const LiveRule& rule) const override {
    if (key.size() > longest_key) co_return io::Done{};
    engine.local<Directory>().lost(key);
    Copies all{key, rule};
    co_return co_await invalidate(engine.sender(), std::move(all));
  }

  io::Task<> after_flush(Engine& engine, std::vector<config::Address> nodes) const override {
    return invalidate_all(engine.sender(), std::move(nodes));
  }

  [[nodiscard]] std::vector<std::string> copies_of(const LiveRule& rule,
                                                   std::string_view key) const override {
    std::vector<std::string> names;
    if (key.size() > longest_key) return names;
    const Copies all{key, rule};
    for (const Slot slot : all.slots()) names.push_back(all.copy(slot));
    return names;
  }

  [[nodiscard]] std::vector<std::string> touches(const Call& call, const LiveRule& rule,
                                                 const parts::Sighting& seen) const override {
    std::vector<std::string> names;
    if (!call.spec->read_only || copies_serve(call, rule)) names = copies_of(rule, seen.key);
    names.insert(names.begin(), seen.key);
    return names;
  }
};

}  // namespace

const Form& form() {
  static const CopiedForm one;
  return one;
}

}  // namespace keyfan::replicated
