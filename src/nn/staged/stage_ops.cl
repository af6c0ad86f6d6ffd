// The operations of a staged network other than products, for one value or one row at a time. The kernels and the CPU's
// back end both include this file.

#define OUTPUT_SPACE TD_GLOBAL
#include "core/scramble.cl"
#include "nn/layers/activation_and_loss.cl"

// cpu/stages.cpp asserts that these equal the values of StageMode and HeadKind.
enum { FORWARD, JVP, VJP };
enum { HEAD_LOSS, HEAD_ERRORS, HEAD_HESSIAN, HEAD_OUTPUT, HEAD_HESSIAN_ROOT };

typedef struct {
  int height, width, channels;  // The input's shape.
  int window_y, window_x;
  int is_max;
  int activation, activation_below;
} Pool;

// The offset of the window's greatest value, or of a NaN.
TD_FUNCTION int winner_in(Pool pool, TD_GLOBAL const real* window) {
  int winner = 0;
  for (int x = 0; x < pool.window_x; ++x) {
    for (int y = 0; y < pool.window_y; ++y) {
      const int at = (y * pool.width + x) * pool.channels;
      if (window[at] > window[winner] || window[at] != window[at]) winner = at;
    }
  }
  return winner;
}

TD_FUNCTION real mean_in(Pool pool, TD_GLOBAL const real* window) {
  real sum = 0;
  for (int y = 0; y < pool.window_y; ++y) {
    for (int x = 0; x < pool.window_x; ++x) sum += window[(y * pool.width + x) * pool.channels];
  }
  return sum / (real)(pool.window_y * pool.window_x);
}

// Pools output `i`. `from` and `to` hold the values for FORWARD, their changes for JVP, and the deltas for VJP.
TD_FUNCTION void pool_value(Pool pool, int mode, int i, TD_GLOBAL const real* inputs, TD_GLOBAL const real* outputs,
                            TD_GLOBAL const real* from, TD_GLOBAL real* to) {
  const int cells_y = pool.height / pool.window_y, cells_x = pool.width / pool.window_x;
  const int cell = i / pool.channels, row = cell / cells_x;
  const int top = row % cells_y * pool.window_y, left = cell % cells_x * pool.window_x;
  const int corner = ((row / cells_y * pool.height + top) * pool.width + left) * pool.channels + i % pool.channels;
  const int winner = pool.is_max ? winner_in(pool, inputs + corner) : 0;
  if (mode != VJP) {
    const real value = pool.is_max ? from[corner + winner] : mean_in(pool, from + corner);
    to[i] =
        mode == FORWARD ? activate(pool.activation, value) : activation_backward(pool.activation, value, outputs[i]);
    return;
  }
  // The last windows also clear the rows and columns that were dropped.
  const int height = row % cells_y + 1 < cells_y ? pool.window_y : pool.height - top;
  const int width = cell % cells_x + 1 < cells_x ? pool.window_x : pool.width - left;
  const real delta = pool.is_max ? from[i] : from[i] / (real)(pool.window_y * pool.window_x);
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      const int at = (y * pool.width + x) * pool.channels;
      const bool counts = pool.is_max ? at == winner : y < pool.window_y && x < pool.window_x;
      to[corner + at] = counts ? activation_backward(pool.activation_below, delta, inputs[corner + at]) : 0;
    }
  }
}

typedef struct {
  int height, width, channels;
  int shift_y, shift_x, flips;
  u64 seed;
} Augmentation;

// The random bits for one image. Mixing in the list's next row makes them new for each list, yet repeatable.
TD_FUNCTION u64 draw_for(Augmentation augmentation, TD_GLOBAL const i64* rows, i64 count, i64 place) {
  const u64 key = scrambled(scrambled(augmentation.seed + (u64)rows[place]) + (u64)place);
  return scrambled(key + (u64)rows[place + 1 < count ? place + 1 : 0]);
}

