// The kernels of the layer `gaussian`. embedding.h says what they compute, and the comments here say how the work is divided.
//
// Defines:  TILE, the number of inputs whose sums a work-item keeps in registers.
// Layout:   x is [row][inputs], and values and their deltas are [row][units]. Parameters are the scales, then the centres.
// Numerics: sums squared differences; the dot-product form would cancel.

#include "device/dialect/group.cl"

TD_FUNCTION real unit_value(TD_GLOBAL const real* scales, TD_GLOBAL const real* centre, TD_GLOBAL const real* x,
                            i64 inputs) {
  real squares = 0;
  for (i64 j = 0; j < inputs; ++j) {
    const real t = scales[j] * (x[j] - centre[j]);
    squares = fma(t, t, squares);
  }
  return exp((real)-0.5 * squares);
}

// A work-item per row and unit.
TD_KERNEL(TD_GROUP_SIZE)
void gaussians(i64 inputs, i64 units, TD_GLOBAL const real* weights, TD_GLOBAL const real* x, i64 rows,
               TD_GLOBAL real* values) {
  if (global_id() >= rows * units) return;
  values[global_id()] =
      unit_value(weights, weights + (1 + global_id() % units) * inputs, x + global_id() / units * inputs, inputs);
}

// A work-item per row and unit.
TD_KERNEL(TD_GROUP_SIZE)
void gaussians_jvp(i64 inputs, i64 units, TD_GLOBAL const real* weights, TD_GLOBAL const real* x, i64 rows,
                   TD_GLOBAL const real* direction, TD_GLOBAL real* change) {
  if (global_id() >= rows * units) return;
  const i64 centre = (1 + global_id() % units) * inputs;
  x += global_id() / units * inputs;
  real sum = 0;
  for (i64 j = 0; j < inputs; ++j) {
    const real gap = x[j] - weights[centre + j];
    sum = fma(weights[j] * gap, fma(-direction[j], gap, weights[j] * direction[centre + j]), sum);
  }
  change[global_id()] = unit_value(weights, weights + centre, x, inputs) * sum;
}

// A work-item per row and tile of inputs.
TD_KERNEL(TD_GROUP_SIZE)
void gaussians_vjp(i64 inputs, i64 units, TD_GLOBAL const real* weights, TD_GLOBAL const real* x, i64 rows,
                   TD_GLOBAL const real* deltas, TD_GLOBAL real* in_deltas) {
  const i64 row = global_id() % rows, first = global_id() / rows * TILE;
  if (first >= inputs) return;
  x += row * inputs;
  real sums[TILE] = {0};
  for (i64 unit = 0; unit < units; ++unit) {
    TD_GLOBAL const real* centre = weights + (1 + unit) * inputs;
    const real factor = deltas[row * units + unit] * unit_value(weights, centre, x, inputs);
    TD_UNROLL
    for (int i = 0; i < TILE; ++i) {
      if (first + i < inputs) sums[i] = fma(factor, x[first + i] - centre[first + i], sums[i]);
    }
  }
  TD_UNROLL
  for (int i = 0; i < TILE; ++i) {
    if (first + i < inputs) in_deltas[row * inputs + first + i] = -weights[first + i] * (weights[first + i] * sums[i]);
  }
}

// A group per unit and tile of inputs. It also writes `squares` [inputs][units]: sums of delta * value * gap^2.
TD_KERNEL(TD_GROUP_SIZE)
void centre_gradient(i64 inputs, i64 units, TD_GLOBAL const real* weights, TD_GLOBAL const real* x, i64 rows,
                     TD_GLOBAL const real* deltas, TD_GLOBAL real* squares, TD_GLOBAL real* gradient, int is_first) {
  TD_SHARED real scratch[TD_GROUP_SIZE];
  const i64 unit = group_id() % units, first = group_id() / units * TILE, centre = (1 + unit) * inputs;
  real sums[TILE] = {0}, square_sums[TILE] = {0};
  for (i64 row = local_id(); row < rows; row += TD_GROUP_SIZE) {
    const real factor = deltas[row * units + unit] * unit_value(weights, weights + centre, x + row * inputs, inputs);
    TD_UNROLL
    for (int i = 0; i < TILE; ++i) {
      const real gap = first + i < inputs ? x[row * inputs + first + i] - weights[centre + first + i] : 0;
      sums[i] += factor * gap;
      square_sums[i] = fma(factor * gap, gap, square_sums[i]);
    }
  }
  for (int i = 0; i < TILE; ++i) {
    const real sum = group_sum(scratch, sums[i]), square_sum = group_sum(scratch, square_sums[i]);
    const i64 j = first + i;
    if (local_id() == 0 && j < inputs) {
      gradient[centre + j] = (is_first ? 0 : gradient[centre + j]) + weights[j] * (weights[j] * sum);
      squares[j * units + unit] = square_sum;
    }
  }
}

// A group per input.
TD_KERNEL(TD_GROUP_SIZE)
void scale_gradient(i64 units, TD_GLOBAL const real* weights, TD_GLOBAL const real* squares, TD_GLOBAL real* gradient,
                    int is_first) {
  TD_SHARED real scratch[TD_GROUP_SIZE];
  const i64 j = group_id();
  real sum = 0;
  for (i64 unit = local_id(); unit < units; unit += TD_GROUP_SIZE) sum += squares[j * units + unit];
  sum = group_sum(scratch, sum);
  if (local_id() == 0) gradient[j] = (is_first ? 0 : gradient[j]) - weights[j] * sum;
}
