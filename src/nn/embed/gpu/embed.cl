// The kernels of Embedding. embedding.h says what they compute, and the comments here say how the work is divided.
//
// Defines:  WAVES, MIXES, SIZE, and the kinds CODE, ONE_HOT and NUMBER. Any other item is plain.
// Layout:   values are [row][columns], and outputs and their deltas are [row][outputs]. The items of codes come first,
//           and `bases` has offsets . table and then unknowns . table for each of them.
// Numerics: angles are in turns, which cospi() and sinpi() reduce without rounding.

#include "device/dialect/group.cl"
#include "nn/coded/gpu/add_by_code.cl"

#define TURN ((real)6.283185307179586)
#define MIX(m, j) ((2 + (m)) * WAVES + (j))

typedef struct {
  i64 kind, inputs, first_column, first_input, first_output, first_parameter;
} Item;

TD_FUNCTION real turns_of(TD_GLOBAL const real* parameters, int j, real x) {
  return fma(parameters[j], x, parameters[WAVES + j]);
}

// The derivative by a wave's angle in turns. `deltas` starts at the number's first mix.
TD_FUNCTION real slope_by_turns(TD_GLOBAL const real* weights, int j, real turns, TD_GLOBAL const real* deltas) {
  real sum = 0;
  TD_UNROLL
  for (int m = 0; m < MIXES; ++m) sum = fma(weights[MIX(m, j)], deltas[m], sum);
  return -TURN * sinpi(2 * turns) * sum;
}

// Writes a number's mixes or, with `is_jvp`, their change along the direction.
TD_FUNCTION void mix_waves(TD_GLOBAL const real* weights, TD_GLOBAL const real* direction, bool is_jvp, real x,
                           TD_GLOBAL real* out) {
  real sums[MIXES] = {0};
  for (int j = 0; j < WAVES; ++j) {
    const real turns = turns_of(weights, j, x), cosine = cospi(2 * turns);
    const real term = is_jvp ? -TURN * sinpi(2 * turns) * turns_of(direction, j, x) : cosine;
    TD_UNROLL
    for (int m = 0; m < MIXES; ++m) {
      sums[m] = fma(weights[MIX(m, j)], term, sums[m]);
      if (is_jvp) sums[m] = fma(direction[MIX(m, j)], cosine, sums[m]);
    }
  }
  TD_UNROLL
  for (int m = 0; m < MIXES; ++m) out[m] = sums[m];
}

TD_FUNCTION void sum_vectors(TD_GLOBAL const real* table, i64 inputs, TD_GLOBAL const real* in, TD_GLOBAL real* out) {
  real sums[SIZE] = {0};
  for (i64 c = 0; c < inputs; ++c) {
    TD_UNROLL
    for (int d = 0; d < SIZE; ++d) sums[d] = fma(in[c], table[c * SIZE + d], sums[d]);
  }
  TD_UNROLL
  for (int d = 0; d < SIZE; ++d) out[d] = sums[d];
}

// A group per column of codes and entry of its vectors.
TD_KERNEL(TD_GROUP_SIZE)
void code_bases(TD_GLOBAL const Item* items, TD_GLOBAL const real* weights, TD_GLOBAL const real* offsets,
                TD_GLOBAL const real* unknowns, TD_GLOBAL real* bases) {
  TD_SHARED real scratch[TD_GROUP_SIZE];
  const i64 number = group_id() / SIZE, d = group_id() % SIZE;
  const Item item = items[number];
  real offset = 0, unknown = 0;
  for (i64 c = local_id(); c < item.inputs; c += TD_GROUP_SIZE) {
    const real weight = weights[item.first_parameter + c * SIZE + d];
    offset = fma(weight, offsets[item.first_input + c], offset);
    unknown = fma(weight, unknowns[item.first_input + c], unknown);
  }
  offset = group_sum(scratch, offset);
  unknown = group_sum(scratch, unknown);
  if (local_id() < 2) bases[(2 * number + local_id()) * SIZE + d] = local_id() == 0 ? offset : unknown;
}

