#include "insight/hot/lottery.hpp"

#include <xxhash.h>

#include <algorithm>
#include <cmath>

namespace keyfan::hot {
namespace {

constexpr double exact_keys = 1000;

}  // namespace

double Lottery::weight(std::size_t amount) const {
  return mean_skip_ == 0 ? 1 : -1 / std::expm1(-static_cast<double>(amount) / mean_skip_);
}

void Lottery::draw_again(std::size_t amount, std::size_t keys) {
  seen_ += weight(amount) * static_cast<double>(amount);
  keys_ += static_cast<double>(std::max<std::size_t>(keys, 1));
  ++picks_;
  skip_ = 0;
  if (keys_ <= exact_keys) return;
  mean_skip_ = seen_ * (keys_ / picks_) / exact_keys;
  ++random_;
  const double uniform = static_cast<double>((XXH3_64bits(&random_, sizeof random_) >> 11) + 1) * 0x1p-53;
  skip_ = static_cast<std::int64_t>(std::min(0x1p62, std::ceil(-mean_skip_ * std::log(uniform))));
}

}  // namespace keyfan::hot
