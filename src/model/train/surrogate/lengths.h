#pragma once

// The lengths of Gaussian units, by the marginal likelihood of the Gaussian process whose mean they form. It works on
// the CPU, on a few hundred rows.

#include <cmath>

#include "model/train/surrogate/samples.h"

namespace tandem {

// The covariance of two rows is exp(-|scales * (x - x')|^2 / 2), and a row's own has noise / weight on top.
struct Covariance {
  std::vector<double> scales;  // For each input, 1 over its length.
  double noise = 0;
};

// Rounding the covariances is a noise of about this much.
constexpr double least_noise = 1e-13;

struct LengthFit {
  Covariance covariance;
  double cost = HUGE_VAL;    // The negative logarithm of the likelihood, up to a constant.
  Matrix held_outputs = {};  // For each row, by a process that leaves it out.
};

// These take scaled inputs, and no derivatives.

Matrix left_out_outputs(const Samples& samples, const Covariance& covariance);
// The first tries several starts, and the second goes on from one.
LengthFit find_lengths(const Samples& samples, const ShouldContinue& should_continue);
LengthFit refine_lengths(const Samples& samples, const Covariance& start, const ShouldContinue& should_continue);

}  // namespace tandem
