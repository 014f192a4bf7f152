#include "forms/chunked/replacement.hpp"

#include "config/bigness.hpp"
#include "forms/splitting/evictable.hpp"
#include "parts/index.hpp"

namespace keyfan::chunked {

using cluster::Command;

bool splits_at(const LiveRule* rule, std::uint64_t length) {
  if (rule == nullptr || !rule->active || config::Bigness{*rule}.of_string(length) <= 1) return false;
  return form_of(*rule).splits_kind(parts::Kind::string);
}

bool splits_now(Engine& engine, std::string_view key, const LiveRule* rule, std::uint64_t length) {
  if (!splits_at(rule, length)) return false;
  return engine.store().can_spread(key, length / span_for(rule->layout.part_size) + 1);
}

Command whole_part(const parts::Layout& layout, std::uint32_t part, std::string_view bytes) {
  Command command{layout.slot(part), "SETRANGE", layout.name(part), 0,
                  std::string{unstamped_marker}.append(bytes)};
  command.via(cluster::Line::bulk);
  return command;
}

io::Task<Replacement> Replacement::begin(Engine& engine, parts::Seen seen, const LiveRule* rule,
                                         std::uint64_t length) {
  Shape shape;
  shape.raw = !splits_now(engine, seen->key, rule, length);
  shape.span = shape.raw ? batch_bytes : span_for(rule->layout.part_size);
  parts::Layout layout =
      engine.store().new_layout(seen->key, parts::Kind::string, rule != nullptr ? rule->number : 0);
  if (shape.raw) layout.parts.add(0);
  parts::Draft draft = co_await parts::Draft::begin(engine.store(), seen, std::move(layout));
  co_return Replacement{engine, std::move(draft), std::move(shape)};
}

io::Task<> Replacement::write_batch(std::string_view bytes) {
  parts::Layout& layout = draft_.layout;
  std::vector<Command> commands;
  if (shape_.raw) {
    commands.emplace_back(layout.slot(0), "APPEND", layout.name(0), bytes).via(cluster::Line::bulk);
  } else {
    parts::PartSet added;
    for (std::uint64_t at = 0; at < bytes.size(); at += shape_.span) {
      const std::string_view piece = bytes.substr(at, shape_.span);
      if (all_zero(piece)) continue;
      const std::uint32_t part = shape_.part_of(shape_.length + at);
      added.add(part);
      layout.parts.add(part);
      commands.push_back(whole_part(layout, part, piece));
    }
    bool live = true;
    if (!commands.empty()) live = co_await parts::index::cover(engine_->sender(), layout.id, added);
    if (!live) co_await io::fail(io::not_run("writing the new value took too long"));
  }
  const auto replies = co_await draft_.write(std::move(commands));
  shape_.length += bytes.size();
  if (shape_.raw && std::cmp_not_equal(replies[0].integer, shape_.length))
    co_await io::fail(io::not_run("Redis lost some of the new value"));
  co_return co_await draft_.keep_alive();
}

io::Task<> Replacement::append(std::string_view bytes) {
  const std::uint64_t batch = batch_for(shape_.span);
  do {
    const auto written = co_await io::attempt(write_batch(bytes.substr(0, batch)));
    // A full cluster cannot spare what it took of the value until the janitor comes.
    if (!written && written.failure.is_full()) co_await io::attempt(discard());
    if (!written) co_await io::fail(written.failure);
    bytes.remove_prefix(std::min(batch, bytes.size()));
  } while (!bytes.empty());
  co_return {};
}

io::Task<> Replacement::append_zeros(std::uint64_t count) {
  if (shape_.raw) {
    const std::string zeros(count, '\0');
    co_return co_await append(zeros);
  }
  shape_.length += count;
  co_return co_await draft_.keep_alive();
}

parts::Draft Replacement::draft() const {
  parts::Draft whole = draft_;
  whole.layout.shape = shape_.text();
  return whole;
}

io::Task<bool> Replacement::install(parts::Seen seen, parts::Expiry expiry,
                                    std::optional<std::string>* old_text) {
  draft_.layout.shape = shape_.text();
  const bool installed =
      co_await parts::install(engine_->store(), seen, draft_, expiry, shape_.raw, old_text);
  const bool expires = expiry.changes ? expiry.at.has_value() : seen->expires.has_value();
  if (installed && shape_.raw && splits_at(engine_->rules()->find(seen->key), shape_.length))
    engine_->sample(seen->key);
  if (!installed || !expires || shape_.raw) co_return installed;
  splitting::expect_expiry(*engine_, *seen, draft_.layout.id, expiry.changes ? expiry.at : seen->expires);
  co_await splitting::offer_for_eviction(*engine_, seen->key);
  co_return installed;
}

}  // namespace keyfan::chunked
