#include "session/commands/catalogue.hpp"

#include <algorithm>
#include <array>

#include "forms/splitting/split_form.hpp"
#include "resp/framer.hpp"
#include "session/commands/common.hpp"
#include "session/commands/keyfan.hpp"
#include "session/session.hpp"
#include "session/worker.hpp"

namespace keyfan::server {
namespace {

struct Added {
  std::string_view name;
  std::int64_t arity;
  bool writes;
  std::string_view summary;
};

/// As RedisBloom declares them.
constexpr std::array bloom_commands{
    Added{"bf.add", 3, true, "Add an item to a Bloom filter."},
    Added{"bf.card", 2, false, "Estimate how many items a Bloom filter holds."},
    Added{"bf.exists", 3, false, "Tell whether a Bloom filter may hold an item."},
    Added{"bf.info", -2, false, "Return the shape and size of a Bloom filter."},
    Added{"bf.insert", -4, true, "Add items to a Bloom filter, with the shape for a new one."},
    Added{"bf.madd", -3, true, "Add several items to a Bloom filter."},
    Added{"bf.mexists", -3, false, "Tell for each item whether a Bloom filter may hold it."},
    Added{"bf.reserve", -4, true, "Create a Bloom filter for an error rate and a capacity."},
};

const Added* added_named(std::string_view word) {
  const auto* found =
      std::ranges::find_if(bloom_commands, [&](const Added& added) { return resp::is(word, added.name); });
  return found == bloom_commands.end() ? nullptr : found;
}

bool only_a_rule_serves_bloom(const Engine& engine) {
  const CommandSpec* add = engine.commands() ? engine.commands()->named("bf.add") : nullptr;
  if (add == nullptr || !add->is_keyfans || !engine.rules()) return false;
  return std::ranges::any_of(engine.rules()->all(),
                             [](const LiveRule& rule) { return form_of(rule).kind == parts::Kind::bloom; });
}

void write_key_flags(resp::Writer& out, const Added& added) { out.set(1).status(added.writes ? "RW" : "RO"); }

/// Its entry in COMMAND: word 1 is its only key.
void write_entry(resp::Writer& out, const Added& added) {
  out.array(10).bulk(added.name).integer(added.arity).set(2);
  out.status(added.writes ? "write" : "readonly").status(added.writes ? "denyoom" : "fast");
  out.integer(1).integer(1).integer(1).set(1).status(added.writes ? "@write" : "@read").set(0);
  out.set(1).map(3).bulk("flags");
  write_key_flags(out, added);
  out.bulk("begin_search").map(2).bulk("type").bulk("index").bulk("spec").map(1).bulk("index").integer(1);
  out.bulk("find_keys").map(2).bulk("type").bulk("range").bulk("spec").map(3);
  out.bulk("lastkey").integer(0).bulk("keystep").integer(1).bulk("limit").integer(0);
  out.set(0);
}

/// COMMAND GETKEYS and GETKEYSANDFLAGS.
resp::Frame keys_of(const Call& call, const Added& added) {
  const resp::Words words = call.words.subspan(2);
  const cluster::CommandInfo declared{.arity = added.arity};
  if (!declared.accepts(words.size()))
    return resp::error("ERR Invalid number of arguments specified for command");
  resp::Writer out{call.protocol};
  if (call.spec->name == "command|getkeys") return out.array(1).bulk(words[1]).take();
  write_key_flags(out.array(1).array(2).bulk(words[1]), added);
  return out.take();
}

/// An entry in COMMAND, up to its subcommands, for a command without keys.
resp::Writer& begin_keyless_entry(resp::Writer& out, std::string_view name, std::int64_t arity) {
  out.array(10).bulk(name).integer(arity).set(1).status("noscript");
  return out.integer(0).integer(0).integer(0).set(1).status("@slow").set(0).set(0);
}

/// An entry in COMMAND DOCS, up to its `more` further fields.
resp::Writer docs_of(resp::Protocol protocol, std::string_view summary, std::string_view group,
                     std::size_t more = 0) {
  resp::Writer out{protocol};
  out.map(2 + more).bulk("summary").bulk(summary).bulk("group").bulk(group);
  return out;
}

/// What COMMAND and COMMAND DOCS say of a command that the servers lack.
struct Entry {
  [[nodiscard]] bool is_subcommand() const { return name.find('|') != std::string::npos; }