TD_FUNCTION int shifted(int at, int size, int shift, u64 draw) {
  at += (int)((draw & 0xffffff) * (u64)(2 * shift + 1) >> 24) - shift;
  return at < 0 ? 0 : at < size ? at : size - 1;
}

// The column of the stored image that column `col` shows. An image's edges repeat.
TD_FUNCTION int source_column(Augmentation augmentation, u64 draw, int col) {
  const int pixel = col / augmentation.channels;
  const int y = shifted(pixel / augmentation.width, augmentation.height, augmentation.shift_y, draw);
  int x = shifted(pixel % augmentation.width, augmentation.width, augmentation.shift_x, draw >> 24);
  if (augmentation.flips && draw >> 63) x = augmentation.width - 1 - x;
  return (y * augmentation.width + x) * augmentation.channels + col % augmentation.channels;
}

// A list is not checked, so a row outside the data becomes the nearest inside.
TD_FUNCTION i64 listed_row(TD_GLOBAL const i64* list, i64 place, i64 rows) {
  return list[place] < 0 ? 0 : list[place] < rows ? list[place] : rows - 1;
}

// Reads and scales one held value. `scaling` has the offsets and then the factors.
TD_FUNCTION real stored_value(TD_GLOBAL const real* values, int are_bytes, i64 row, int source, int cols,
                              TD_GLOBAL const real* scaling, int is_scaled, int col) {
  const real value = are_bytes ? (real)((TD_GLOBAL const unsigned char*)values)[row * ((cols + 3) / 4 * 4) + source]
                               : values[row * cols + source];
  return is_scaled ? (value - scaling[col]) * scaling[cols + col] : value;
}

// The index of the first greatest value, or -1 if there is a NaN.
TD_FUNCTION int greatest_of(TD_GLOBAL const real* values, int count) {
  int greatest = 0;
  for (int i = 0; i < count; ++i) {
    if (values[i] != values[i]) return -1;
    if (values[i] > values[greatest]) greatest = i;
  }
  return greatest;
}

TD_FUNCTION bool is_correct(int loss, TD_GLOBAL const real* outputs, TD_GLOBAL const real* targets, int count) {
  if (loss != BINARY_CROSS_ENTROPY) return greatest_of(outputs, count) == greatest_of(targets, count);
  for (int i = 0; i < count; ++i) {
    if (!(2 * targets[i] > 1 ? outputs[i] > 0 : outputs[i] <= 0)) return false;
  }
  return true;
}

typedef struct {
  int kind;
  LossRule loss;
  int activation, count;
  real scale;
  int output;
} Head;

// Applies the head to one row, as HeadKind in stages.h describes. Returns the row's share of the result.
TD_FUNCTION real head_row(Head head, bool exists, TD_GLOBAL const real* outputs, TD_GLOBAL const real* targets,
                          TD_GLOBAL real* deltas) {
  if (!exists) {
    for (int i = 0; i < head.count; ++i) deltas[i] = 0;
    return 0;
  }
  if (head.kind == HEAD_ERRORS) {
    if (is_correct(head.loss.kind, outputs, targets, head.count)) return 0;
    return head.loss.is_weighted ? targets[head.count] : 1;
  }
  if (head.kind == HEAD_LOSS) {
    for (int i = 0; i < head.count; ++i) deltas[i] = outputs[i];
    return head.scale * row_loss(head.loss, head.activation, deltas, targets, head.count, head.scale);
  }
  for (int i = 0; i < head.count && head.kind != HEAD_HESSIAN; ++i) deltas[i] = i == head.output ? 1 : 0;
  if (head.kind != HEAD_OUTPUT)
    multiply_by_hessian(head.loss, head.kind != HEAD_HESSIAN, outputs, targets, deltas, head.count);
  for (int i = 0; i < head.count; ++i)
    deltas[i] = activation_backward(head.activation, head.scale * deltas[i], outputs[i]);
  return 0;
}
