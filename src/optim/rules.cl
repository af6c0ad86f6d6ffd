// The solvers' rules for stopping and for updating one weight. The kernels and rules.h both include this file, so each
// rule is written once for every device.

#include "core/scramble.cl"

// The values of Status::stop. rules.h asserts that each reason is one more than its StopReason.
enum { RUNNING, ITERATION_LIMIT, TARGET_LOSS, NO_IMPROVEMENT = 4, DIVERGED = 6, STAGNATION = 9 };

// The 64-bit words that are set aside for a Status. In float32 a Status does not fill them.
enum { WORDS_PER_STATUS = 7 };

// A run's progress, which starts as all zeros. Checkpoints store this layout.
typedef struct {
  i64 checks;  // The number of weight vectors whose loss is known: one more than the iterations.
  i64 best_iteration;
  i64 stop;
  i64 lowest_iteration;  // The iteration with the lowest training loss.
  real best_score;
  real loss, lowest_loss;
} Status;

typedef struct {
  i64 max_iterations;
  i64 patience;  // 0 without validation.
  real target_loss;
  i64 stagnation;  // 0 for no limit.
} StopLimits;

// Returns the status after a check that finds these losses at the current weights.
TD_FUNCTION Status check_stopping(Status status, StopLimits limits, real loss, real validation_loss) {
  const i64 iteration = status.checks++;
  const real score = limits.patience > 0 ? validation_loss : loss;
  const bool are_finite = is_finite(loss) && is_finite(score);
  if (iteration == 0 || (are_finite && score < status.best_score)) {
    status.best_score = score;
    status.best_iteration = iteration;
  }
  if (iteration == 0 || loss < status.lowest_loss) {
    status.lowest_loss = loss;
    status.lowest_iteration = iteration;
  }
  status.loss = loss;
  if (iteration >= limits.max_iterations) status.stop = ITERATION_LIMIT;
  if (limits.patience > 0 && iteration - status.best_iteration >= limits.patience) status.stop = NO_IMPROVEMENT;
  if (limits.stagnation > 0 && iteration - status.lowest_iteration >= limits.stagnation) status.stop = STAGNATION;
  if (loss < limits.target_loss) status.stop = TARGET_LOSS;
  if (!are_finite) status.stop = DIVERGED;
  return status;
}

TD_FUNCTION bool is_best(Status status) { return status.best_iteration + 1 == status.checks; }

// A saturating activation could hide an infinite weight, but NaN reaches the loss and ends the run.
TD_FUNCTION real add_change(real weight, real change) {
  return is_finite(weight + change) ? weight + change : REAL_NAN;
}

// The values of UpdateRule::kind, which warm starts store. batch.cpp asserts that the first four equal RpropVariant's.
enum { RPROP_PLUS, RPROP_MINUS, IRPROP_PLUS, IRPROP_MINUS, MANHATTAN, BACKPROP, QUICKPROP };

// The settings of a full-batch rule. Backpropagation uses `shrinkage` as its momentum.
typedef struct {
  int kind;
  real min_step, max_step, growth, shrinkage, decay;
} UpdateRule;

// What a full-batch rule remembers for a weight. `step` starts as the learning rate, and only RPROP changes it.
typedef struct {
  real step, gradient, change;
} UpdateMemory;

TD_FUNCTION real sign_of(real x) { return x > 0 ? 1 : x < 0 ? -1 : x; }

// RPROP compares the signs of two gradients, because their product can underflow.
TD_FUNCTION UpdateMemory rprop(UpdateRule rule, UpdateMemory last, real gradient, bool loss_rose) {
  const real agreement = sign_of(gradient) * sign_of(last.gradient);
  UpdateMemory next = {last.step, gradient, 0};
  if (agreement > 0) next.step = fmin(last.step * rule.growth, rule.max_step);
  if (agreement < 0) next.step = fmax(last.step * rule.shrinkage, rule.min_step);
  next.change = -sign_of(gradient) * next.step;
  if (agreement < 0 && rule.kind != RPROP_MINUS) {
    const bool undo = rule.kind == RPROP_PLUS || (rule.kind == IRPROP_PLUS && loss_rose);
    next.change = undo ? -last.change : 0;
    next.gradient = 0;
  }
  return next;
}

// Quickprop jumps to the minimum of the parabola through the last two slopes, unless that jump is too long.
TD_FUNCTION real quickprop_change(UpdateRule rule, UpdateMemory last, real slope) {
  const real last_sign = sign_of(last.change);
  if (last_sign == 0) return -last.step * slope;
  const bool is_far = last_sign * slope <= last_sign * last.gradient * rule.growth / (1 + rule.growth);
  const real jump = is_far ? rule.growth * last.change : last.change * slope / (last.gradient - slope);
  return last_sign * slope < 0 ? jump - last.step * slope : jump;
}

