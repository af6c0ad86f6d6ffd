#pragma once

#include "tandem/model/train_options.h"

namespace tandem {

// The limits of an effort. They are amounts of work and not of time, so that runs repeat.
struct SurrogateBudget {
  Index probe_rows;              // On which logarithms are tried.
  Index length_rows;             // On which the lengths of Gaussian units are found.
  Index units;                   // Gaussian ones.
  Index observations;            // The values and derivatives of one target that are used.
  double lm_work, most_lm_work;  // The operations of Levenberg-Marquardt: for each observation, and in all.
  Index sketch_rows;             // The fewest on which a tanh network grows.
  double slow_fall;              // It is widened once its rounds leave more than this share of the loss.
};

constexpr SurrogateBudget surrogate_budget(Effort effort) {
  switch (effort) {
    case Effort::quick: return {120, 250, 1000, 8192, 1e7, 4e10, 2000, 0.7};
    case Effort::standard: return {200, 500, 2500, 32768, 6e7, 6e11, 2000, 0.7};
    case Effort::thorough: break;
  }
  return {300, 1000, 6000, 131072, 1e9, 2e13, 8000, 0.9};
}

}  // namespace tandem
