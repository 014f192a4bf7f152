#include "engine/scores.hpp"

#include <array>
#include <cctype>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstdlib>

namespace keyfan::scores {
namespace {

const cluster::Script print_script{
    "no-writes",
#include "engine/print.lua.inc"
};

}  // namespace

std::optional<double> to_score(std::string_view text) {
  if (text.empty() || std::isspace(static_cast<unsigned char>(text[0])) != 0) return std::nullopt;
  const std::string copy{text};
  char* end = nullptr;
  errno = 0;
  const double score = std::strtod(copy.c_str(), &end);
  const bool is_lost = errno == ERANGE && (std::isinf(score) || score == 0);
  if (end != copy.data() + copy.size() || is_lost || std::isnan(score)) return std::nullopt;
  return score;
}

std::string text_of(double score) {
  std::array<char, 32> text{};
  char* end =
      std::to_chars(text.data(), text.data() + text.size(), score, std::chars_format::general, 17).ptr;
  return {text.data(), end};
}

io::Task<std::vector<std::string>> printed(cluster::Sender& sender, cluster::Slot slot,
                                           std::vector<double> scores) {
  constexpr std::size_t per_script = 1000;
  std::vector<std::string> texts;
  texts.reserve(scores.size());
  std::vector<std::size_t> asked;
  std::vector<cluster::Command> scripts;
  for (const double score : scores) {
    texts.push_back(text_of(score));
    if (std::isinf(score) || (score == std::trunc(score) && std::abs(score) < 0x1p50 && texts.back() != "-0"))
      continue;
    if (asked.size() % per_script == 0)
      scripts.push_back(cluster::Command::eval(print_script, slot, 1, parts::never_key(slot)));
    scripts.back().add(texts.back());
    asked.push_back(texts.size() - 1);
  }
  const auto replies = co_await cluster::call_all(sender, std::move(scripts), cluster::bulk_window);
  for (std::size_t i = 0; i < asked.size(); ++i)
    texts[asked[i]] = replies[i / per_script][i % per_script].text;
  co_return std::move(texts);
}

MemberWriter::MemberWriter(resp::Protocol protocol, std::size_t count, bool with_scores)
    : protocol_(protocol),
      writer_(protocol),
      with_scores_(with_scores),
      in_pairs_(with_scores && protocol == resp::Protocol::resp3) {
  writer_.array(with_scores && !in_pairs_ ? 2 * count : count);
}

void MemberWriter::add(std::string_view member, std::string_view score) {
  if (in_pairs_) writer_.array(2);
  writer_.bulk(member);
  if (with_scores_) writer_.real(score);
}

}  // namespace keyfan::scores
