// The half product: a team multiplies float16 operands, one in local and one in global memory, into float32 sums.
//
// Layout:   an operand is *slabs* of 16 rows by 16 columns, as [slab of rows][step of columns][32 slices]. Word w of a
//           slice holds the row slice_row() at the column slice_column() and the next.
//           A lane's sums[r][c] is for the left row left_row(lane, r) and the right row right_row(lane, c).
// Defines:  LEFT_SLABS and RIGHT_SLABS, the slabs of rows that a team multiplies.
// Numerics: tensor cores do the work from sm_75, and round sums towards zero. Elsewhere it is multiply-adds.

#define SLAB 16
#define LANE_ROWS (2 * LEFT_SLABS)
#define LANE_COLUMNS (4 * RIGHT_SLABS)

typedef struct TD_ALIGNED(16) {
  u32 words[4];
} Slice;

TD_FUNCTION int left_row(int lane, int r) { return 8 * r + lane / 4; }
TD_FUNCTION int right_row(int lane, int c) { return c / 4 * SLAB + lane % 4 * 4 + c % 4; }

#ifdef __CUDACC__

TD_FUNCTION u32 pack_halves(float first, float second) {
  u32 word;
#if __CUDA_ARCH__ >= 800
  asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(word) : "f"(first), "f"(second));
#else
  asm("{.reg .f16 a, b; cvt.rn.f16.f32 a, %1; cvt.rn.f16.f32 b, %2; mov.b32 %0, {a, b};}"
      : "=r"(word)
      : "f"(first), "f"(second));
#endif
  return word;
}

TD_FUNCTION void unpack_slice(Slice slice, float* values) {
  TD_UNROLL
  for (int word = 0; word < 4; ++word) {
    asm("{.reg .f16 a, b; mov.b32 {a, b}, %2; cvt.f32.f16 %0, a; cvt.f32.f16 %1, b;}"
        : "=f"(values[2 * word]), "=f"(values[2 * word + 1])
        : "r"(slice.words[word]));
  }
}

#else

TD_FUNCTION u32 pack_halves(float first, float second) {
  u32 word;
  vstore_half2_rte((float2)(first, second), 0, (half*)&word);
  return word;
}

TD_FUNCTION void unpack_slice(Slice slice, float* values) { vstore8(vload_half8(0, (const half*)&slice), 0, values); }

#endif

#if defined(__CUDACC__) && __CUDA_ARCH__ >= 750 && !TD_PLAIN

// A slice is what one lane gives the tensor cores. Any order of the terms, and of the right rows, is as good as another.
TD_FUNCTION int slice_row(int slice, int word, bool is_left) {
  return is_left ? slice / 4 + 8 * (word % 2) : slice / 8 * 4 + slice / 4 % 2 + 2 * (word / 2);
}
TD_FUNCTION int slice_column(int slice, int word, bool is_left) {
  return slice % 4 * 4 + 2 * (is_left ? word / 2 : word % 2);
}

// 16 rows by 8 columns of sums. A lane has two in each of its two rows.
TD_FUNCTION void tensor_core_half_product(float* upper, float* lower, const u32* a, const u32* b) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(upper[0]), "+f"(upper[1]), "+f"(lower[0]), "+f"(lower[1])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
#else
  TD_UNROLL
  for (int i = 0; i < 2; ++i) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
        : "+f"(upper[0]), "+f"(upper[1]), "+f"(lower[0]), "+f"(lower[1])
        : "r"(a[2 * i]), "r"(a[2 * i + 1]), "r"(b[i]));
  }
#endif
}

// Adds `steps` steps to the sums. A pitch is the steps from one slab of rows to the next.
TD_FUNCTION void half_product(int lane, float (*sums)[LANE_COLUMNS], TD_LOCAL const Slice* left, int left_pitch,
                              TD_GLOBAL const Slice* right, int right_pitch, int steps) {
#pragma unroll 8
  for (int step = 0; step < steps; ++step) {
    Slice b[RIGHT_SLABS];
    TD_UNROLL
    for (int j = 0; j < RIGHT_SLABS; ++j) b[j] = (right + lane)[(j * right_pitch + step) * TD_TEAM_SIZE];
    TD_UNROLL
    for (int i = 0; i < LEFT_SLABS; ++i) {
      const Slice a = left[(i * left_pitch + step) * TD_TEAM_SIZE + lane];
      TD_UNROLL
      for (int c = 0; c < LANE_COLUMNS; c += 2) {
        tensor_core_half_product(sums[2 * i] + c, sums[2 * i + 1] + c, a.words, b[c / 4].words + c % 4);
      }
    }
  }
}

#else

// A slice is eight columns of one row.
TD_FUNCTION int slice_row(int slice, int word, bool is_left) { return slice % SLAB; }
TD_FUNCTION int slice_column(int slice, int word, bool is_left) { return slice / SLAB * 8 + 2 * word; }

TD_FUNCTION int slice_of(int row, int pitch, int part) {
  return row / SLAB * pitch * TD_TEAM_SIZE + part * SLAB + row % SLAB;
}

TD_FUNCTION void half_product(int lane, float (*sums)[LANE_COLUMNS], TD_LOCAL const Slice* left, int left_pitch,
                              TD_GLOBAL const Slice* right, int right_pitch, int steps) {
  TD_ROLLED
  for (int part = 0; part < 2 * steps; ++part) {
    float b[LANE_COLUMNS][8];
    TD_UNROLL
    for (int c = 0; c < LANE_COLUMNS; ++c) unpack_slice(right[slice_of(right_row(lane, c), right_pitch, part)], b[c]);
    TD_UNROLL
    for (int r = 0; r < LANE_ROWS; ++r) {
      float a[8];
      unpack_slice(left[slice_of(left_row(lane, r), left_pitch, part)], a);
      TD_UNROLL
      for (int c = 0; c < LANE_COLUMNS; ++c) {
        TD_UNROLL
        for (int k = 0; k < 8; ++k) sums[r][c] = fma(a[k], b[c][k], sums[r][c]);
      }
    }
  }
}

#endif
