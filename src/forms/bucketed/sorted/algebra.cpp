#include <algorithm>
#include <cmath>
#include <tuple>
#include <unordered_map>

#include "engine/scores.hpp"
#include "forms/bucketed/sorted/ranges.hpp"
#include "forms/bucketed/sorted/zset.hpp"
#include "forms/bucketed/whole.hpp"

namespace keyfan::bucketed::sorted {
namespace {

/// A stored union with more members than this to read is summed up in Redis, not in memory.
constexpr std::uint64_t most_summed = 50'000;
/// Members of a union that are emitted at a time.
constexpr std::size_t emitted_at_once = 16'384;

enum class Operation : std::uint8_t { unite, intersect, subtract };
enum class Aggregate : std::uint8_t { sum, min, max };

struct Source {
  /// NaN where zero meets infinity. A set's members score 1.
  [[nodiscard]] double weigh(std::string_view score) const {
    return is_counted ? weight : weight * to_score(score).value_or(1);
  }

  Operand operand;
  double weight = 1;
  bool is_counted = false;  ///< AGGREGATE COUNT sums the weights alone.
};

struct Scored {
  std::string name;
  double score = 0;
};

double or_zero(double score) { return std::isnan(score) ? 0 : score; }

/// One command of the algebra, page by page.
class Algebra {
 public:
  Algebra(Engine& engine, const Call& call, stores::Hold* hold)
      : engine_(engine),
        call_(call),
        hold_(hold),
        stores_(call.spec->name.ends_with("store")),
        counts_(call.spec->name == "zintercard") {
    if (call.spec->name.starts_with("zinter")) operation_ = Operation::intersect;
    if (call.spec->name.starts_with("zdiff")) operation_ = Operation::subtract;
  }

  Reply run() {
    const std::size_t first = stores_ ? 3 : 2;
    const std::size_t count = call_.keys.size() - (stores_ ? 1 : 0);
    if (count == 0)
      co_return resp::error("ERR at least 1 input key is needed for '" + call_.spec->name + "' command");
    auto operands = co_await Operand::open_all(engine_, call_.words.subspan(first, count), true, hold_);
    sources_.reserve(count);
    for (Operand& operand : operands) sources_.push_back({std::move(operand)});
    const std::string_view fault = read_options(call_.words.subspan(first + count));
    if (names_count_) {
      std::vector<std::string_view> question{"ZUNION", "1", absent_key, "AGGREGATE", "COUNT"};
      co_await ask_server(engine_.sender(), call_.key(), std::move(question));
    }
    if (!fault.empty()) co_return resp::error(fault);

    // Redis too goes from the smallest key to the largest, and the order decides how sums round.
    if (operation_ != Operation::subtract)
      std::ranges::stable_sort(sources_, {}, [](const Source& source) { return source.operand.size(); });
    const bool unites = operation_ == Operation::unite;
    std::uint64_t total = 0;
    for (const Source& source : sources_) total += source.operand.size();
    if (stores_)
      value_.emplace(engine_, zsets, std::string{call_.words[1]},
                     sources_[unites ? count - 1 : 0].operand.size(), hold_);

    if (!unites) {
      co_await filter_first();
    } else if (stores_ && total > most_summed) {
      co_await sum_up_in(*value_);
    } else {
      co_await sum_up();
    }
    if (value_) co_return resp::integer(co_await value_->install());
    if (counts_) co_return resp::integer(std::min(found_, limit_));
    co_return co_await sorted_reply();
  }

 private:
  /// Gives Redis's error, or nothing.
  std::string_view read_options(resp::Words words) {
    const bool has_scores = operation_ != Operation::subtract && !counts_;
    for (std::size_t at = 0; at < words.size(); ++at) {
      const std::size_t left = words.size() - at - 1;
      if (has_scores && left >= sources_.size() && is_option(words[at], "weights")) {
        for (Source& source : sources_) {
          const auto weight = to_score(words[++at]);
          if (!weight) return "ERR weight value is not a float";
          source.weight = *weight;
        }
      } else if (has_scores && left > 0 && is_option(words[at], "aggregate")) {
        const std::string_view how = words[++at];
        const bool is_count = is_option(how, "count");
        const bool sums = is_count || is_option(how, "sum");
        if (!sums && !is_option(how, "min") && !is_option(how, "max")) return resp::syntax_error;
        aggregate_ = is_option(how, "min") ? Aggregate::min : Aggregate::max;
        if (sums) aggregate_ = Aggregate::sum;
        for (Source& source : sources_) source.is_counted = is_count;
        names_count_ |= is_count;
      } else if (!stores_ && !counts_ && is_option(words[at], "withscores")) {
        with_scores_ = true;
      } else if (counts_ && left > 0 && is_option(words[at], "limit")) {
        limit_ = resp::to_integer(words[++at]).value_or(-1);
        if (limit_ < 0) return "ERR LIMIT can't be negative";
        if (limit_ == 0) limit_ = unlimited;
      } else {
        return resp::syntax_error;
      }
    }
    return {};
  }

  /// A `next` that is NaN makes a sum 0, and leaves a minimum or maximum as it is.
  void combine(double& score, double next) const {
    if (aggregate_ == Aggregate::sum) {
      score = or_zero(score + next);
    } else if (aggregate_ == Aggregate::min ? next < score : next > score) {
      score = next;
    }
  }

