#include "parts/descriptor.hpp"

#include <algorithm>
#include <array>

#include "resp/words.hpp"

namespace keyfan::parts {
namespace {

constexpr std::array<std::string_view, 5> state_names{"stable", "moving", "aborting", "dying", "held"};

/// The oldest that can hold the descriptor, so that an older proxy refuses only the keys that it would
/// misread.
std::string_view format_of(const Descriptor& descriptor) {
  const auto has_layers = [](const Layout& layout) {
    return layout.kind == Kind::bloom && layout.shape.find(';') != std::string::npos;
  };
  return has_layers(descriptor.layout) || (descriptor.successor && has_layers(*descriptor.successor)) ? "2"
                                                                                                      : "1";
}

template <class Number>
bool read(std::string_view text, Number& out) {
  const auto number = resp::to_number<Number>(text);
  out = number.value_or(0);
  return number.has_value();
}

bool read(std::string_view text, NodeTime& out) {
  std::int64_t millis = 0;
  const bool valid = read(text, millis);
  out = node_time(millis);
  return valid;
}

bool read_name(std::string_view text, std::string& out) {
  out = text;
  return text.starts_with(reserved_prefix);
}

bool read(std::string_view text, std::optional<Layout>& out) {
  out = Layout::parse(text);
  return out.has_value();
}

bool read_field(std::string_view name, std::string_view text, Descriptor& descriptor) {
  if (name == "revision") return read(text, descriptor.revision);
  if (name == "generation") return read(text, descriptor.generation);
  if (name == "expires") return read(text, descriptor.expires.emplace());
  if (name == "move") return read(text, descriptor.move);
  if (name == "deadline") return read(text, descriptor.deadline);
  if (name == "target") return read(text, descriptor.target);
  if (name == "ticket") return read_name(text, descriptor.ticket);
  if (name == "successor_expires") return read(text, descriptor.successor_expires.emplace());
  descriptor.successor_is_plain = name == "plain_successor";
  return (name == "successor" || descriptor.successor_is_plain) && read(text, descriptor.successor);
}

}  // namespace

std::optional<Descriptor> Descriptor::parse(std::string_view text) {
  const std::string_view format = resp::next_word(text);
  const auto* state = std::ranges::find(state_names, resp::next_word(text));
  auto layout = Layout::parse(resp::next_word(text));
  if (state == state_names.end() || !layout) return std::nullopt;
  Descriptor descriptor{.state = static_cast<State>(state - state_names.begin()),
                        .layout = std::move(*layout)};
  while (!text.empty()) {
    std::string_view value = resp::next_word(text);
    const std::string_view name = resp::next_word(value, '=');
    if (!read_field(name, value, descriptor)) return std::nullopt;
  }
  if (format != format_of(descriptor)) return std::nullopt;
  return descriptor;
}

std::string Descriptor::text() const {
  std::string text{format_of(*this)};
  text.append(" ").append(state_names[static_cast<std::size_t>(state)]).append(" ").append(layout.text());
  const auto add = [&](std::string_view name, const std::string& value) {
    text.append(" ").append(name).append("=").append(value);
  };
  add("revision", std::to_string(revision));
  add("generation", std::to_string(generation));
  if (expires) add("expires", std::to_string(millis_of(*expires)));
  if (move != 0) add("move", std::to_string(move));
  if (state == State::moving || state == State::held) add("deadline", std::to_string(millis_of(deadline)));
  if (state == State::held && !ticket.empty()) add("ticket", ticket);
  if (target) add("target", target->text());
  if (successor) add(successor_is_plain ? "plain_successor" : "successor", successor->text());
  if (successor_expires) add("successor_expires", std::to_string(millis_of(*successor_expires)));
  return text;
}

}  // namespace keyfan::parts
