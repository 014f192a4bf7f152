#include "session/keyspace/census.hpp"

#include <cmath>
#include <map>

#include "forms/fields/field_form.hpp"
#include "rules/database.hpp"

namespace keyfan::server::keyspace {
namespace {

using cluster::Command;

constexpr std::int64_t sample_size = 1000;
/// A sample of a big node serves this long.
constexpr std::chrono::seconds sample_life{10};

/// What some stored names stand for, beyond themselves.
struct Sample {
  std::int64_t names = 0;
  Census surplus;
  bool is_whole = false;
  io::Instant until = io::Instant::min();
};

struct Samples {
  std::map<std::string, Sample> by_node;
};

io::Task<Sample> read_sample(Engine& engine, config::Address node) {
  Command scan = Command::on_node(node, "SCAN", 0, "COUNT", sample_size + 1);
  scan.via(cluster::Line::bulk).impatient();
  resp::Value page = co_await cluster::call(engine.sender(), std::move(scan));
  std::erase_if(page.items[1].items,
                [](const resp::Value& name) { return name.text.starts_with(Database::start); });
  Sample sample{.names = std::ssize(page[1].items), .is_whole = page[0].text == "0"};
  std::vector<std::string> own;
  std::vector<Command> ttls;
  std::vector<Command> sizes;
  for (const resp::Value& name : page[1].items) {
    if (!name.text.starts_with(parts::reserved_prefix)) {
      own.push_back(name.text);
    } else if (bucket_form().rule_of(name.text)) {
      sizes.push_back(Command::on_key("HLEN", name.text));
    } else {
      ttls.push_back(Command::on_key("PTTL", name.text));
    }
  }
  sample.surplus.keys = std::ssize(own) - sample.names;
  const auto lengths = co_await cluster::call_all(engine.sender(), std::move(sizes));
  for (const resp::Value& length : lengths) sample.surplus.keys += length.integer;
  const auto lives = co_await cluster::call_all(engine.sender(), std::move(ttls));
  for (const resp::Value& life : lives) sample.surplus.expiring -= life.integer == -1 ? 0 : 1;
  const std::vector<std::string> fields = co_await hosted_form().keys_in(engine, own);
  sample.surplus.keys += std::ssize(fields);
  co_return sample;
}

}  // namespace

io::Task<Census> take_census(Engine& engine, config::Address node, Census stored) {
  Sample& sample = engine.local<Samples>().by_node[node.text()];
  if (stored.keys <= sample_size || engine.store().now() >= sample.until) {
    sample = co_await read_sample(engine, node);
    if (!sample.is_whole) sample.until = engine.store().now() + sample_life;
  }
  const double scale = sample.is_whole ? 1
                                       : static_cast<double>(stored.keys) /
                                             static_cast<double>(std::max<std::int64_t>(sample.names, 1));
  const auto corrected = [scale](std::int64_t count, std::int64_t surplus) {
    return std::max<std::int64_t>(0, count + std::llround(scale * static_cast<double>(surplus)));
  };
  const std::int64_t keys = corrected(sample.is_whole ? sample.names : stored.keys, sample.surplus.keys);
  co_return Census{keys, std::min(keys, corrected(stored.expiring, sample.surplus.expiring))};
}

}  // namespace keyfan::server::keyspace
