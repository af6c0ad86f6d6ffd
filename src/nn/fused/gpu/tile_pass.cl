// A whole pass for a network whose weights fit in local memory beside a block of rows.
//
// Work:    a group takes blocks of ROWS rows forward and back. Each team takes 16 of the rows through the layers, and
//          meets the others only for the gradient.
// Defines: TEAMS, ROWS, ARENA, PADDING_UNIT, ROW_GAP, RESIDENT_GROUPS, TD_TF32, and those that program_for() sets.
// Layout:  the arena holds the inputs and each layer as [row][PITCH(width)], then each layer's weights as
//          [PADDED(units)][PITCH(inputs)] followed by its biases. Padded units have zero weights, and no effect.
//          On the way back, derivatives replace the layers' values. For a Gauss-Newton product, a second arena
//          follows with the values' changes and the direction.
//          A lane has the same entries of a layer on both ways, so it keeps the slopes of gated units in registers.

#define OUTPUT_SPACE TD_LOCAL
#include "device/dialect/tile.cl"
#include "nn/layers/activation_and_loss.cl"

#if ROWS != TEAMS * TILE_ROWS || PADDING_UNIT != TILE_COLUMNS
#error "backend.cpp has laid out the arena for tiles of another size"
#endif

#define GROUP (TEAMS * TD_TEAM_SIZE)
#define PADDED(width) ROUND_UP(width, TILE_COLUMNS)
#define PITCH(width) (PADDED(width) + ROW_GAP)
#define STRIP 8  // The tiles that a team computes at once along a row.
#define ARENAS (PASS_KIND == GAUSS_NEWTON ? 2 : 1)
#define LAST_LAYER (VALUES - ROWS * PITCH(OUTPUT_COUNT))
// A lane's share of that many columns of its team's rows.
#define LANE_SHARE(columns) ((columns) * TILE_ROWS / TD_TEAM_SIZE)
// Where a lane keeps the slopes of the layer at an offset in the arena. Other layers' places take no registers.
#define KEPT_AT(offset) LANE_SHARE((offset) / ROWS)

TD_FUNCTION int lane_of() { return (u32)local_id() % TD_TEAM_SIZE; }
TD_FUNCTION int team_of() { return (u32)local_id() / TD_TEAM_SIZE; }

#include "nn/fused/gpu/tile_gradient.cl"

TD_FUNCTION void load_weights(TD_GLOBAL const real* from, TD_LOCAL real* to, int inputs, int units) {
  for (int i = local_id(); i < units * inputs; i += GROUP) {
    to[i / inputs * PITCH(inputs) + i % inputs] = rounded(from[i]);
  }
  for (int i = local_id(); i < units; i += GROUP) to[PADDED(units) * PITCH(inputs) + i] = from[units * inputs + i];
}

// Copies a team's rows into the arena. Rows past the end are zeros.
TD_FUNCTION void load_rows(TD_GLOBAL const real* inputs, i64 first_row, i64 rows, TD_LOCAL real* to) {
  const int filled = (int)smaller(TILE_ROWS, max(rows - first_row, (i64)0)) * INPUT_COUNT;
  to += team_of() * TILE_ROWS * PITCH(INPUT_COUNT);
#pragma unroll 8
  for (int round = 0; round < CEIL_DIV(TILE_ROWS * INPUT_COUNT, TD_TEAM_SIZE); ++round) {
    const int i = round * TD_TEAM_SIZE + lane_of();
    const real value = i < filled ? inputs[first_row * INPUT_COUNT + i] : 0;
    if (i < TILE_ROWS * INPUT_COUNT) to[i / INPUT_COUNT * PITCH(INPUT_COUNT) + i % INPUT_COUNT] = rounded(value);
  }
  team_sync();
}

// Copies a team's addends to the places of the first layer's values, with zeros in the padding, or copies that layer's
// deltas back. A lane takes the same places both ways, so the next block's addends need not wait.
TD_FUNCTION void move_addends(TD_GLOBAL real* addends, i64 stride, i64 first_row, i64 rows, TD_LOCAL real* arena,
                              bool is_backward) {
  TD_LOCAL real* layer = arena + ROWS * PITCH(INPUT_COUNT) + team_of() * TILE_ROWS * PITCH(ADDEND_UNITS);
#pragma unroll 8
  for (int round = 0; round < TILE_ROWS * PADDED(ADDEND_UNITS) / TD_TEAM_SIZE; ++round) {
    const int i = round * TD_TEAM_SIZE + lane_of(), unit = i / TILE_ROWS, row = i % TILE_ROWS;
    const bool exists = unit < ADDEND_UNITS && first_row + row < rows;
    TD_LOCAL real* place = layer + row * PITCH(ADDEND_UNITS) + unit;
    if (!is_backward) *place = exists ? addends[unit * stride + first_row + row] : 0;
    if (is_backward && exists) addends[unit * stride + first_row + row] = *place;
  }
}

