#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "tandem/optim/stopping.h"

namespace tandem {

// Stopping's patience and stagnation, counted on the host and with its tolerance.
class Plateau {
 public:
  // Takes the losses of the next iteration. Returns a reason to stop if one of them has not fallen for too long.
  std::optional<StopReason> observe(const Iteration& now, const Stopping& stopping) {
    const Index level_training = training_.observe(now.loss, stopping.tolerance);
    if (stopping.stagnation && level_training >= *stopping.stagnation) return StopReason::stagnation;
    if (now.validation_loss && validation_.observe(*now.validation_loss, stopping.tolerance) >= stopping.patience) {
      return StopReason::no_improvement;
    }
    return std::nullopt;
  }

  // Counts from zero again. The lowest losses still stand.
  void restart() { training_.level = validation_.level = 0; }

 private:
  struct Count {
    double lowest = HUGE_VAL;
    Index level = 0;  // The iterations since the last fall.

    Index observe(double loss, double tolerance) {
      level = loss < lowest - tolerance ? 0 : level + 1;
      lowest = std::min(lowest, loss);
      return level;
    }
  };

  Count training_, validation_;
};

}  // namespace tandem
