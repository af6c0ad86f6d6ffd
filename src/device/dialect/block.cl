// The block product: a team multiplies operands that its lanes load straight into registers, through the cache.
// It needs no local memory and no sync, so teams run independently, in groups of BLOCK_GROUP_SIZE.
//
// Layout:   a block is 32 x 32. A lane holds sums[4][8]: rows first_row(lane) + 0...3, columns first_column(lane) + 0...7.
// Operands: a step adds BLOCK_DEPTH terms, as four quads. A lane supplies LANE_QUADS of them from first_quad(lane) on,
//           in as many calls: each for its four rows, and for OPERAND_COLUMNS columns from operand_column(lane) on.
//           Every value must have passed through as_operand().
// Defines:  RESIDENT_GROUPS, the groups that must fit a compute unit, which caps a work-item's registers.
//           BLOCK_SIDE (32), BLOCK_DEPTH (16) and BLOCK_GROUP_SIZE come from the host, in runtime/runtime.h.
// Numerics: as in tile.cl, but each step's terms join the sums with ordinary rounding unless TD_TF32 is 1.

#include "device/dialect/tile.cl"

#define BLOCK_ENTRIES 32
#define BLOCK_KERNEL RESIDENT(BLOCK_GROUP_SIZE, RESIDENT_GROUPS)

typedef struct TD_ALIGNED(16) {
  real at[4];
} Quad;

TD_FUNCTION int first_row(int lane) { return lane / 4 * 4; }
TD_FUNCTION int first_column(int lane) { return lane % 4 * 8; }

#if TD_TENSOR_CORES

#define LANE_QUADS 1
#define OPERAND_COLUMNS 4
TD_FUNCTION int first_quad(int lane) { return lane % 4; }
TD_FUNCTION int operand_column(int lane) { return lane / 4 * 4; }
// Tensor cores drop the last 13 bits, so adding half the range of those bits rounds to nearest.
TD_FUNCTION real as_operand(real x) { return TD_COARSE ? float_from_bits(float_bits(x) + 0x1000u) : x; }

// Tile (i, j) has each lane's rows 2 i and 2 i + 1, and its columns j and 4 + j.
TD_FUNCTION void block_product(real* sums, const Quad* a, const Quad* b) {
  TD_UNROLL
  for (int tile = 0; tile < 8; ++tile) {
    const int i = tile / 4, j = tile % 4;
    real part[4];
    TD_UNROLL
    for (int e = 0; e < 4; ++e) part[e] = TD_SPLITS ? 0 : sums[(2 * i + e / 2) * 8 + e % 2 * 4 + j];
    TD_UNROLL
    for (int k = 0; k < 4; k += 2) {
      const real rows[4] = {a[2 * i].at[k], a[2 * i + 1].at[k], a[2 * i].at[k + 1], a[2 * i + 1].at[k + 1]};
      tensor_core_product(part, rows, b[j].at + k);
    }
    TD_UNROLL
    for (int e = 0; e < 4; ++e) {
      real* sum = sums + (2 * i + e / 2) * 8 + e % 2 * 4 + j;
      *sum = TD_SPLITS ? *sum + part[e] : part[e];
    }
  }
}

#else

#define LANE_QUADS 4
#define OPERAND_COLUMNS 8
TD_FUNCTION int first_quad(int lane) { return 0; }
TD_FUNCTION int operand_column(int lane) { return first_column(lane); }
TD_FUNCTION real as_operand(real x) { return x; }

TD_FUNCTION void block_product(real* sums, const Quad* a, const Quad* b) {
  TD_UNROLL
  for (int i = 0; i < BLOCK_ENTRIES; ++i) {
    TD_UNROLL
    for (int k = 0; k < 4; ++k) sums[i] = fma(a[i / 8].at[k], b[i % 8].at[k], sums[i]);
  }
}

#endif
