#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <numeric>
#include <utility>
#include <vector>

#include "tandem/core/types.h"

namespace tandem {

// SplitMix64 (Steele, Lea and Flood 2014). The standard library's distributions differ between
// implementations, and a seed must mean the same everywhere.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t bits() {
    std::uint64_t z = state_ += increment;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }

  // A uniform number in [0, 1).
  double uniform() { return static_cast<double>(bits() >> 11) * 0x1p-53; }

  double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

  // A uniform integer in [0, count). The bias is below count / 2^64.
  Index below(Index count) { return static_cast<Index>(bits() % static_cast<std::uint64_t>(count)); }

  // A Fisher-Yates shuffle of 0 ... count - 1.
  std::vector<Index> permutation(Index count) {
    std::vector<Index> order(count);
    std::iota(order.begin(), order.end(), 0);
    for (Index i = count - 1; i > 0; --i) std::swap(order[i], order[below(i + 1)]);
    return order;
  }

  // Marks which of 0 ... count - 1 are among the first `chosen` of permutation(count). It undoes the shuffle's swaps on
  // the marks, which takes a bit for each number in place of eight bytes.
  std::vector<bool> permutation_prefix_mask(Index count, Index chosen) const {
    std::vector<bool> marks(count);
    std::fill_n(marks.begin(), chosen, true);
    for (Index i = chosen; i < count; ++i) {
      const Index other = Random(state_ + static_cast<std::uint64_t>(count - 1 - i) * increment).below(i + 1);
      marks[i] = marks[other];
      marks[other] = false;
    }
    return marks;
  }

 private:
  static constexpr std::uint64_t increment = 0x9e3779b97f4a7c15;

  std::uint64_t state_;
};

// At most `count` of the numbers below `total`: one at random from each of equal runs, so that a periodic file cannot
// bias the sample.
inline std::vector<Index> stratified_sample(Index total, Index count) {
  std::vector<Index> sample(std::min(count, total));
  Random random(0);
  for (Index i = 0; i < std::ssize(sample); ++i) {
    const Index begin = total * i / std::ssize(sample);
    sample[i] = begin + random.below(total * (i + 1) / std::ssize(sample) - begin);
  }
  return sample;
}

// The same among the entries of a list.
inline std::vector<Index> stratified_sample_of(const std::vector<Index>& list, Index count) {
  std::vector<Index> sample = stratified_sample(std::ssize(list), count);
  for (Index& entry : sample) entry = list[entry];
  return sample;
}

}  // namespace tandem
