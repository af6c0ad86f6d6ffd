#pragma once

#include <algorithm>
#include <cmath>
#include <span>

namespace tandem {

// The value below which a new draw falls with this probability, from the sorted values of earlier draws: n of them cut
// the line into n + 1 equally likely parts. It goes no further than their extremes.
inline double predictive_quantile(std::span<const double> sorted, double probability) {
  const auto count = static_cast<double>(sorted.size());
  const double place = std::clamp(probability * (count + 1), 1.0, count) - 1;
  const auto below = static_cast<std::size_t>(place);
  return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)], place - std::floor(place));
}

}  // namespace tandem