TD_FUNCTION UpdateMemory next_update(UpdateRule rule, UpdateMemory last, real weight, real gradient, bool loss_rose) {
  if (rule.kind < MANHATTAN) return rprop(rule, last, gradient, loss_rose);
  UpdateMemory next = {last.step, gradient + rule.decay * weight, -last.step * sign_of(gradient)};
  if (rule.kind == BACKPROP) next.change = rule.shrinkage * last.change - last.step * gradient;
  if (rule.kind == QUICKPROP) next.change = quickprop_change(rule, last, next.gradient);
  return next;
}

// The settings of SGD or Adam. SGD uses `first_decay` as its momentum, and Adam has no `rate_decay`.
typedef struct {
  int is_adam;
  real rate, rate_decay, first_decay, second_decay, epsilon;
  real annealing;  // The share of the rate that each step takes away.
  int is_nesterov;
} DescentRule;

typedef struct {
  real rate, second_correction;
} StepSize;

// The learning rate, with Adam's bias corrections, for a step counted from 1.
TD_FUNCTION StepSize step_size(DescentRule rule, i64 step) {
  const real done = (real)(step - 1);
  StepSize size = {rule.rate * (1 - rule.annealing * done) / (1 + rule.rate_decay * done), 1};
  if (rule.is_adam) {
    // 1 - pow() would lose most of its digits.
    size.rate /= -expm1((real)step * log(rule.first_decay));
    size.second_correction = -1 / expm1((real)step * log(rule.second_decay));
  }
  return size;
}

// Averages of a zero gradient decay into subnormal numbers, which are very slow on some processors.
TD_FUNCTION real flush_subnormal(real x) { return fabs(x) < REAL_MIN ? 0 : x; }

TD_FUNCTION real sgd_change(DescentRule rule, StepSize size, real gradient, TD_GLOBAL real* velocity) {
  const real moved = flush_subnormal(rule.first_decay * *velocity - size.rate * gradient);
  *velocity = moved;
  return rule.is_nesterov ? rule.first_decay * moved - size.rate * gradient : moved;
}

TD_FUNCTION real adam_change(DescentRule rule, StepSize size, real gradient, TD_GLOBAL real* mean,
                             TD_GLOBAL real* square) {
  const real first = flush_subnormal(rule.first_decay * *mean + (1 - rule.first_decay) * gradient);
  const real second = flush_subnormal(rule.second_decay * *square + (1 - rule.second_decay) * gradient * gradient);
  *mean = first;
  *square = second;
  return -size.rate * first / (sqrt(second * size.second_correction) + rule.epsilon);
}

// Entry `place` of a permutation of 0 ... rows - 1 that is new at each step and is never stored. A Feistel network
// permutes a range of a power of four, and is applied again until the result is below `rows` (Black and Rogaway 2002).
TD_FUNCTION i64 drawn_row(u64 seed, i64 step, i64 place, i64 rows) {
  int half_bits = 2;
  while (((i64)1 << 2 * half_bits) < rows) ++half_bits;
  const u64 mask = ((u64)1 << half_bits) - 1;
  const u64 key = scrambled(scrambled(seed) + (u64)step);
  u64 row = (u64)place;
  do {
    for (u64 round = 1; round <= 6; ++round) {
      const u64 right = row & mask;
      row = right << half_bits | (((row >> half_bits) ^ scrambled(key + (round << 32) + right)) & mask);
    }
  } while (row >= (u64)rows);
  return (i64)row;
}

// The values of BatchRule::order.
enum { DRAWN, SHUFFLED, IN_ORDER };

typedef struct {
  int order;
  u64 seed;
  i64 rows;
  i64 earlier_steps;  // The steps of the runs that this run continues. Its first epoch begins after them.
} BatchRule;

// The row at `place` in the batch of a step, which is counted from 1.
TD_FUNCTION i64 row_in_batch(BatchRule rule, i64 step, i64 place, i64 batch_size) {
  if (rule.order == DRAWN) return drawn_row(rule.seed, step, place, rule.rows);
  const i64 batch = (step - 1 - rule.earlier_steps) % ((rule.rows + batch_size - 1) / batch_size);
  const i64 last_start = rule.rows - batch_size;
  const i64 position = (batch * batch_size < last_start ? batch * batch_size : last_start) + place;
  return rule.order == SHUFFLED ? drawn_row(rule.seed, step - batch, position, rule.rows) : position;
}