  io::Task<> sum_up() {
    std::unordered_map<std::string, double> sums;
    for (Source& source : sources_) {
      while (!source.operand.at_end()) {
        std::vector<Member> page = co_await source.operand.page();
        for (Member& member : page) {
          const double score = or_zero(source.weigh(member.score));
          const auto [sum, is_new] = sums.try_emplace(std::move(member.name), score);
          if (!is_new) combine(sum->second, score);
        }
      }
    }
    if (stores_) value_.emplace(engine_, zsets, std::string{call_.words[1]}, sums.size(), hold_);
    while (!sums.empty()) {
      std::vector<Scored> some;
      while (!sums.empty() && some.size() < emitted_at_once) {
        auto sum = sums.extract(sums.begin());
        some.push_back({std::move(sum.key()), sum.mapped()});
      }
      co_await emit(std::move(some));
    }
    co_return {};
  }

  io::Task<> sum_up_in(NewValue& value) {
    for (Source& source : sources_) {
      while (!source.operand.at_end()) {
        std::vector<Member> page = co_await source.operand.page();
        std::vector<std::optional<std::string>> sums(page.size());
        if (&source != &sources_.front()) sums = co_await value.scores_of(page);
        for (std::size_t k = 0; k < page.size(); ++k) {
          const double next = or_zero(source.weigh(page[k].score));
          const std::optional<std::string>& text = sums[k];
          std::optional<double> sum = text ? to_score(*text) : std::nullopt;
          if (sum) combine(*sum, next);
          page[k].score = text_of(sum.value_or(next));
        }
        co_await value.add(std::move(page));
      }
    }
    co_return {};
  }

  /// Emits those members of the first key that the others leave in an intersection or a difference.
  io::Task<> filter_first() {
    while (!sources_[0].operand.at_end() && found_ < limit_) {
      std::vector<Member> page = co_await sources_[0].operand.page();
      std::vector<std::optional<double>> scores(page.size());
      for (std::size_t i = 0; i < sources_.size() && !page.empty(); ++i) {
        std::vector<std::optional<std::string>> found;
        if (i == 0) {
          found.reserve(page.size());
          for (const Member& member : page) found.emplace_back(member.score);
        } else {
          found = co_await sources_[i].operand.look_up(page);
        }
        fold(i, found, page, scores);
      }
      std::vector<Scored> some;
      some.reserve(page.size());
      for (std::size_t k = 0; k < page.size(); ++k)
        some.push_back({std::move(page[k].name), scores[k].value_or(0)});
      co_await emit(std::move(some));
    }
    co_return {};
  }

  /// Takes one more key's scores into a page, and drops the members that it rules out.
  void fold(std::size_t source, const std::vector<std::optional<std::string>>& found,
            std::vector<Member>& page, std::vector<std::optional<double>>& scores) const {
    std::size_t kept = 0;
    for (std::size_t k = 0; k < found.size(); ++k) {
      const std::optional<std::string>& text = found[k];
      if (text ? operation_ == Operation::subtract && source > 0 : operation_ == Operation::intersect)
        continue;
      std::optional<double> score = scores[k];
      if (text) {
        const double next = sources_[source].weigh(*text);
        if (score) {
          combine(*score, next);
        } else {
          score = or_zero(next);
        }
      }
      std::swap(page[kept].name, page[k].name);
      std::swap(page[kept].score, page[k].score);
      scores[kept++] = score;
    }
    page.resize(kept);
  }

  io::Task<> emit(std::vector<Scored> some) {
    found_ += std::ssize(some);
    if (value_) {
      std::vector<Member> members;
      members.reserve(some.size());
      for (Scored& each : some) members.push_back({std::move(each.name), text_of(each.score)});
      co_await value_->add(std::move(members));
    } else if (!counts_) {
      std::ranges::move(some, std::back_inserter(result_));
    }
    co_return {};
  }

  Reply sorted_reply() {
    std::ranges::sort(result_, {}, [](const Scored& each) { return std::tie(each.score, each.name); });
    std::vector<double> scores;
    if (with_scores_) std::ranges::transform(result_, std::back_inserter(scores), &Scored::score);
    const auto texts = co_await printed(engine_.sender(), cluster::slot_of(call_.key()), std::move(scores));
    MemberWriter reply{call_.protocol, result_.size(), with_scores_};
    for (std::size_t i = 0; i < result_.size(); ++i) reply.add(result_[i].name, with_scores_ ? texts[i] : "");
    co_return reply.take();
  }

  Engine& engine_;
  const Call& call_;
  stores::Hold* hold_;
  const bool stores_;
  const bool counts_;
  Operation operation_ = Operation::unite;
  Aggregate aggregate_ = Aggregate::sum;
  bool with_scores_ = false;
  bool names_count_ = false;
  std::int64_t limit_ = unlimited;

  std::vector<Source> sources_;
  std::int64_t found_ = 0;
  std::vector<Scored> result_;
  std::optional<NewValue> value_;
};

Reply compute(Engine& engine, Call call, stores::Hold* hold) {
  Algebra command{engine, call, hold};
  co_return co_await command.run();
}

}  // namespace

Reply algebra(Engine& engine, Call call) {
  auto native = co_await try_natively(engine, call);
  if (native) co_return std::move(*native);
  co_return co_await run_algebra(engine, call, compute);
}

}  // namespace keyfan::bucketed::sorted
