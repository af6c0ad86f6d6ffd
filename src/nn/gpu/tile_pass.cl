// A whole pass for a network whose weights fit in local memory beside a block of rows.
//
// Work:    a group takes blocks of ROWS rows forward and back. Each team takes 16 of the rows through the layers;
//          the tiles of a layer's gradient are dealt out among the teams, which add them to the group's part.
// Defines: TEAMS, ARENA, TD_TF32, and those of register_pass.cl.
// Layout:  the arena holds the inputs and each layer as [row][PITCH(width)], then each layer's weights as
//          [PADDED(units)][PITCH(inputs)] followed by its biases. Padded weights are zero, so padded units do not count.
//          On the way back, derivatives replace the layers' values. For a Gauss-Newton product, a second arena
//          follows with the values' changes and the direction.

#define OUTPUT_SPACE TD_LOCAL
#include "device/dialect/tile.cl"
#include "nn/units.cl"

#define GROUP (TEAMS * TD_TEAM_SIZE)
#define ROWS (TEAMS * TILE_ROWS)
#define PADDED(width) ROUND_UP(width, TILE_COLUMNS)
#define PITCH(width) (PADDED(width) + 4)
// The tiles that a team computes at once along a row, and along a gradient's row.
#define STRIP 8
#define GRADIENT_STRIP 4
#define ARENAS (PRODUCT == GAUSS_NEWTON ? 2 : 1)

TD_FUNCTION int lane_of() { return local_id() % TD_TEAM_SIZE; }
TD_FUNCTION int team_of() { return local_id() / TD_TEAM_SIZE; }

TD_FUNCTION void load_weights(TD_GLOBAL const real* from, TD_LOCAL real* to, int inputs, int units) {
  for (int i = local_id(); i < units * inputs; i += GROUP) to[i / inputs * PITCH(inputs) + i % inputs] = from[i];
  for (int i = local_id(); i < units; i += GROUP) to[PADDED(units) * PITCH(inputs) + i] = from[units * inputs + i];
}

TD_FUNCTION void forward(TD_LOCAL const real* weights, TD_LOCAL real* in, int inputs, int units, int activation) {
  TD_LOCAL const real* biases = weights + PADDED(units) * PITCH(inputs);
  TD_LOCAL real* out = in + ROWS * PITCH(inputs) + team_of() * TILE_ROWS * PITCH(units);
  const Operand rows = operand(in + team_of() * TILE_ROWS * PITCH(inputs), PITCH(inputs), 1);
  TD_UNROLL
  for (int first = 0; first < units; first += STRIP * TILE_COLUMNS) {
    const int tiles = min(STRIP, CEIL_DIV(units - first, TILE_COLUMNS));
    real sums[STRIP * TILE_ENTRIES];
    TD_UNROLL
    for (int i = 0; i < tiles * TILE_ENTRIES; ++i) sums[i] = biases[first + strip_column(lane_of(), i)];
    tile_product(lane_of(), sums, tiles, rows, operand(weights + first * PITCH(inputs), PITCH(inputs), 1),
                 PADDED(inputs));
    TD_UNROLL
    for (int i = 0; i < tiles * TILE_ENTRIES; ++i) {
      out[strip_row(lane_of(), i) * PITCH(units) + first + strip_column(lane_of(), i)] = activate(activation, sums[i]);
    }
  }
  group_sync();
}

// How a layer's values change along the direction. The first layer's inputs do not change.
TD_FUNCTION void push(TD_LOCAL const real* weights, TD_LOCAL real* in, int inputs, int units, int activation,
                      bool is_first) {
  TD_LOCAL const real* biases = weights + ARENA + PADDED(units) * PITCH(inputs);
  TD_LOCAL real* out = in + ROWS * PITCH(inputs) + team_of() * TILE_ROWS * PITCH(units);
  in += team_of() * TILE_ROWS * PITCH(inputs);
  TD_UNROLL
  for (int first = 0; first < units; first += STRIP * TILE_COLUMNS) {
    const int tiles = min(STRIP, CEIL_DIV(units - first, TILE_COLUMNS));
    real sums[STRIP * TILE_ENTRIES];
    TD_UNROLL
    for (int i = 0; i < tiles * TILE_ENTRIES; ++i) sums[i] = biases[first + strip_column(lane_of(), i)];
    TD_UNROLL
    for (int term = 0; term < (is_first ? 1 : 2); ++term) {  // Values by the direction, then changes by the weights.
      tile_product(lane_of(), sums, tiles, operand(in + term * ARENA, PITCH(inputs), 1),
                   operand(weights + (1 - term) * ARENA + first * PITCH(inputs), PITCH(inputs), 1), PADDED(inputs));
    }
    TD_UNROLL
    for (int i = 0; i < tiles * TILE_ENTRIES; ++i) {
      TD_LOCAL real* value = out + strip_row(lane_of(), i) * PITCH(units) + first + strip_column(lane_of(), i);
      value[ARENA] = through(activation, sums[i], *value);
    }
  }
  group_sync();
}