// This kernel and the next two have a work-item per item and row. Neighbours share an item, and so read the same weights.
TD_KERNEL(TD_GROUP_SIZE)
void embed(TD_GLOBAL const Item* items, i64 count, TD_GLOBAL const real* TD_RESTRICT weights,
           TD_GLOBAL const real* TD_RESTRICT bases, TD_GLOBAL const real* TD_RESTRICT values, i64 rows, i64 columns,
           i64 outputs, TD_GLOBAL real* TD_RESTRICT results) {
  const i64 number = global_id() / rows, row = global_id() % rows;
  if (number >= count) return;
  const Item item = items[number];
  TD_GLOBAL const real* in = values + row * columns + item.first_column;
  TD_GLOBAL real* out = results + row * outputs + item.first_output;
  weights += item.first_parameter;
  if (item.kind == CODE) {
    const i64 code = (i64)in[0];
    bases += 2 * number * SIZE;
    for (int d = 0; d < SIZE; ++d) out[d] = code < 0 ? bases[SIZE + d] : weights[code * SIZE + d] - bases[d];
  } else if (item.kind == ONE_HOT) {
    sum_vectors(weights, item.inputs, in, out);
  } else {
    for (i64 i = 0; i < item.inputs; ++i) out[i] = in[i];
    if (item.kind == NUMBER) mix_waves(weights, weights, false, in[0], out + 1);
  }
}

TD_KERNEL(TD_GROUP_SIZE)
void embed_jvp(TD_GLOBAL const Item* items, i64 count, TD_GLOBAL const real* weights, TD_GLOBAL const real* direction,
               TD_GLOBAL const real* values, i64 rows, i64 columns, i64 outputs, TD_GLOBAL real* results) {
  const i64 number = global_id() / rows, row = global_id() % rows;
  if (number >= count) return;
  const Item item = items[number];
  TD_GLOBAL const real* in = values + row * columns + item.first_column;
  TD_GLOBAL real* out = results + row * outputs + item.first_output;
  direction += item.first_parameter;
  if (item.kind == ONE_HOT) {
    sum_vectors(direction, item.inputs, in, out);
  } else {
    for (i64 i = 0; i < item.inputs; ++i) out[i] = 0;
    if (item.kind == NUMBER) mix_waves(weights + item.first_parameter, direction, true, in[0], out + 1);
  }
}

TD_KERNEL(TD_GROUP_SIZE)
void embed_vjp(TD_GLOBAL const Item* items, i64 count, TD_GLOBAL const real* weights, TD_GLOBAL const real* deltas,
               TD_GLOBAL const real* values, i64 rows, i64 columns, i64 outputs, TD_GLOBAL real* results) {
  const i64 number = global_id() / rows, row = global_id() % rows;
  if (number >= count) return;
  const Item item = items[number];
  const i64 first = row * columns + item.first_column;
  weights += item.first_parameter;
  deltas += row * outputs + item.first_output;
  for (i64 i = 0; i < item.inputs; ++i) {
    real sum = item.kind == ONE_HOT ? 0 : deltas[i];
    for (int d = 0; item.kind == ONE_HOT && d < SIZE; ++d) sum = fma(weights[i * SIZE + d], deltas[d], sum);
    for (int j = 0; item.kind == NUMBER && j < WAVES; ++j) {
      sum = fma(weights[j], slope_by_turns(weights, j, turns_of(weights, j, values[first]), deltas + 1), sum);
    }
    results[first + i] = sum;
  }
}

// Adds the group's sum to a parameter's gradient, which no other group writes.
TD_FUNCTION void add_group_sum(TD_LOCAL real* scratch, real term, TD_GLOBAL real* gradient, int is_first) {
  const real sum = group_sum(scratch, term);
  if (local_id() == 0) *gradient = is_first ? sum : *gradient + sum;
}

