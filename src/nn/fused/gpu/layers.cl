// The element-wise kernels between the matrix products of GemmPass, and the L2 penalty. Values are [row][unit].

#define OUTPUT_SPACE TD_GLOBAL
#include "device/dialect/group.cl"
#include "nn/layers/activation_and_loss.cl"

// Adds the biases and activates. Work: a work-item per value.
TD_KERNEL(TD_GROUP_SIZE)
void activate_layer(TD_GLOBAL real* values, i64 count, u32 units, TD_GLOBAL const real* biases, int activation,
                    TD_GLOBAL real* kept, int keeps_slopes) {
  const i64 i = global_id();
  if (i >= count) return;
  const real sum = values[i] + biases[(u32)i % units], value = activate(activation, sum);
  values[i] = value;
  if (keeps_slopes) kept[i] = activation_slope(activation, sum, value);
}

// Replaces each value by the derivative with respect to its sum. Work: a work-item per value.
TD_KERNEL(TD_GROUP_SIZE)
void differentiate_layer(TD_GLOBAL real* values, i64 count, TD_GLOBAL const real* slopes, int activation,
                         TD_GLOBAL const real* kept) {
  const i64 i = global_id();
  if (i < count) values[i] = UNIT_BACKWARD(activation, slopes[i], values[i], kept[i]);
}

// Starts the first layer's sums as their addends, or replaces the addends by its deltas. Work: a work-item per value.
TD_KERNEL(TD_GROUP_SIZE)
void move_addends(TD_GLOBAL real* values, i64 count, i64 units, TD_GLOBAL real* addends, i64 stride, int is_backward) {
  const i64 i = global_id();
  if (i >= count) return;
  TD_GLOBAL real* addend = addends + i % units * stride + i / units;
  if (is_backward) {
    *addend = values[i];
  } else {
    values[i] = *addend;
  }
}

// Sums the loss, and replaces outputs by deltas. Work: a work-item per row, a part per group. Later blocks add to them.
TD_KERNEL(TD_GROUP_SIZE)
void loss_of_layer(TD_GLOBAL real* outputs, TD_GLOBAL const real* targets, i64 rows, int units, int kind,
                   int is_weighted, real delta, int activation, real scale, TD_GLOBAL real* parts, int is_first) {
  TD_SHARED real scratch[TD_GROUP_SIZE];
  const i64 row = global_id();
  const LossRule rule = {kind, is_weighted, delta};
  const real loss = row < rows ? row_loss(rule, activation, outputs + row * units,
                                          targets + row * (units + is_weighted), units, scale)
                               : 0;
  const real sum = scale * group_sum(scratch, loss);
  if (local_id() == 0) parts[group_id()] = is_first ? sum : parts[group_id()] + sum;
}

// Writes the penalty's parts and its gradient. Work: a group per `part_size` weights.
TD_KERNEL(TD_GROUP_SIZE)
void penalize(TD_GLOBAL const real* TD_RESTRICT weights, i64 count, i64 part_size, real l2, TD_GLOBAL real* loss_parts,
              TD_GLOBAL real* gradient, int wants_gradient) {
  TD_SHARED real scratch[TD_GROUP_SIZE];
  real squares = 0;
#pragma unroll 8
  for (i64 i = group_id() * part_size + local_id(); i < smaller((group_id() + 1) * part_size, count);
       i += TD_GROUP_SIZE) {
    squares = fma(weights[i], weights[i], squares);
    if (wants_gradient) gradient[i] = l2 * weights[i];
  }
  squares = group_sum(scratch, squares);
  if (local_id() == 0) loss_parts[group_id()] = l2 / 2 * squares;
}
