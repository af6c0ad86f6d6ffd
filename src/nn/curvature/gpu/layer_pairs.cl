// The block of J'J for two layers, as layer_pairs.h describes it. The pairs are multiplied on their way into registers.
//
// Work:    a team takes 32 pairs of deltas by 32 pairs of inputs, for one slice of the rows.
// Defines: FEATURES (in a row), OUTPUT_COUNT, RESIDENT_GROUPS, TD_TF32.
// Layout:  cells are 2 x 2, so two loads give a lane four pairs. The sums are [slice][pair of deltas][pair of inputs].

#include "device/dialect/block.cl"
#include "nn/curvature/pairs.cl"

typedef struct TD_ALIGNED(2 * sizeof(real)) {
  real at[2];
} RealPair;

// The columns of a cell's features. One past the last cell takes the first features, and its sums are dropped.
TD_FUNCTION Pair columns_of(Pairs pairs, int number) {
  const Pair pair = pair_at(pairs, number);
  const Pair columns = {pairs.first + (pair.first < pairs.first_count ? pair.first : 0),
                        pairs.second + (pair.second < pairs.second_count ? pair.second : 0)};
  return columns;
}

// Multiplies a cell's four pairs for a quad's rows, which are 4 apart so that adjacent lanes read adjacent rows.
TD_FUNCTION void multiply_cell(TD_GLOBAL const real* rows, Pair columns, int terms, Pair strides, Quad* cell) {
  TD_UNROLL
  for (int k = 0; k < 4; ++k) {
    real products[4];
#pragma unroll 4
    for (int term = 0; term < terms; ++term) {
      const RealPair a = *(TD_GLOBAL const RealPair*)(rows + 4 * k * FEATURES + columns.first + term * strides.first);
      const RealPair b = *(TD_GLOBAL const RealPair*)(rows + 4 * k * FEATURES + columns.second + term * strides.second);
      TD_UNROLL
      for (int i = 0; i < 4; ++i) {
        products[i] = term == 0 ? a.at[i / 2] * b.at[i % 2] : fma(a.at[i / 2], b.at[i % 2], products[i]);
      }
    }
    TD_UNROLL
    for (int i = 0; i < 4; ++i) cell[i].at[k] = as_operand(products[i]);
  }
}

// `height` and `across` count the pairs, in whole blocks. `slice_rows` is a multiple of BLOCK_DEPTH, as `rows` is.
TD_KERNEL(BLOCK_KERNEL)
void sum_pairs(int first_deltas, int first_units, int second_deltas, int second_units, int first_inputs,
               int first_count, int second_inputs, int second_count, int height, int across,
               TD_GLOBAL const real* TD_RESTRICT features, i64 rows, i64 slice_rows,
               TD_GLOBAL real* TD_RESTRICT all_sums) {
  const Pairs deltas = {first_deltas, first_units, second_deltas, second_units, 2};
  const Pairs inputs = {first_inputs, first_count, second_inputs, second_count, 2};
  const u32 team = (u32)(global_id() / TD_TEAM_SIZE), strip = team / (across / BLOCK_SIDE);
  const int lane = local_id() % TD_TEAM_SIZE, left = team % (across / BLOCK_SIDE) * BLOCK_SIDE;
  const int top = strip % (height / BLOCK_SIDE) * BLOCK_SIDE + first_row(lane);
  const i64 slice = strip / (height / BLOCK_SIDE), begin = slice * slice_rows;
  if (begin >= rows) return;

  const Pair strides = {ROUND_UP(first_units, 2), ROUND_UP(second_units, 2)}, delta_columns = columns_of(deltas, top);
  Pair input_columns[OPERAND_COLUMNS / 4];
  TD_UNROLL
  for (int i = 0; i < OPERAND_COLUMNS / 4; ++i)
    input_columns[i] = columns_of(inputs, left + operand_column(lane) + 4 * i);

  real sums[BLOCK_ENTRIES] = {0};
  const int steps = (int)smaller(slice_rows, rows - begin) / BLOCK_DEPTH;
  TD_ROLLED
  for (int step = 0; step < steps * LANE_QUADS; ++step) {
    TD_GLOBAL const real* own =
        features + (begin + step / LANE_QUADS * BLOCK_DEPTH + first_quad(lane) + step % LANE_QUADS) * FEATURES;
    Quad a[4], b[OPERAND_COLUMNS];
    multiply_cell(own, delta_columns, OUTPUT_COUNT, strides, a);
    TD_UNROLL
    for (int i = 0; i < OPERAND_COLUMNS / 4; ++i) multiply_cell(own, input_columns[i], 1, strides, b + 4 * i);
    block_product(sums, a, b);
  }

  TD_UNROLL
  for (int i = 0; i < BLOCK_ENTRIES; i += 4) {
    const Quad quad = {{sums[i], sums[i + 1], sums[i + 2], sums[i + 3]}};
    *(TD_GLOBAL Quad*)(all_sums + (slice * height + top + i / 8) * across + left + first_column(lane) + i % 8) = quad;
  }
}

// Adds the slices' sums to `gram`. Work: a work-item per pair of deltas and pair of inputs.
TD_KERNEL(TD_GROUP_SIZE)
void place_sums(int first_deltas, int first_units, int second_deltas, int second_units, int first_inputs,
                int first_count, int second_inputs, int second_count, int height, int across,
                TD_GLOBAL const real* TD_RESTRICT sums, int slices, i64 first_parameter, i64 second_parameter,
                TD_GLOBAL real* TD_RESTRICT gram, i64 size) {
  const Pairs deltas = {first_deltas, first_units, second_deltas, second_units, 2};
  const Pairs inputs = {first_inputs, first_count, second_inputs, second_count, 2};
  real sum = 0;
#pragma unroll 8
  for (i64 slice = 0; slice < slices; ++slice) sum += sums[slice * height * across + global_id()];
  place_sum(deltas, pair_at(deltas, (int)(global_id() / across)), inputs, pair_at(inputs, (int)(global_id() % across)),
            first_parameter, second_parameter, sum, gram, size);
}
