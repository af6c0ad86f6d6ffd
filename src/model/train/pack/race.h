#pragma once

// Trains the candidates through their cycles, keeps each one's best weights, and drops the losers.

#include "core/stopwatch.h"
#include "model/train/pack/shared_pack.h"

namespace tandem {

// The held-out losses of the simple models. If no rows are held out, `constant` is on the training rows.
struct Yardsticks {
  double constant, linear;
};

// Where a candidate stands. Its losses are on held-out rows, after calibration. A checkpoint holds these as numbers.
struct Standing {
  double is_running = 1;
  double best = HUGE_VAL;  // The loss of the weights that are kept.
  double best_round = 0, training_loss_at_best = 0;
  double training_loss = 0;                                // In the latest round.
  double in_cycle = HUGE_VAL, in_cycle_before = HUGE_VAL;  // The least loss in each.
  double factor = 1;                                       // Of the latest calibration.
};

struct RaceResult {
  std::vector<Standing> standings;
  Summary summary;          // Without the figures of the model that is made of the candidates.
  bool has_run_its_course;  // No limit or caller ended it.
};

// Gives the loss that a candidate must be about to reach, to go on. It is first called after the shortest cycles, and may
// take long then.
using RivalLoss = std::function<double()>;

// `stopping` has a callback for progress. `loss` is null if no rows are held out. `step_operations` are those of one
// network's step. It is collective.
RaceResult run_race(const TrainingProblem& problem, Stopping stopping, SharedPack& pack, const HeldOutLoss* loss,
                    Yardsticks yardsticks, const RivalLoss& rival_loss, double step_operations, const Stopwatch& watch);

}  // namespace tandem
