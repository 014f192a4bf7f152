#include "strategies/bucketed/cargo.hpp"

#include <algorithm>

#include "resp/framer.hpp"
#include "strategies/bucketed/reader.hpp"

namespace keyfan::strategies::bucketed {
namespace {

constexpr std::uint64_t most_elements = 2000;
constexpr std::uint64_t most_bytes = std::uint64_t{512} << 10;

}  // namespace

io::Task<std::uint64_t> Cargo::copy(parts::Source source, std::uint64_t cursor) {
  const std::size_t count = batch_size();
  cluster::Command command{source.slot, type_.scan, source.name, cursor, "COUNT", count * type_.width};
  const resp::Frame reply = co_await read(std::move(command), count);
  const Page page{reply};
  const std::vector<std::string_view> frames = resp::elements(page.array);
  std::vector<std::string_view> words;
  for (std::size_t at = 0; at < frames.size(); at += type_.width) {
    append_element(type_, resp::payload(frames[at]), resp::payload(frames[at + type_.width - 1]), words);
  }
  const Elements elements{words, type_.width, type_.name_at};
  co_await write(type_.add, elements);
  co_return page.cursor;
}

io::Task<> Cargo::replay(parts::Source source, std::vector<std::string> elements) {
  for (std::span<const std::string> rest = elements; !rest.empty();) {
    const auto names = rest.first(std::min(batch_size(), rest.size()));
    rest = rest.subspan(names.size());
    cluster::Command command{source.slot, type_.look_up, source.name, names};
    const resp::Frame reply = co_await read(std::move(command), names.size());

    const std::vector<std::string_view> values = resp::elements(reply);
    std::vector<std::string_view> present;
    std::vector<std::string_view> absent;
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (says_absent(values[i])) {
        absent.emplace_back(names[i]);
      } else {
        append_element(type_, names[i], resp::payload(values[i]), present);
      }
    }
    const Elements added{present, type_.width, type_.name_at};
    const Elements removed{absent, 1};
    co_await write(type_.add, added);
    co_await write(type_.remove, removed);
  }
  co_return {};
}

std::size_t Cargo::batch_size() const {
  return std::clamp<std::uint64_t>(most_bytes / (element_bytes_ + 1), 1, most_elements);
}

io::Task<resp::Frame> Cargo::read(cluster::Command command, std::size_t elements) {
  command.via(cluster::Line::bulk);
  resp::Frame reply = co_await cluster::frame(sender_, std::move(command));
  if (resp::is_error(reply)) co_await io::fail(std::string{resp::payload(reply)});
  // Batches shrink at once after large values, and grow back slowly.
  element_bytes_ = std::max<std::uint64_t>(reply.size() / elements, element_bytes_ - element_bytes_ / 8);
  co_return std::move(reply);
}

io::Task<> Cargo::write(std::string_view name, Elements elements) {
  const std::vector<Wave> waves = waves_of(elements, elements.places(), target_.parts.size());
  for (const Wave& wave : waves) {
    std::vector<cluster::Command> commands;
    commands.reserve(wave.size());
    for (const Batch& batch : wave) {
      commands
          .emplace_back(target_.slot(batch.bucket), name, target_.name(batch.bucket), batch.words(elements))
          .via(cluster::Line::bulk);
    }
    const auto replies = co_await cluster::frames(sender_, std::move(commands));
    for (const resp::Frame& reply : replies) {
      if (resp::is_error(reply)) co_await io::fail(std::string{resp::payload(reply)});
    }
  }
  co_return {};
}

}  // namespace keyfan::strategies::bucketed
