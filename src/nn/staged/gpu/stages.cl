// The kernels of StageBackend. stages.h says what each computes, and the comments here say how its work is divided.

#include "device/dialect/group.cl"
#include "nn/staged/stage_ops.cl"

// A work-item per output.
TD_KERNEL(TD_GROUP_SIZE)
void pool_values(int height, int width, int channels, int window_y, int window_x, int is_max, int activation,
                 int activation_below, int mode, i64 count, TD_GLOBAL const real* inputs, TD_GLOBAL const real* outputs,
                 TD_GLOBAL const real* from, TD_GLOBAL real* to) {
  const Pool pool = {height, width, channels, window_y, window_x, is_max, activation, activation_below};
  if (global_id() < count) pool_value(pool, mode, (int)global_id(), inputs, outputs, from, to);
}

// A work-item per value.
TD_KERNEL(TD_GROUP_SIZE)
void gate_values(int gate, int activation_below, int mode, i64 count, TD_GLOBAL const real* sums,
                 TD_GLOBAL const real* from, TD_GLOBAL real* to) {
  const i64 i = global_id();
  if (i >= count) return;
  const real value = activate(gate, sums[i]);
  const real result = mode == FORWARD ? value : from[i] * activation_slope(gate, sums[i], value);
  to[i] = mode == VJP ? activation_backward(activation_below, result, sums[i]) : result;
}

// A work-item per value of the chunk. `list_size` is 0 without a list.
TD_KERNEL(TD_GROUP_SIZE)
void load_rows(TD_GLOBAL const real* values, int are_bytes, i64 held_rows, int is_gathered, TD_GLOBAL const i64* list,
               i64 list_size, i64 first, int rows, TD_GLOBAL const real* scaling, int is_scaled, int height, int width,
               int channels, int shift_y, int shift_x, int flips, u64 seed, u32 cols, i64 count,
               TD_GLOBAL real* chunk) {
  if (global_id() >= count) return;
  const int row = (u32)global_id() / cols, col = (u32)global_id() % cols;
  real value = 0;
  if (row < rows) {
    const Augmentation augmentation = {height, width, channels, shift_y, shift_x, flips, seed};
    const int source = shift_x > 0 || flips
                           ? source_column(augmentation, draw_for(augmentation, list, list_size, first + row), col)
                           : col;
    const i64 held = is_gathered ? row : list_size > 0 ? listed_row(list, first + row, held_rows) : first + row;
    value = stored_value(values, are_bytes, held, source, cols, scaling, is_scaled, col);
  }
  chunk[global_id()] = value;
}

// A work-item per row, and a part per group.
TD_KERNEL(TD_GROUP_SIZE)
void apply_head(int kind, int loss, int is_weighted, real delta, int activation, int count, real scale, int output,
                i64 rows, i64 padded_rows, TD_GLOBAL const real* outputs, TD_GLOBAL const real* targets,
                TD_GLOBAL real* deltas, TD_GLOBAL real* parts, int is_first) {
  TD_SHARED real scratch[TD_GROUP_SIZE];
  const Head head = {kind, {loss, is_weighted, delta}, activation, count, scale, output};
  const i64 row = global_id();
  real sum = 0;
  if (row < padded_rows) {
    sum =
        head_row(head, row < rows, outputs + row * count, targets + row * (count + is_weighted), deltas + row * count);
  }
  sum = group_sum(scratch, sum);
  if (local_id() == 0 && kind <= HEAD_ERRORS) parts[group_id()] = is_first ? sum : parts[group_id()] + sum;
}

// A group per row and output.
TD_KERNEL(TD_GROUP_SIZE)
void contract(TD_GLOBAL const real* TD_RESTRICT slopes, TD_GLOBAL const real* TD_RESTRICT change, i64 rows, int outputs,
              int cols, TD_GLOBAL real* total, int is_first) {
  TD_SHARED real scratch[TD_GROUP_SIZE];
  const i64 row = group_id() / outputs;
  slopes += (group_id() % outputs * rows + row) * cols;
  real sum = 0;
#pragma unroll 8
  for (int col = local_id(); col < cols; col += TD_GROUP_SIZE) sum = fma(slopes[col], change[row * cols + col], sum);
  sum = group_sum(scratch, sum);
  if (local_id() == 0) total[group_id()] = is_first ? sum : total[group_id()] + sum;
}

// A work-item per delta.
TD_KERNEL(TD_GROUP_SIZE)
void combine(TD_GLOBAL const real* TD_RESTRICT slopes, TD_GLOBAL const real* TD_RESTRICT factors, int outputs, u32 cols,
             i64 count, TD_GLOBAL real* deltas) {
  if (global_id() >= count) return;
  factors += (u32)global_id() / cols * outputs;
  real sum = 0;
#pragma unroll 5
  for (int output = 0; output < outputs; ++output) {
    sum = fma(slopes[output * count + global_id()], factors[output], sum);
  }
  deltas[global_id()] = sum;
}

// A work-item per row and parameter of the layer.
TD_KERNEL(TD_GROUP_SIZE)
void per_row_gradients(TD_GLOBAL const real* TD_RESTRICT in, u32 inputs, TD_GLOBAL const real* TD_RESTRICT deltas,
                       u32 units, i64 rows, TD_GLOBAL real* out, i64 stride) {
  const u32 weights = units * inputs;
  const i64 row = (u32)global_id() / (weights + units);
  const u32 col = (u32)global_id() % (weights + units);
  if (row >= rows) return;
  out[row * stride + col] = col < weights ? deltas[row * units + col / inputs] * in[row * inputs + col % inputs]
                                          : deltas[row * units + col - weights];
}
