#include "integration/simulation/workloads.hpp"

#include "forms/bucketed/cargo.hpp"
#include "forms/fields/field_form.hpp"
#include "parts/mover.hpp"

namespace keyfan::test::simulation {
namespace {

using resp::Value;
using Expiry = Operation::Expiry;

/// A command that a key of another type refuses. `effect` changes what is held, and says whether the reply
/// fits.
Operation typed(Command words, std::optional<std::size_t> element, bool writes,
                std::function<bool(std::size_t, Held&, const Value&)> effect) {
  const auto apply = [effect = std::move(effect)](std::size_t which, Held& held, const Value* reply) {
    if (held == other_type) return reply == nullptr || reply->is_wrong_type();
    if (reply != nullptr) return !reply->is_error() && effect(which, held, *reply);
    effect(which, held, Value{});
    return true;
  };
  return {std::move(words), apply, element, writes};
}

/// A command after which every element holds `value`.
Operation overwriting(Command words, Held value) {
  const auto apply = [value](std::size_t, Held& held, const Value* reply) {
    held = value;
    return reply == nullptr || !reply->is_error();
  };
  return {.words = std::move(words), .apply = apply, .expiry = Expiry::clears};
}

bool shows(const Value& reply, Held held) {
  return held == nothing ? reply.is_null() : reply.text == std::to_string(held);
}

std::string field(std::size_t element) { return "f" + std::to_string(element); }

Operation read_field(std::size_t element) {
  return typed(command("HGET", the_key, field(element)), element, false,
               [](std::size_t, Held& held, const Value& reply) { return shows(reply, held); });
}

Operation remove_fields(std::optional<std::size_t> element) {
  Command words{"HDEL", the_key};
  for (std::size_t each = 0; each < element_count; ++each) {
    if (element.value_or(each) == each) words.push_back(field(each));
  }
  Operation removal = typed(words, element, true, [=](std::size_t, Held& held, const Value& reply) {
    const bool had = std::exchange(held, nothing) != nothing;
    return had ? reply.integer > 0 : !element || reply.integer == 0;
  });
  removal.expiry = Expiry::may_clear;
  return removal;
}

Operation draw_hash(World& world) {
  const std::size_t element = world.below(element_count);
  const Held value = 1 + static_cast<Held>(world.below(1'000'000));
  const std::uint64_t choice = world.below(100);
  if (choice < 20) return read_field(element);
  if (choice < 40) {
    return typed(command("HSET", the_key, field(element), value), element, true,
                 [=](std::size_t, Held& held, const Value& reply) {
                   return reply.integer == (std::exchange(held, value) == nothing ? 1 : 0);
                 });
  }
  if (choice < 65) {
    return typed(
        command("HINCRBY", the_key, field(element), value), element, true,
        [=](std::size_t, Held& held, const Value& reply) { return reply.integer == (held += value); });
  }
  if (choice < 70) {
    Command words{"HSET", the_key};
    for (std::size_t each = 0; each < element_count; ++each) append(words, command(field(each), value));
    return typed(words, std::nullopt, true,
                 [=](std::size_t, Held& held, const Value&) { return (held = value) != nothing; });
  }
  if (choice < 75) {
    return typed({"HGETALL", the_key}, std::nullopt, false,
                 [](std::size_t which, Held& held, const Value& reply) {
                   return shows(reply.field(field(which)), held);
                 });
  }
  if (choice < 94) return remove_fields(element);
  if (choice < 99) return remove_fields(std::nullopt);
  return overwriting({"SET", the_key, "text"}, other_type);
}

io::Task<> move_hash(World& world, Actor& mover) {
  co_await mover.judge();
  if (world.below(2) == 0) co_await rebucket(mover, 2 + world.below(3));
  co_return {};
}

/// A set holds 1 for each of its members.
Operation read_member(std::size_t element) {
  return typed(command("SISMEMBER", the_key, field(element)), element, false,
               [](std::size_t, Held& held, const Value& reply) { return reply.integer == held; });
}

bool lists_member(const Value& reply, std::size_t element) {
  return std::ranges::count(reply.items, field(element), &Value::text) == 1;
}

Operation draw_set(World& world) {
  const std::size_t element = world.below(element_count);
  const std::uint64_t choice = world.below(100);
  if (choice < 20) return read_member(element);
  if (choice < 62) {
    return typed(command("SADD", the_key, field(element)), element, true,
                 [](std::size_t, Held& held, const Value& reply) {
                   return reply.integer == 1 - std::exchange(held, 1);
                 });
  }
  if (choice < 70) {
    return typed({"SMEMBERS", the_key}, std::nullopt, false,
                 [](std::size_t which, Held& held, const Value& reply) {
                   return lists_member(reply, which) == (held != nothing);
                 });
  }
  if (choice == 99) return overwriting({"SET", the_key, "text"}, other_type);
  Operation removal = typed(command("SREM", the_key, field(element)), element, true,
                            [](std::size_t, Held& held, const Value& reply) {
                              return reply.integer == std::exchange(held, nothing);
                            });
  if (choice >= 82) {
    removal =
        typed({"SPOP", the_key}, std::nullopt, true, [](std::size_t which, Held& held, const Value& reply) {
          if (reply.is_null()) return std::exchange(held, nothing) == nothing;
          return reply.text != field(which) || std::exchange(held, nothing) != nothing;
        });
  }
  removal.expiry = Expiry::may_clear;
  return removal;
}

io::Task<> move_set(World& world, Actor& mover) {
  co_await mover.judge();
  if (world.below(2) == 0) co_await rebucket(mover, 2 + world.below(3), bucketed::sets);
  co_return {};
}

Operation read_score(std::size_t element) {
  return typed(command("ZSCORE", the_key, field(element)), element, false,
               [](std::size_t, Held& held, const Value& reply) { return shows(reply, held); });
}

Operation draw_zset(World& world) {
  const std::size_t element = world.below(element_count);
  const Held value = 1 + static_cast<Held>(world.below(1'000'000));
  const std::uint64_t choice = world.below(100);
  if (choice < 15) return read_score(element);
  if (choice < 35) {
    return typed(command("ZADD", the_key, value, field(element)), element, true,
                 [=](std::size_t, Held& held, const Value& reply) {
                   return reply.integer == (std::exchange(held, value) == nothing ? 1 : 0);
                 });
  }
  if (choice < 65) {
    return typed(command("ZINCRBY", the_key, value, field(element)), element, true,
                 [=](std::size_t, Held& held, const Value& reply) { return shows(reply, held += value); });
  }
  if (choice < 72) {
    return typed({"ZRANGE", the_key, "0", "-1", "WITHSCORES"}, std::nullopt, false,
                 [](std::size_t which, Held& held, const Value& reply) {
                   return shows(reply.field(field(which)), held);
                 });
  }
  if (choice == 99) return overwriting({"SET", the_key, "text"}, other_type);
  Operation removal = typed(command("ZREM", the_key, field(element)), element, true,
                            [](std::size_t, Held& held, const Value& reply) {
                              return reply.integer == (std::exchange(held, nothing) == nothing ? 0 : 1);
                            });
  if (choice >= 90) {
    // What it gives must be gone, with the score that it then had; what it does not give stays.
    removal = typed({"ZPOPMIN", the_key}, std::nullopt, true, {});
    removal.apply = [](std::size_t which, Held& held, const Value* reply) {
      if (held == other_type) return reply == nullptr || reply->is_wrong_type();
      if (reply != nullptr && reply->field(field(which)).is_null()) return !reply->is_error();
      const Held had = std::exchange(held, nothing);
      return reply == nullptr || shows(reply->field(field(which)), had);
    };
  }
  removal.expiry = Expiry::may_clear;
  return removal;
}

io::Task<> move_zset(World& world, Actor& mover) {
  co_await mover.judge();
  if (world.below(2) == 0) co_await rebucket(mover, 2 + world.below(3), bucketed::zsets);
  co_return {};
}

// A bitmap's element is one byte. The first fits a plain key, and each other lies in a part of its own.
constexpr std::uint64_t part_size = 128;
constexpr std::uint64_t offset_of(std::size_t element) { return 5 + element * (part_size + 10); }

Held byte_in(const Value& text, std::uint64_t offset) {
  return offset < text.text.size() ? static_cast<unsigned char>(text.text[offset]) : nothing;
}

Operation read_byte(std::size_t element) {
  return typed(command("BITFIELD_RO", the_key, "GET", "u8", offset_of(element) * 8), element, false,
               [](std::size_t, Held& held, const Value& reply) { return reply[0].integer == held; });
}

Operation draw_bitmap(World& world) {
  const std::size_t element = world.below(element_count);
  const std::uint64_t bit = offset_of(element) * 8;
  const Held value = 1 + static_cast<Held>(world.below(255));
  const std::uint64_t choice = world.below(100);
  if (choice < 20) return read_byte(element);
  if (choice < 60) {
    return typed(command("BITFIELD", the_key, "INCRBY", "u8", bit, value), element, true,
                 [=](std::size_t, Held& held, const Value& reply) {
                   return reply[0].integer == (held = (held + value) % 256);
                 });
  }
  if (choice < 78) {
    return typed(command("SETBIT", the_key, bit + 7, value % 2), element, true,
                 [=](std::size_t, Held& held, const Value& reply) {
                   return reply.integer == std::exchange(held, held / 2 * 2 + value % 2) % 2;
                 });
  }
  if (choice < 86) {
    return typed(command("SETRANGE", the_key, offset_of(element), std::string(1, static_cast<char>(value))),
                 element, true,
                 [=](std::size_t, Held& held, const Value&) { return (held = value) != nothing; });
  }
  if (choice < 92) {
    return typed({"GET", the_key}, std::nullopt, false,
                 [](std::size_t which, Held& held, const Value& reply) {
                   return byte_in(reply, offset_of(which)) == held;
                 });
  }
  Operation set =
      overwriting({"SET", the_key, std::string(offset_of(element) + 1, static_cast<char>(value))}, 0);
  set.apply = [=](std::size_t which, Held& held, const Value* reply) {
    held = which <= element ? value : nothing;
    return reply == nullptr || !reply->is_error();
  };
  return set;
}

// A whole value repeats one byte, which also says how many elements it covers. Only SET writes the byte after
// each element, so those show a torn read.
std::size_t elements_in_value(Held byte) { return 1 + byte % element_count; }

bool is_whole(const Value& text) {
  const Held byte = byte_in(text, offset_of(0) + 1);
  for (std::size_t element = 0; element < element_count; ++element) {
    if (byte_in(text, offset_of(element) + 1) != (element < elements_in_value(byte) ? byte : nothing))
      return false;
  }
  return true;
}

Operation draw_string(World& world) {
  const std::uint64_t choice = world.below(100);
  if (choice < 35) {
    for (;;) {
      Operation operation = draw_bitmap(world);
      if (operation.element) return operation;
    }
  }
  const auto shows_old = [](std::size_t which, Held held, const Value* reply) {
    return reply == nullptr ||
           (!reply->is_error() && is_whole(*reply) && byte_in(*reply, offset_of(which)) == held);
  };
  if (choice < 55) return {.words = {"GET", the_key}, .apply = shows_old, .writes = false};

  const Held byte = choice < 63 ? nothing : 1 + static_cast<Held>(world.below(255));
  const bool gets = choice < 80;
  const std::string text(offset_of(elements_in_value(byte) - 1) + 2, static_cast<char>(byte));
  Operation write = overwriting(
      byte == nothing ? command("GETDEL", the_key) : command(gets ? "GETSET" : "SET", the_key, text), 0);
  write.apply = [=](std::size_t which, Held& held, const Value* reply) {
    const Held old = std::exchange(held, which < elements_in_value(byte) ? byte : nothing);
    return gets ? shows_old(which, old, reply) : reply == nullptr || reply->text == "OK";
  };
  return write;
}

// A filter's element is one item. It is far too empty to take a stranger for a member.
Operation test_item(std::size_t element) {
  const auto apply = [](std::size_t, Held& held, const Value* reply) {
    return reply == nullptr || (!reply->is_error() && reply->integer == (held == 1 ? 1 : 0));
  };
  return {command("BF.EXISTS", the_key, field(element)), apply, element, false};
}

Operation draw_bloom(World& world) {
  const std::size_t element = world.below(element_count);
  const std::uint64_t choice = world.below(100);
  if (choice < 40) return test_item(element);
  if (choice < 80) {
    return typed(command("BF.ADD", the_key, field(element)), element, true,
                 [](std::size_t, Held& held, const Value& reply) {
                   return reply.integer == 1 - std::exchange(held, 1);
                 });
  }
  if (choice < 90) {
    Command words{"BF.MADD", the_key};
    for (std::size_t each = 0; each < element_count; ++each) append(words, field(each));
    return typed(words, std::nullopt, true, [](std::size_t which, Held& held, const Value& reply) {
      return reply[which].integer == 1 - std::exchange(held, 1);
    });
  }
  return choice < 98 ? deletion() : overwriting({"SET", the_key, "text"}, other_type);
}

/// Items are added by BF.INSERT, so a filter starts with room for one. Its first layers share a part.
Operation draw_growing_bloom(World& world) {
  Operation operation = draw_bloom(world);
  if (operation.words[0] != "BF.MADD") return operation;
  const Command options =
      command("CAPACITY", 1, "ERROR", "1e-9", "EXPANSION", world.below(2) == 0 ? 1 : 1000, "ITEMS");
  operation.words[0] = "BF.INSERT";
  operation.words.insert(operation.words.begin() + 2, options.begin(), options.end());
  return operation;
}

io::Task<> move_in(World& /*world*/, Actor& mover) {
  const LiveRule& live = *mover.engine.rules()->find(the_key);
  co_await field_form(&live)->move_in(mover.engine, the_key, live, true);
  co_return {};
}

}  // namespace

Workload growing_bloom_workload() {
  Workload workload = bloom_workload();
  workload.draw = draw_growing_bloom;
  return workload;
}

Workload bloom_workload() {
  config::Rule rule = config::default_rule(config::Strategy::sharded_bloom);
  rule.layout.shards = 4;
  rule.layout.part_size = 4096;
  return {rule, draw_bloom, test_item, [](World&, Actor&) { return io::ready(io::Done{}); }, false};
}

Workload hash_workload(std::uint32_t buckets) {
  config::Rule rule = config::default_rule(config::Strategy::bucketed_hash);
  rule.split_at = 0;
  rule.layout.buckets = buckets;
  return {rule, draw_hash, read_field, move_hash, true};
}

Workload set_workload() {
  config::Rule rule = config::default_rule(config::Strategy::bucketed_set);
  rule.split_at = 0;
  rule.layout.buckets = 3;
  return {rule, draw_set, read_member, move_set, true};
}

Workload zset_workload() {
  config::Rule rule = config::default_rule(config::Strategy::bucketed_zset);
  rule.split_at = 0;
  rule.layout.buckets = 3;
  return {rule, draw_zset, read_score, move_zset, true};
}

Workload bitmap_workload() {
  config::Rule rule = config::default_rule(config::Strategy::sharded_bitmap);
  rule.layout.part_size = part_size;
  return {rule, draw_bitmap, read_byte, [](World&, Actor& mover) { return mover.judge(); }, false};
}

Workload string_workload() {
  config::Rule rule = config::default_rule(config::Strategy::chunked_string);
  rule.layout.part_size = part_size;
  return {rule, draw_string, read_byte, [](World&, Actor& mover) { return mover.judge(); }, false};
}

Workload packed_workload() {
  config::Rule rule = config::default_rule(config::Strategy::packed_strings);
  rule.layout.expected_keys = 1;
  // Only the first of a bitmap's elements fits a field, so the key keeps changing its form.
  return {rule, draw_bitmap, read_byte, move_in, false};
}

Workload grouped_workload() {
  config::Rule rule = config::default_rule(config::Strategy::grouped_strings);
  rule.layout.separator = ":";
  const auto first = [] {
    return overwriting({"SET", the_key, std::string(offset_of(element_count - 1) + 1, 'v')}, 'v');
  };
  return {rule, draw_bitmap, read_byte, move_in, false, first, false};
}

Workload replicated_workload() {
  config::Rule rule = config::default_rule(config::Strategy::replicated);
  rule.layout.copies = 2;
  // Copies expire by Redis's own clock, so nothing here may count on it.
  rule.max_stale = 1h;
  const auto mostly_reads = [](World& world) {
    return world.below(3) == 0 ? draw_bitmap(world) : read_byte(world.below(element_count));
  };
  const auto no_move = [](World&, Actor&) { return io::ready(io::Done{}); };
  return {rule, mostly_reads, read_byte, no_move, false, nullptr, false, false, true};
}

Operation deletion() { return overwriting({"DEL", the_key}, nothing); }

Operation draw(const Workload& workload, World& world) {
  const std::uint64_t choice = world.below(100);
  if (choice < 5) return deletion();
  if (choice < 7) return {.words = {"PERSIST", the_key}, .expiry = Expiry::clears};
  if (choice >= 10 || !workload.takes_ttl) return workload.draw(world);
  const io::Instant deadline = world.now() + world.up_to(world.below(2) == 0 ? 50ms : 3000ms);
  return {.words = command("PEXPIREAT", the_key, World::millis_at(deadline)),
          .expiry = Expiry::sets,
          .deadline = deadline};
}

io::Task<> rebucket(Actor& mover, std::uint32_t buckets, const bucketed::Collection& type) {
  parts::Store& store = mover.engine.store();
  const parts::Seen seen = co_await store.open(the_key);
  if (!bucketed::is_split(type, *seen)) co_return {};
  parts::Layout target = store.new_layout(the_key, type.kind, seen->descriptor->layout.rule);
  target.parts = parts::PartSet::first(buckets);
  bucketed::Cargo cargo{mover, type, target, 1};
  co_await parts::move(store, seen, target, cargo);
  co_return {};
}

}  // namespace keyfan::test::simulation
