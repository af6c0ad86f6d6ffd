#pragma once

#include <span>
#include <vector>

#include "tandem/core/types.h"

namespace tandem {

// A row's loss when its outputs are multiplied by a factor, with two derivatives by that factor.
struct LossCurve {
  double value = 0, slope = 0, curvature = 0;
};

// The cross-entropy of each row of `logits`, to float32's digits. Both arrays are [row][class].
std::vector<LossCurve> softmax_losses(std::span<const double> logits, std::span<const double> wanted, Index classes,
                                      double factor);

}  // namespace tandem
