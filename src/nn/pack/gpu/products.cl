// The products of a pack's layers. A team takes a block of 32 x 32 results, straight from global memory.

#include "device/dialect/block.cl"

// A matrix whose lines are `pitch` values apart, and padded with finite values to whole quads.
typedef struct {
  TD_GLOBAL const real* values;
  int lines, pitch;
} Lines;

TD_FUNCTION Lines lines_of(TD_GLOBAL const real* values, int lines, int pitch) {
  const Lines result = {values, lines, pitch};
  return result;
}

// Loads the quads of terms from `k` on, for four results from `first` on. The terms run along the lines or, if
// `is_across`, across them. Anything outside the matrix is zero.
TD_FUNCTION void load_square(Quad* quads, Lines from, bool is_across, int first, int k) {
  const int line = is_across ? k : first, offset = is_across ? first : k;
  TD_UNROLL
  for (int i = 0; i < 4; ++i) {
    Quad quad = {{0, 0, 0, 0}};
    if (line + i < from.lines && offset < from.pitch)
      quad = *(TD_GLOBAL const Quad*)(from.values + (line + i) * from.pitch + offset);
    TD_UNROLL
    for (int j = 0; j < 4; ++j) quads[is_across ? j : i].at[is_across ? i : j] = as_operand(quad.at[j]);
  }
}

// A lane's part of a block of results.
typedef struct {
  int row, column;
  real sums[BLOCK_ENTRIES];
} Block;

TD_FUNCTION int blocks_in(int rows, int columns) { return CEIL_DIV(rows, BLOCK_SIDE) * CEIL_DIV(columns, BLOCK_SIDE); }

TD_FUNCTION void multiply_block(Block* block, int number, int columns, Lines a, bool is_a_across, Lines b,
                                bool is_b_across, int depth) {
  const int lane = (u32)local_id() % TD_TEAM_SIZE, across = CEIL_DIV(columns, BLOCK_SIDE);
  const int left = number % across * BLOCK_SIDE;
  block->row = number / across * BLOCK_SIDE + first_row(lane);
  block->column = left + first_column(lane);
  TD_UNROLL
  for (int i = 0; i < BLOCK_ENTRIES; ++i) block->sums[i] = 0;
#pragma unroll 2
  for (int step = 0; step < depth; step += BLOCK_DEPTH) {
    TD_ROLLED
    for (int quad = 0; quad < LANE_QUADS; ++quad) {
      const int k = step + 4 * (first_quad(lane) + quad);
      Quad rows[4], terms[OPERAND_COLUMNS];
      load_square(rows, a, is_a_across, block->row, k);
      TD_UNROLL
      for (int j = 0; j < OPERAND_COLUMNS; j += 4)
        load_square(terms + j, b, is_b_across, left + operand_column(lane) + j, k);
      block_product(block->sums, rows, terms);
    }
  }
}

// Stores the lane's results that lie within `rows` lines of `pitch`, or multiplies what is there by them.
TD_FUNCTION void store_block(const Block* block, TD_GLOBAL real* to, int rows, int pitch, bool multiplies) {
  TD_UNROLL
  for (int i = 0; i < BLOCK_ENTRIES; i += 4) {
    if (block->row + i / 8 >= rows || block->column >= pitch) continue;
    TD_GLOBAL Quad* place = (TD_GLOBAL Quad*)(to + (block->row + i / 8) * pitch + block->column + i % 8);
    Quad quad = {{1, 1, 1, 1}};
    if (multiplies) quad = *place;
    TD_UNROLL
    for (int j = 0; j < 4; ++j) quad.at[j] *= block->sums[i + j];
    *place = quad;
  }
}