// A tile may run past the last unit or input into whatever follows in the arena; those entries are dropped.
TD_FUNCTION void add_gradient(TD_GLOBAL real* gradient, TD_LOCAL const real* in, int inputs, int units) {
  TD_LOCAL const real* deltas = in + ROWS * PITCH(inputs);
  const int unit_tiles = CEIL_DIV(units, TILE_ROWS), input_tiles = CEIL_DIV(inputs, TILE_COLUMNS);
  const int tiles = min(GRADIENT_STRIP, CEIL_DIV(unit_tiles * input_tiles, TEAMS));
  const int strips = CEIL_DIV(input_tiles, tiles);
  for (int job = team_of(); job < unit_tiles * strips; job += TEAMS) {
    const int first_unit = job / strips * TILE_ROWS, first_input = job % strips * tiles * TILE_COLUMNS;
    real sums[GRADIENT_STRIP * TILE_ENTRIES] = {0}, before[GRADIENT_STRIP * TILE_ENTRIES];
    TD_UNROLL
    for (int i = 0; i < tiles * TILE_ENTRIES; ++i) {  // These loads finish while the product runs.
      const int unit = first_unit + strip_row(lane_of(), i), input = first_input + strip_column(lane_of(), i);
      before[i] = unit < units && input < inputs ? gradient[unit * inputs + input] : 0;
    }
    tile_product(lane_of(), sums, tiles, operand(deltas + first_unit, 1, PITCH(units)),
                 operand(in + first_input, 1, PITCH(inputs)), ROWS);
    TD_UNROLL
    for (int i = 0; i < tiles * TILE_ENTRIES; ++i) {
      const int unit = first_unit + strip_row(lane_of(), i), input = first_input + strip_column(lane_of(), i);
      if (unit < units && input < inputs) gradient[unit * inputs + input] = before[i] + sums[i];
    }
  }
  for (int unit = GROUP - 1 - local_id(); unit < units; unit += GROUP) {
    const real before = gradient[units * inputs + unit];
    real sum = 0;
#pragma unroll 16
    for (int row = 0; row < ROWS; ++row) sum += deltas[row * PITCH(units) + unit];
    gradient[units * inputs + unit] = before + sum;
  }
  group_sync();
}

TD_FUNCTION void backward(TD_LOCAL const real* weights, TD_LOCAL real* in, int inputs, int units,
                          int activation_below) {
  const Operand deltas = operand(in + ROWS * PITCH(inputs) + team_of() * TILE_ROWS * PITCH(units), PITCH(units), 1);
  TD_LOCAL real* rows = in + team_of() * TILE_ROWS * PITCH(inputs);
  TD_UNROLL
  for (int first = 0; first < inputs; first += STRIP * TILE_COLUMNS) {
    const int tiles = min(STRIP, CEIL_DIV(inputs - first, TILE_COLUMNS));
    real slopes[STRIP * TILE_ENTRIES] = {0};
    tile_product(lane_of(), slopes, tiles, deltas, operand(weights + first, 1, PITCH(inputs)), PADDED(units));
    TD_UNROLL
    for (int i = 0; i < tiles * TILE_ENTRIES; ++i) {
      TD_LOCAL real* value = rows + strip_row(lane_of(), i) * PITCH(inputs) + first + strip_column(lane_of(), i);
      *value = through(activation_below, slopes[i], *value);
    }
  }
  group_sync();
}