TD_FUNCTION real hidden_value(int activation, real sum) {
  return activation == TANH ? operand_tanh(sum) : activate(activation, sum);
}

// Computes a layer's values or, with `is_jvp`, their change along the direction. The network's inputs do not change.
TD_FUNCTION void forward(TD_LOCAL const real* weights, TD_LOCAL real* in, real* kept, int inputs, int units,
                         int activation, bool is_jvp, bool is_first, bool is_last) {
  TD_LOCAL const real* own = weights + (is_jvp ? ARENA : 0);
  TD_LOCAL real* out = in + ROWS * PITCH(inputs) + team_of() * TILE_ROWS * PITCH(units);
  in += team_of() * TILE_ROWS * PITCH(inputs);
  TD_UNROLL
  for (int first = 0; first < units; first += STRIP * TILE_COLUMNS) {
    const int tiles = min(STRIP, CEIL_DIV(units - first, TILE_COLUMNS));
    real sums[STRIP * TILE_ENTRIES];
    TD_UNROLL
    for (int i = 0; i < tiles * TILE_ENTRIES; ++i) {
      const int unit = first + patch_column(lane_of(), i, tiles);
      sums[i] = own[PADDED(units) * PITCH(inputs) + unit];
      if (ADDEND_UNITS > 0 && is_first) sums[i] += out[patch_row(lane_of(), i, tiles) * PITCH(units) + unit];
    }
    TD_UNROLL
    for (int term = 0; term < (is_jvp && !is_first ? 2 : 1); ++term) {  // The second term is weights x changes.
      tile_product(lane_of(), sums, 1, tiles, operand(in + term * ARENA, PITCH(inputs), 1),
                   operand(own - term * ARENA + first * PITCH(inputs), PITCH(inputs), 1), PADDED(inputs));
    }
    TD_UNROLL
    for (int i = 0; i < tiles * TILE_ENTRIES; ++i) {
      TD_LOCAL real* value =
          out + patch_row(lane_of(), i, tiles) * PITCH(units) + first + patch_column(lane_of(), i, tiles);
      real* slope = kept + LANE_SHARE(first) + i;
      const real result = is_jvp    ? UNIT_BACKWARD(activation, sums[i], *value, *slope)
                          : is_last ? activate(activation, sums[i])
                                    : hidden_value(activation, sums[i]);
      if (is_gated(activation) && !is_jvp) *slope = activation_slope(activation, sums[i], result);
      value[is_jvp ? ARENA : 0] = is_last ? result : rounded(result);
    }
  }
  team_sync();
}

TD_FUNCTION void backward(TD_LOCAL const real* weights, TD_LOCAL real* in, const real* kept, int inputs, int units,
                          int activation_below) {
  const Operand deltas = operand(in + ROWS * PITCH(inputs) + team_of() * TILE_ROWS * PITCH(units), PITCH(units), 1);
  TD_LOCAL real* rows = in + team_of() * TILE_ROWS * PITCH(inputs);
  TD_UNROLL
  for (int first = 0; first < inputs; first += STRIP * TILE_COLUMNS) {
    const int tiles = min(STRIP, CEIL_DIV(inputs - first, TILE_COLUMNS));
    real slopes[STRIP * TILE_ENTRIES] = {0};
    tile_product(lane_of(), slopes, 1, tiles, deltas, operand(weights + first, 1, PITCH(inputs)), PADDED(units));
    TD_UNROLL
    for (int i = 0; i < tiles * TILE_ENTRIES; ++i) {
      TD_LOCAL real* value =
          rows + patch_row(lane_of(), i, tiles) * PITCH(inputs) + first + patch_column(lane_of(), i, tiles);
      *value = rounded(UNIT_BACKWARD(activation_below, slopes[i], *value, kept[LANE_SHARE(first) + i]));
    }
  }
}

// Applies the loss, a lane per row. Returns the row's loss, and zeroes the padded units and the rows past the end.
TD_FUNCTION real finish_rows(TD_LOCAL real* last, TD_GLOBAL const real* targets, TD_GLOBAL real* outputs, i64 row,
                             i64 rows, real delta, real scale) {
  const LossRule rule = {LOSS_KIND, IS_WEIGHTED, delta};
  targets += PASS_KIND == OUTPUTS ? 0 : row * (OUTPUT_COUNT + IS_WEIGHTED);
  real loss = 0;
  if (lane_of() < TILE_ROWS) {
    last += (team_of() * TILE_ROWS + lane_of()) * PITCH(OUTPUT_COUNT);
    if (row < rows && PASS_KIND == OUTPUTS) {
      for (int i = 0; i < OUTPUT_COUNT; ++i) outputs[row * OUTPUT_COUNT + i] = last[i];
    } else if (row < rows && PASS_KIND == GAUSS_NEWTON) {
      hessian_deltas(rule, LAST_ACTIVATION, last, targets, last + ARENA, OUTPUT_COUNT, scale);
    } else if (row < rows) {
      loss = row_loss(rule, LAST_ACTIVATION, last, targets, OUTPUT_COUNT, scale);
    }
    for (int i = 0; i < PADDED(OUTPUT_COUNT); ++i) last[i] = row < rows && i < OUTPUT_COUNT ? rounded(last[i]) : 0;
  }
  team_sync();
  return loss;
}