  std::string name;
  resp::Frame frame;
  resp::Frame docs;
};

std::vector<Entry> own_entries(resp::Protocol protocol, bool with_bloom) {
  std::vector<Entry> entries;
  resp::Writer container{protocol};
  begin_keyless_entry(container, keyfan_command.name, -2).array(keyfan_subcommands().size());
  resp::Writer docs = docs_of(protocol, "Ask about the proxy itself.", "server", 1);
  docs.bulk("subcommands").map(keyfan_subcommands().size());
  for (const Subcommand& subcommand : keyfan_subcommands()) {
    const std::string name = std::string{"keyfan|"}.append(subcommand.name);
    resp::Writer out{protocol};
    entries.push_back({name, begin_keyless_entry(out, name, subcommand.arity).set(0).take(),
                       docs_of(protocol, subcommand.summary, "server").take()});
    docs.bulk(name).raw(entries.back().docs);
    container.raw(entries.back().frame);
  }
  entries.push_back({std::string{keyfan_command.name}, container.take(), docs.take()});
  if (!with_bloom) return entries;
  for (const Added& added : bloom_commands) {
    resp::Writer out{protocol};
    write_entry(out, added);
    entries.push_back(
        {std::string{added.name}, out.take(), docs_of(protocol, added.summary, "module").take()});
  }
  return entries;
}

/// COMMAND DOCS, which leaves out the names that it does not know.
resp::Frame with_docs(const Call& call, const resp::Frame& reply, std::vector<Entry> own) {
  const resp::Words names = call.words.subspan(2);
  std::erase_if(own, [&](const Entry& entry) {
    if (names.empty()) return entry.is_subcommand();
    return std::ranges::none_of(names, [&](std::string_view name) { return resp::is(name, entry.name); });
  });
  const resp::Collection known = resp::open_collection(reply);
  resp::Writer out{call.protocol};
  out.map(known.count / 2 + own.size()).raw(known.body);
  for (const Entry& entry : own) out.bulk(entry.name).raw(entry.docs);
  return out.take();
}

resp::Frame extended(const Call& call, const resp::Frame& reply, std::vector<Entry> own) {
  const std::string& name = call.spec->name;
  if (name == "command|docs") return with_docs(call, reply, std::move(own));
  resp::Writer out{call.protocol};
  if (name == "command|info" && call.words.size() > 2) {
    const auto entries = resp::elements(reply);
    out.array(entries.size());
    for (std::size_t i = 0; i < entries.size(); ++i) {
      const auto found = std::ranges::find_if(
          own, [&](const Entry& entry) { return resp::is(call.words[i + 2], entry.name); });
      out.raw(found != own.end() ? found->frame : entries[i]);
    }
    return out.take();
  }
  // Only LIST names subcommands beside their commands.
  const bool has_names = name == "command|list" && call.words.size() == 2;
  if (!has_names) std::erase_if(own, [](const Entry& entry) { return entry.is_subcommand(); });
  if (name == "command|count")
    return resp::integer(resp::to_integer(resp::payload(reply)).value_or(0) + std::ssize(own));
  if (!has_names && name != "command" && name != "command|info") return reply;
  const resp::Collection all = resp::open_collection(reply);
  out.array(all.count + own.size()).raw(all.body);
  for (const Entry& entry : own) out.raw(has_names ? resp::bulk(entry.name) : entry.frame);
  return out.take();
}

Reply answer(Session& session, Call call) {
  const bool adds_bloom = only_a_rule_serves_bloom(session.worker().engine());
  if (call.spec->name.starts_with("command|getkeys")) {
    if (resp::is(call.words[2], keyfan_command.name))
      co_return resp::error("ERR The command has no key arguments");
    if (const Added* added = adds_bloom ? added_named(call.words[2]) : nullptr)
      co_return keys_of(call, *added);
  }
  resp::Frame reply = co_await cluster::ask_any_primary(session.worker().router(), call.words, call.protocol);
  if (!resp::is_error(reply)) reply = extended(call, reply, own_entries(call.protocol, adds_bloom));
  co_return std::move(reply);
}

}  // namespace

const Local catalogue{.name = "command", .run = answer};

}  // namespace keyfan::server