// A work-item per row. Returns its loss, and leaves zeros for the padded units and for rows past the end.
TD_FUNCTION real finish_rows(TD_LOCAL real* last, TD_GLOBAL const real* targets, TD_GLOBAL real* outputs, i64 row,
                             i64 rows, real delta, real scale) {
  const LossRule rule = {LOSS_KIND, IS_WEIGHTED, delta};
  targets += PRODUCT == OUTPUTS ? 0 : row * (OUTPUT_COUNT + IS_WEIGHTED);
  real loss = 0;
  if (local_id() < ROWS) {
    last += local_id() * PITCH(OUTPUT_COUNT);
    if (row < rows && PRODUCT == OUTPUTS) {
      for (int i = 0; i < OUTPUT_COUNT; ++i) outputs[row * OUTPUT_COUNT + i] = last[i];
    } else if (row < rows && PRODUCT == GAUSS_NEWTON) {
      curve_outputs(rule, LAST_ACTIVATION, last, targets, last + ARENA, OUTPUT_COUNT, scale);
    } else if (row < rows) {
      loss = row_loss(rule, LAST_ACTIVATION, last, targets, OUTPUT_COUNT, scale);
    }
    for (int i = row < rows ? OUTPUT_COUNT : 0; i < PADDED(OUTPUT_COUNT); ++i) last[i] = 0;
  }
  group_sync();
  return loss;
}

TD_KERNEL(GROUP)
void pass(TD_GLOBAL const real* TD_RESTRICT weights, TD_GLOBAL const real* TD_RESTRICT direction, int members,
          TD_GLOBAL const real* TD_RESTRICT inputs, TD_GLOBAL const real* TD_RESTRICT targets, i64 rows, real delta,
          real scale, TD_GLOBAL real* outputs, TD_GLOBAL real* loss_parts, TD_GLOBAL real* gradient_parts) {
  TD_ARENA(real, arena, ARENAS * ARENA);
  const int member = (int)group_id() % members, part = (int)group_id() / members, parts = (int)group_count() / members;
  TD_GLOBAL real* gradient = gradient_parts + (PRODUCT >= GRADIENT ? group_id() * PARAMETERS : 0);
  for (int i = local_id(); i < ARENAS * ARENA; i += GROUP) arena[i] = 0;
  for (int i = local_id(); i < PARAMETERS && PRODUCT >= GRADIENT; i += GROUP) gradient[i] = 0;
  group_sync();
#define LOAD(inputs, units, activation, below, parameter, value, weight)                       \
  load_weights(weights + (i64)member * PARAMETERS + parameter, arena + weight, inputs, units); \
  if (PRODUCT == GAUSS_NEWTON) load_weights(direction + parameter, arena + ARENA + weight, inputs, units);
  LAYERS(LOAD)

  real loss = 0;
  for (i64 first_row = part * ROWS; first_row < rows; first_row += parts * ROWS) {
    const int filled = (int)smaller(ROWS, rows - first_row) * INPUT_COUNT;
#pragma unroll 8
    for (int i = local_id(); i < ROWS * INPUT_COUNT; i += GROUP) {
      arena[i / INPUT_COUNT * PITCH(INPUT_COUNT) + i % INPUT_COUNT] =
          i < filled ? inputs[first_row * INPUT_COUNT + i] : 0;
    }
    group_sync();
#define FORWARD(inputs, units, activation, below, parameter, value, weight) \
  forward(arena + weight, arena + value, inputs, units, activation);        \
  if (PRODUCT == GAUSS_NEWTON) push(arena + weight, arena + value, inputs, units, activation, below < 0);
    LAYERS(FORWARD)
    loss += finish_rows(arena + VALUES - ROWS * PITCH(OUTPUT_COUNT), targets, outputs, first_row + local_id(), rows,
                        delta, scale);
    if (PRODUCT == GAUSS_NEWTON) group_sync();  // Without this second one, PoCL 3.1 drops the next loop.
#define BACKWARD(inputs, units, activation, below, parameter, value, weight)                 \
  if (PRODUCT >= GRADIENT) add_gradient(gradient + parameter, arena + value, inputs, units); \
  if (PRODUCT >= GRADIENT && below >= 0) backward(arena + weight, arena + value, inputs, units, below);
    LAYERS_BACKWARD(BACKWARD)
  }

  arena[local_id()] = loss;
  group_sync();
  if (local_id() > 0 || PRODUCT == OUTPUTS) return;
  for (int row = 1; row < ROWS; ++row) loss += arena[row];
  loss_parts[group_id()] = scale * loss;
}
