#include "cluster/redirect.hpp"

#include "resp/framer.hpp"
#include "resp/words.hpp"

namespace keyfan::cluster {

std::optional<Redirect> redirect_in(std::string_view frame, Slot slot, const Address& source) {
  const bool moved = frame.starts_with("-MOVED ");
  if (!moved && !frame.starts_with("-ASK ")) return std::nullopt;
  std::string_view text = resp::payload(frame);
  resp::next_word(text);
  if (resp::to_number<std::size_t>(resp::next_word(text)) != number_of(slot)) return std::nullopt;
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;
  const auto port = resp::to_number<std::uint16_t>(text.substr(colon + 1));
  if (!port) return std::nullopt;
  Address target = announced(text.substr(0, colon), *port, source);
  if (target == source) return std::nullopt;
  return Redirect{moved, std::move(target)};
}

}  // namespace keyfan::cluster
