#include "resp/value.hpp"

#include <hiredis.h>

#include <memory>

namespace keyfan::resp {
namespace {

const Value& nothing() {
  static const Value null;
  return null;
}

Value convert(const redisReply& reply) {
  Value value;
  switch (reply.type) {
    case REDIS_REPLY_INTEGER:
      value.type = Value::Type::integer;
      value.integer = reply.integer;
      break;
    case REDIS_REPLY_STRING:
    case REDIS_REPLY_STATUS:
    case REDIS_REPLY_ERROR:
      value.type = reply.type == REDIS_REPLY_ERROR ? Value::Type::error : Value::Type::text;
      value.text.assign(reply.str, reply.len);
      break;
    case REDIS_REPLY_ARRAY:
      value.type = Value::Type::array;
      value.items.reserve(reply.elements);
      for (std::size_t i = 0; i < reply.elements; ++i) value.items.push_back(convert(*reply.element[i]));
      break;
    default:
      break;
  }
  return value;
}

}  // namespace

Value Value::parse(std::string_view frame) {
  const std::unique_ptr<redisReader, decltype(&redisReaderFree)> reader{redisReaderCreate(), redisReaderFree};
  void* raw = nullptr;
  redisReaderFeed(reader.get(), frame.data(), frame.size());
  redisReaderGetReply(reader.get(), &raw);
  const std::unique_ptr<void, decltype(&freeReplyObject)> reply{raw, freeReplyObject};
  if (!reply) return {.type = Type::error, .text = "ERR keyfan cannot read a node's reply"};
  return convert(*static_cast<redisReply*>(raw));
}

const Value& Value::operator[](std::size_t index) const {
  return index < items.size() ? items[index] : nothing();
}

const Value& Value::field(std::string_view name) const {
  for (std::size_t i = 0; i + 1 < items.size(); i += 2) {
    if (items[i].text == name) return items[i + 1];
  }
  return nothing();
}

}  // namespace keyfan::resp
