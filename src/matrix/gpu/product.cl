// c = alpha * a * b + beta * c, for devices without a vendor's library and products too small to load it for.
//
// Work:    a group per tile of c and slice of the depth; a work-item keeps 4 x 4 sums in registers.
// Defines: TILE (64), the side of a tile.
// Layout:  a(i, k) = a[i * a_stride + k * a_depth_stride], and likewise b(j, k).
// Slices:  with several, each writes its own copy of c, and add_slices sums them in order.

#define STEP 16
#define SHARE 4
#define PITCH (TILE + 4)

// Copies TILE x STEP values to tile[k][i], with zeros past the edges. Adjacent work-items read adjacent values.
TD_FUNCTION void load_tile(TD_LOCAL real* tile, TD_GLOBAL const real* x, i64 stride, i64 depth_stride, i64 count,
                           i64 depth) {
  TD_UNROLL
  for (int round = 0; round < TILE * STEP / TD_GROUP_SIZE; ++round) {
    const int at = round * TD_GROUP_SIZE + local_id();
    const int i = depth_stride == 1 ? at / STEP : at % TILE, k = depth_stride == 1 ? at % STEP : at / TILE;
    tile[k * PITCH + i] = i < count && k < depth ? x[i * stride + k * depth_stride] : 0;
  }
}

TD_FUNCTION void store_scaled(TD_GLOBAL real* c, real sum, real alpha, real beta) {
  *c = beta == 0 ? alpha * sum : alpha * sum + beta * *c;
}

TD_KERNEL(TD_GROUP_SIZE)
void multiply(i64 rows, i64 cols, i64 depth, i64 slice_depth, TD_GLOBAL const real* a, i64 a_stride, i64 a_depth_stride,
              TD_GLOBAL const real* b, i64 b_stride, i64 b_depth_stride, TD_GLOBAL real* c, i64 c_stride, real alpha,
              real beta) {
  TD_SHARED real a_tile[STEP * PITCH] __attribute__((aligned(16)));
  TD_SHARED real b_tile[STEP * PITCH] __attribute__((aligned(16)));
  const i64 across = CEIL_DIV(cols, TILE), tiles = CEIL_DIV(rows, TILE) * across;
  const i64 slice = group_id() / tiles, top = group_id() % tiles / across * TILE, left = group_id() % across * TILE;
  const i64 end = smaller((slice + 1) * slice_depth, depth);
  const int y = local_id() / (TILE / SHARE) * SHARE, x = local_id() % (TILE / SHARE) * SHARE;

  real sums[SHARE * SHARE] = {0};
  for (i64 first = slice * slice_depth; first < end; first += STEP) {
    group_sync();
    load_tile(a_tile, a + top * a_stride + first * a_depth_stride, a_stride, a_depth_stride, rows - top, end - first);
    load_tile(b_tile, b + left * b_stride + first * b_depth_stride, b_stride, b_depth_stride, cols - left, end - first);
    group_sync();
    TD_UNROLL
    for (int k = 0; k < STEP; ++k) {
      TD_UNROLL
      for (int i = 0; i < SHARE * SHARE; ++i) {
        sums[i] = fma(a_tile[k * PITCH + y + i / SHARE], b_tile[k * PITCH + x + i % SHARE], sums[i]);
      }
    }
  }
  TD_UNROLL
  for (int i = 0; i < SHARE * SHARE; ++i) {
    const i64 row = top + y + i / SHARE, col = left + x + i % SHARE;
    if (row < rows && col < cols) store_scaled(c + (slice * rows + row) * c_stride + col, sums[i], alpha, beta);
  }
}

// A work-item per value of c.
TD_KERNEL(TD_GROUP_SIZE)
void add_slices(TD_GLOBAL const real* slices, i64 slice_count, i64 size, i64 cols, TD_GLOBAL real* c, i64 c_stride,
                real alpha, real beta) {
  if (global_id() >= size) return;
  real sum = 0;
  for (i64 slice = 0; slice < slice_count; ++slice) sum += slices[slice * size + global_id()];
  store_scaled(c + (c_stride == cols ? global_id() : global_id() / cols * c_stride + global_id() % cols), sum, alpha,
               beta);
}