// Multiplies the deltas of a gated last layer by its slopes.
TD_FUNCTION void finish_gated_deltas(TD_LOCAL real* last, const real* kept) {
  last += team_of() * TILE_ROWS * PITCH(OUTPUT_COUNT);
  TD_UNROLL
  for (int i = 0; i < LANE_SHARE(PADDED(OUTPUT_COUNT)); ++i) {
    const int tiles = PADDED(OUTPUT_COUNT) / TILE_COLUMNS;
    TD_LOCAL real* delta =
        last + patch_row(lane_of(), i, tiles) * PITCH(OUTPUT_COUNT) + patch_column(lane_of(), i, tiles);
    *delta = rounded(*delta * kept[i]);
  }
}

TD_KERNEL(RESIDENT(GROUP, RESIDENT_GROUPS))
void pass(TD_GLOBAL const real* TD_RESTRICT weights, TD_GLOBAL const real* TD_RESTRICT direction, int members,
          TD_GLOBAL const real* TD_RESTRICT inputs, TD_GLOBAL const real* TD_RESTRICT targets, i64 rows, real delta,
          real scale, TD_GLOBAL real* outputs, TD_GLOBAL real* loss_parts, TD_GLOBAL real* gradient_parts,
          TD_GLOBAL real* addends, i64 addend_stride) {
  TD_ARENA(real, arena, ARENAS * ARENA);
  const int member = (int)group_id() % members, part = (int)group_id() / members, parts = (int)group_count() / members;
  for (int i = local_id(); i < ARENAS * ARENA; i += GROUP) arena[i] = 0;
  group_sync();
#define LOAD(inputs, units, activation, below, parameter, value, weight)                       \
  real sums_##parameter[GRADIENT_SUMS(inputs, units)] = {0};                                   \
  load_weights(weights + (i64)member * PARAMETERS + parameter, arena + weight, inputs, units); \
  if (PASS_KIND == GAUSS_NEWTON) load_weights(direction + parameter, arena + ARENA + weight, inputs, units);
  LAYERS(LOAD)
  group_sync();

  addends += member * ADDEND_UNITS * addend_stride;
  real loss = 0;
  for (i64 block_row = part * ROWS; block_row < rows; block_row += parts * ROWS) {
    const i64 first_row = block_row + team_of() * TILE_ROWS;
    real kept[KEPT_AT(VALUES)];
    move_addends(addends, addend_stride, first_row, rows, arena, false);
    load_rows(inputs, first_row, rows, arena);
#define STEP(inputs, units, activation, below, value, weight, is_jvp)                                             \
  forward(arena + weight, arena + value, kept + KEPT_AT(value + ROWS * PITCH(inputs)), inputs, units, activation, \
          is_jvp, below < 0, value + ROWS * PITCH(inputs) == LAST_LAYER);
#define FORWARD(inputs, units, activation, below, parameter, value, weight) \
  STEP(inputs, units, activation, below, value, weight, false)              \
  if (PASS_KIND == GAUSS_NEWTON) STEP(inputs, units, activation, below, value, weight, true)
    LAYERS(FORWARD)
    loss += finish_rows(arena + LAST_LAYER, targets, outputs, first_row + lane_of(), rows, delta, scale);
    if (PASS_KIND >= GRADIENT && is_gated(LAST_ACTIVATION))
      finish_gated_deltas(arena + LAST_LAYER, kept + KEPT_AT(LAST_LAYER));
#define BACKWARD(inputs, units, activation, below, parameter, value, weight)               \
  if (PASS_KIND >= GRADIENT) add_gradient(sums_##parameter, arena + value, inputs, units); \
  if (PASS_KIND >= GRADIENT && below >= 0)                                                 \
    backward(arena + weight, arena + value, kept + KEPT_AT(value), inputs, units, below);
    LAYERS_BACKWARD(BACKWARD)
    if (PASS_KIND == GRADIENT) move_addends(addends, addend_stride, first_row, rows, arena, true);
  }

#define STORE(inputs, units, activation, below, parameter, value, weight) \
  if (PASS_KIND >= GRADIENT)                                              \
    store_gradient(sums_##parameter, arena, gradient_parts + group_id() * PARAMETERS + parameter, inputs, units);
  LAYERS(STORE)
  group_sync();
  if (lane_of() < TILE_ROWS) arena[team_of() * TILE_ROWS + lane_of()] = loss;
  group_sync();
  if (local_id() > 0 || PASS_KIND == OUTPUTS) return;
  for (int row = 1; row < ROWS; ++row) loss += arena[row];
  loss_parts[group_id()] = scale * loss;
}