// A group per number and wave.
TD_KERNEL(TD_GROUP_SIZE)
void wave_gradient(TD_GLOBAL const Item* items, TD_GLOBAL const real* values, i64 rows, i64 columns,
                   TD_GLOBAL const real* deltas, i64 outputs, TD_GLOBAL real* gradient, int is_first,
                   TD_GLOBAL const real* weights) {
  TD_SHARED real scratch[TD_GROUP_SIZE];
  const Item item = items[group_id() / WAVES];
  const int j = group_id() % WAVES;
  weights += item.first_parameter;
  real sums[2 + MIXES] = {0};
  for (i64 row = local_id(); row < rows; row += TD_GROUP_SIZE) {
    TD_GLOBAL const real* own = deltas + row * outputs + item.first_output + 1;
    const real x = values[row * columns + item.first_column], turns = turns_of(weights, j, x);
    const real slope = slope_by_turns(weights, j, turns, own), cosine = cospi(2 * turns);
    sums[0] = fma(slope, x, sums[0]);
    sums[1] += slope;
    TD_UNROLL
    for (int m = 0; m < MIXES; ++m) sums[2 + m] = fma(own[m], cosine, sums[2 + m]);
  }
  TD_UNROLL
  for (int i = 0; i < 2 + MIXES; ++i)
    add_group_sum(scratch, sums[i], gradient + item.first_parameter + i * WAVES + j, is_first);
}

// A group per input of one item.
TD_KERNEL(TD_GROUP_SIZE)
void one_hot_gradient(TD_GLOBAL const Item* items, TD_GLOBAL const real* values, i64 rows, i64 columns,
                      TD_GLOBAL const real* deltas, i64 outputs, TD_GLOBAL real* gradient, int is_first) {
  TD_SHARED real scratch[TD_GROUP_SIZE];
  const Item item = items[0];
  real sums[SIZE] = {0};
  for (i64 row = local_id(); row < rows; row += TD_GROUP_SIZE) {
    const real input = values[row * columns + item.first_column + group_id()];
    TD_UNROLL
    for (int d = 0; d < SIZE; ++d) sums[d] = fma(input, deltas[row * outputs + item.first_output + d], sums[d]);
  }
  TD_UNROLL
  for (int d = 0; d < SIZE; ++d)
    add_group_sum(scratch, sums[d], gradient + item.first_parameter + group_id() * SIZE + d, is_first);
}

// A group per column of codes and entry of its vectors. coded/backend.h derives the terms of offsets and unknowns.
TD_KERNEL(TD_GROUP_SIZE)
void code_gradient(TD_GLOBAL const Item* items, TD_GLOBAL const real* values, i64 rows, i64 columns,
                   TD_GLOBAL const real* deltas, i64 outputs, TD_GLOBAL real* gradient, int is_first,
                   TD_GLOBAL const real* offsets, TD_GLOBAL const real* unknowns) {
  TD_SHARED real shared_deltas[TD_GROUP_SIZE];
  TD_SHARED int shared_codes[TD_GROUP_SIZE];
  const Item item = items[group_id() / SIZE];
  values += item.first_column;
  deltas += item.first_output + group_id() % SIZE;
  gradient += item.first_parameter + group_id() % SIZE;

  real known = 0, unknown = 0;
  for (i64 row = local_id(); row < rows; row += TD_GROUP_SIZE) {
    known += values[row * columns] < 0 ? 0 : deltas[row * outputs];
    unknown += values[row * columns] < 0 ? deltas[row * outputs] : 0;
  }
  known = group_sum(shared_deltas, known);
  unknown = group_sum(shared_deltas, unknown);
  for (i64 c = local_id(); c < item.inputs; c += TD_GROUP_SIZE) {
    const i64 input = item.first_input + c;
    gradient[c * SIZE] = (is_first ? 0 : gradient[c * SIZE]) + (unknown * unknowns[input] - known * offsets[input]);
  }
  group_sync();

  for (i64 begin = 0; begin < rows; begin += TD_GROUP_SIZE) {
    const i64 row = begin + local_id();
    add_by_code(shared_codes, shared_deltas, row < rows ? (int)values[row * columns] : -1,
                row < rows ? deltas[row * outputs] : 0, gradient, SIZE);
  }
}
