#include "engine/long_reply.hpp"

#include "resp/framer.hpp"

namespace keyfan {

void LongReply::add(std::string_view text) {
  ++count_;
  if (pieces_.empty() || pieces_.back().text.size() + text.size() > stride) pieces_.emplace_back();
  pieces_.back().text += text;
}

void LongReply::add_elements_of(resp::Frame array) {
  const resp::Collection elements = resp::open_collection(array);
  count_ += elements.count;
  const std::size_t start = array.size() - elements.body.size();
  pieces_.push_back({std::move(array), start});
}

io::Task<resp::Frame> LongReply::join(io::Clock& clock, resp::Frame header) {
  resp::Frame reply = std::move(header);
  std::size_t size = reply.size();
  for (const Piece& piece : pieces_) size += piece.text.size() - piece.start;
  reply.reserve(size);
  std::size_t room = stride;
  for (Piece& piece : pieces_) {
    const resp::Frame text = std::move(piece.text);
    std::string_view rest = std::string_view{text}.substr(piece.start);
    while (rest.size() > room) {
      reply += rest.substr(0, room);
      rest.remove_prefix(room);
      room = stride;
      co_await give_way(clock);
    }
    reply += rest;
    room -= rest.size();
  }
  co_return std::move(reply);
}

}  // namespace keyfan
