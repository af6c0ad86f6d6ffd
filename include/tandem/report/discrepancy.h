#pragma once

#include <cmath>
#include <string>

#include "tandem/core/types.h"

namespace TANDEM_PUBLIC tandem {

// The greatest difference between two trainings in one quantity, relative to its tolerance.
struct Discrepancy {
  Index iteration = 0;   // From 1.
  Index layer = 0;       // From 1, among the layers with weights. 0 for the loss.
  std::string quantity;  // "loss", "gradient", "update values" or "weights"
  double difference = 0, tolerance = 0;

  // The difference as a share of the tolerance, and infinite for NaN. A share above 1 is a disagreement.
  double share() const {
    if (std::isnan(difference)) return HUGE_VAL;
    return difference == 0 || std::isinf(tolerance) ? 0 : difference / tolerance;
  }
};

}  // namespace TANDEM_PUBLIC tandem
