#include "multikey/sort/request.hpp"

namespace keyfan::sort {

Pattern::Pattern(std::string_view text) {
  // Redis searches a pattern only up to a NUL byte.
  const std::string_view searched = text.substr(0, text.find('\0'));
  const std::size_t star = searched.find('*');
  is_element = searched == "#";
  names_keys = star != std::string_view::npos;
  if (!names_keys) return;
  prefix = text.substr(0, star);
  suffix = text.substr(star + 1);
  const std::size_t arrow = searched.find("->", star);
  if (arrow == std::string_view::npos || arrow + 2 == searched.size()) return;
  suffix = text.substr(star + 1, arrow - star - 1);
  field = text.substr(arrow + 2);
}

std::string Pattern::key_for(std::string_view element) const {
  return std::string{prefix}.append(element).append(suffix);
}

std::string Pattern::glob() const {
  std::string glob;
  for (const char c : prefix) glob.append({'\\', c});
  glob += '*';
  for (const char c : suffix) glob.append({'\\', c});
  return glob;
}

Request Request::of(const Call& call) {
  Request request;
  const resp::Words words = call.words;
  for (std::size_t at = 2; at < words.size(); ++at) {
    const auto is = [&](std::string_view option, std::size_t arguments) {
      return at + arguments < words.size() && resp::is(words[at].substr(0, words[at].find('\0')), option);
    };
    if (is("asc", 0) || is("desc", 0)) {
      request.descending = is("desc", 0);
    } else if (is("alpha", 0)) {
      request.alpha = true;
    } else if (is("limit", 2)) {
      const auto offset = resp::to_integer(words[++at]);
      const auto count = resp::to_integer(words[++at]);
      request.fault = offset && count ? "" : resp::not_an_integer;
      request.offset = offset.value_or(0);
      request.count = count.value_or(0);
    } else if (is("store", 1) && !call.spec->read_only) {
      request.destination = words[++at];
    } else if (is("by", 1)) {
      request.sorts &= request.by.emplace(words[++at]).names_keys;
    } else if (is("get", 1)) {
      request.gets.emplace_back(words[++at]);
    } else {
      request.fault = resp::syntax_error;
    }
    if (!request.fault.empty()) break;
  }
  return request;
}

}  // namespace keyfan::sort
