// The tile product: a team multiplies matrices in local memory into accumulators in registers.
//
// Layout:   a tile is 16 rows by 8 columns, and a lane holds four of its entries. Tiles side by side
//           make a strip, in which a lane's entry e lies at (strip_row(lane, e), strip_column(lane, e)).
// Numerics: float32 runs on tensor cores from sm_80, as three TF32 products of each operand's high and low
//           halves (Ootomo and Yokota 2022), or as one if TD_TF32 is 1. Those cores round sums towards zero,
//           so add long sums up outside, a few hundred terms at a time. Elsewhere it is multiply-adds.
// Banks:    free of conflicts when the operands' strides are 4 more than a multiple of 8.

#define TILE_ROWS 16
#define TILE_COLUMNS 8
#define TILE_DEPTH 8
#define TILE_ENTRIES 4

TD_FUNCTION int strip_row(int lane, int entry) { return lane / 4 + 8 * (entry / 2 % 2); }
TD_FUNCTION int strip_column(int lane, int entry) {
  return entry / TILE_ENTRIES * TILE_COLUMNS + 2 * (lane % 4) + entry % 2;
}

// Element (i, k) of an operand is values[i * stride + k * depth_stride], where k runs along the sum.
typedef struct {
  TD_LOCAL const real* values;
  int stride;
  int depth_stride;
} Operand;

TD_FUNCTION Operand operand(TD_LOCAL const real* values, int stride, int depth_stride) {
  const Operand result = {values, stride, depth_stride};
  return result;
}

TD_FUNCTION real operand_at(Operand x, int i, int k) { return x.values[i * x.stride + k * x.depth_stride]; }

#if defined(__CUDACC__) && __CUDA_ARCH__ >= 800 && !TD_FLOAT64

#define TD_TENSOR_CORES 1

TD_FUNCTION void tensor_core_product(real* tile, const u32* a, const u32* b) {
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(tile[0]), "+f"(tile[1]), "+f"(tile[2]), "+f"(tile[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

// The cores ignore the last 13 bits, so `low` needs no masking.
TD_FUNCTION void split(float x, u32* high, u32* low) {
  *high = (float_bits(x) + 0x1000u) & 0xffffe000u;
  *low = float_bits(x - float_from_bits(*high));
}

// Adds a * b' to `tile_count` tiles side by side. `depth` is a multiple of TILE_DEPTH.
TD_FUNCTION void tile_product(int lane, real* tiles, int tile_count, Operand a, Operand b, int depth) {
  // The two terms that a lane supplies may be any two, as long as a and b agree. These avoid bank conflicts.
  const int first_k = a.depth_stride == 1 ? lane % 4 : 2 * (lane % 4);
  const int k_gap = a.depth_stride == 1 ? 4 : 1;
#pragma unroll 4
  for (int k = first_k; k < first_k + depth; k += TILE_DEPTH) {
    u32 a_high[4], a_low[4];
    TD_UNROLL
    for (int i = 0; i < 4; ++i) {
      split(operand_at(a, lane / 4 + 8 * (i % 2), k + k_gap * (i / 2)), a_high + i, a_low + i);
    }
    TD_UNROLL
    for (int t = 0; t < tile_count; ++t) {
      u32 b_high[2], b_low[2];
      TD_UNROLL
      for (int i = 0; i < 2; ++i) {
        split(operand_at(b, TILE_COLUMNS * t + lane / 4, k + k_gap * i), b_high + i, b_low + i);
      }
#if !TD_TF32
      tensor_core_product(tiles + TILE_ENTRIES * t, a_low, b_high);
      tensor_core_product(tiles + TILE_ENTRIES * t, a_high, b_low);
#endif
      tensor_core_product(tiles + TILE_ENTRIES * t, a_high, b_high);
    }
  }
}

#else

#define TD_TENSOR_CORES 0

TD_FUNCTION void tile_product(int lane, real* tiles, int tile_count, Operand a, Operand b, int depth) {
  for (int k = 0; k < depth; ++k) {
    TD_UNROLL
    for (int i = 0; i < TILE_ENTRIES * tile_count; ++i) {
      tiles[i] = fma(operand_at(a, strip_row(lane, i), k), operand_at(b, strip_column(lane, i), k), tiles[i]);
    }
  }
}

#endif
