// The steps of a Cholesky factorisation that are not matrix products. The system is row-major with n columns, and a
// panel is `width` of them from `first` on.
//
// Defines: PANEL (32), the width of a panel; BAND_WIDTH, that of a band of panels. One matrix product subtracts the
//          earlier bands' terms from a band, and then each of its panels takes one launch.

#define PITCH (PANEL + 1)

// A tile is PANEL x PANEL, and a work-item holds SHARE rows of one of its columns.
#define SHARE (PANEL * PANEL / TD_GROUP_SIZE)
TD_FUNCTION int own_column(void) { return local_id() % PANEL; }
TD_FUNCTION int own_row(int i) { return local_id() / PANEL * SHARE + i; }

// Loads the previous panel's values in a tile's rows, or zeros if a matrix product has already subtracted its terms.
TD_FUNCTION void load_previous(TD_LOCAL real* previous, TD_GLOBAL const real* system, i64 rows, i64 n, i64 top,
                               i64 first) {
  TD_UNROLL
  for (int i = 0; i < SHARE; ++i) {
    const i64 row = top + own_row(i);
    const bool exists = first % BAND_WIDTH != 0 && row < rows;
    previous[own_row(i) * PITCH + own_column()] = exists ? system[row * n + first - PANEL + own_column()] : 0;
  }
}

TD_FUNCTION void load_tile(real* tile, TD_GLOBAL const real* system, i64 rows, i64 n, i64 top, i64 left) {
  TD_UNROLL
  for (int i = 0; i < SHARE; ++i) {
    const i64 row = top + own_row(i), col = left + own_column();
    tile[i] = row < rows && col < n ? system[row * n + col] : 0;
  }
}

TD_FUNCTION void store_tile(const real* tile, TD_GLOBAL real* system, i64 rows, i64 n, i64 top, i64 left) {
  TD_UNROLL
  for (int i = 0; i < SHARE; ++i) {
    const i64 row = top + own_row(i), col = left + own_column();
    if (row < rows && col < n) system[row * n + col] = tile[i];
  }
}

// tile -= down * across'
TD_FUNCTION void subtract_product(real* tile, TD_LOCAL const real* down, TD_LOCAL const real* across) {
#pragma unroll 8
  for (int k = 0; k < PANEL; ++k) {
    const real factor = -across[own_column() * PITCH + k];
    TD_UNROLL
    for (int i = 0; i < SHARE; ++i) tile[i] = fma(factor, down[own_row(i) * PITCH + k], tile[i]);
  }
}

// Factors the first `width` columns of a diagonal tile, and divides a tile below it by that factor. The owners of each
// column publish it in alternate halves of `published`, so that one barrier a column is enough.
TD_FUNCTION void eliminate(real* corner, real* below, int width, TD_LOCAL real* published) {
  real scale = 1;
  TD_ROLLED
  for (int col = 0; col < width; ++col) {
    TD_LOCAL real* column = published + col % 2 * 2 * PANEL;
    if (own_column() == col) {
      TD_UNROLL
      for (int i = 0; i < SHARE; ++i) {
        column[own_row(i)] = corner[i];
        column[PANEL + own_row(i)] = below[i];
      }
    }
    group_sync();
    const real inverse = rsqrt(column[col]), factor = -column[own_column()] * inverse * inverse;
    if (own_column() == col) scale = inverse;
    TD_UNROLL
    for (int i = 0; i < SHARE; ++i) {
      const real in_corner = fma(factor, column[own_row(i)], corner[i]);
      const real in_below = fma(factor, column[PANEL + own_row(i)], below[i]);
      corner[i] = own_column() > col ? in_corner : corner[i];
      below[i] = own_column() > col ? in_below : below[i];
    }
  }
  TD_UNROLL
  for (int i = 0; i < SHARE; ++i) {
    corner[i] *= scale;
    below[i] *= scale;
  }
}

// Subtracts the previous panel's terms from the rest of the band, and finishes the rows below this panel's diagonal
// tile.
// Work: a group per tile, this panel's first. Each of this panel's groups factors its own copy of the diagonal tile, so
// the tile in memory stays as it is.
TD_KERNEL(TD_GROUP_SIZE)
void advance_panel(TD_GLOBAL real* system, i64 rows, i64 n, i64 first, int width, int tiles_down) {
  TD_SHARED real down[PANEL * PITCH], across[PANEL * PITCH], published[4 * PANEL];
  await_earlier_kernels();
  const i64 top = first + width + (int)group_id() % tiles_down * PANEL;
  const i64 left = first + (int)group_id() / tiles_down * PANEL;
  if (top < left) return;
  real corner[SHARE], tile[SHARE];
  load_tile(corner, system, n, n, first, first);
  load_tile(tile, system, rows, n, top, left);
  load_previous(down, system, rows, n, top, first);
  load_previous(across, system, n, n, left, first);
  group_sync();
  subtract_product(tile, down, across);
  if (left == first) subtract_product(corner, across, across);
  eliminate(corner, tile, left == first ? width : 0, published);
  store_tile(tile, system, rows, n, top, left);
}

// Finishes every diagonal tile, which no later panel has needed. Work: a group for each.
TD_KERNEL(TD_GROUP_SIZE)
void factor_corners(TD_GLOBAL real* system, i64 n) {
  TD_SHARED real previous[PANEL * PITCH], published[4 * PANEL];
  const i64 first = group_id() * PANEL;
  real corner[SHARE], none[SHARE] = {0};
  load_tile(corner, system, n, n, first, first);
  load_previous(previous, system, n, n, first, first);
  group_sync();
  subtract_product(corner, previous, previous);
  eliminate(corner, none, (int)smaller(PANEL, n - first), published);
  store_tile(corner, system, n, n, first, first);
}

// Loads a diagonal tile of the factor. A narrow last panel is completed with the identity.
TD_FUNCTION void load_corner(TD_LOCAL real* corner, TD_GLOBAL const real* system, i64 n, i64 first, int width) {
  for (int i = local_id(); i < PANEL * PANEL; i += TD_GROUP_SIZE) {
    const int row = i / PANEL, col = i % PANEL;
    corner[row * PITCH + col] =
        row < width && col <= row ? system[(first + row) * n + first + col] : (real)(row == col);
  }
  group_sync();
}

// Replaces y by y / L', a panel at a time. Work: one group, with a work-item for each of a panel's values.
TD_KERNEL(TD_GROUP_SIZE)
void forward_substitute(TD_GLOBAL const real* system, i64 n, TD_GLOBAL real* y) {
  TD_SHARED real corner[PANEL * PITCH];
  TD_SHARED real solved[PANEL];
  for (i64 first = 0; first < n; first += PANEL) {
    const int width = (int)smaller(PANEL, n - first), own = own_column();
    real value = own < width ? y[first + own] : 0;
    load_corner(corner, system, n, first, width);
    const real inverse = 1 / corner[own * PITCH + own];
    TD_ROLLED
    for (int col = 0; col < PANEL; ++col) {
      if (local_id() == col) solved[col] = value * inverse;
      group_sync();
      value = fma(-solved[col], corner[own * PITCH + col], value);
    }
    if (local_id() < width) y[first + own] = solved[own];
    for (i64 i = first + PANEL + local_id(); i < n; i += TD_GROUP_SIZE) {
      real rest = y[i];
#pragma unroll 8
      for (int col = 0; col < PANEL; ++col) rest = fma(-solved[col], system[i * n + first + col], rest);
      y[i] = rest;
    }
    group_sync();
  }
}

// Replaces y by y / L, a panel at a time from the last. Work: one group, with a work-item for each of a panel's values.
TD_KERNEL(TD_GROUP_SIZE)
void back_substitute(TD_GLOBAL const real* system, i64 n, TD_GLOBAL real* y) {
  TD_SHARED real corner[PANEL * PITCH];
  TD_SHARED real solved[PANEL];
  for (i64 first = (n - 1) / PANEL * PANEL; first >= 0; first -= PANEL) {
    const int width = (int)smaller(PANEL, n - first), own = own_column();
    real value = own < width ? y[first + own] : 0;
    load_corner(corner, system, n, first, width);
    const real inverse = 1 / corner[own * PITCH + own];
    for (int col = PANEL - 1; col >= 0; --col) {
      if (local_id() == col) solved[col] = value * inverse;
      group_sync();
      value = fma(-solved[col], corner[col * PITCH + own], value);
    }
    if (local_id() < width) y[first + own] = solved[own];
    for (i64 i = local_id(); i < first; i += TD_GROUP_SIZE) {
      real rest = y[i];
      TD_UNROLL
      for (int col = 0; col < PANEL; ++col)
        rest = fma(-solved[col], system[(first + min(col, width - 1)) * n + i], rest);
      y[i] = rest;
    }
    group_sync();
  }
}

// A work-item per row.
TD_KERNEL(TD_GROUP_SIZE)
void add_to_diagonal(TD_GLOBAL real* square, i64 n, real value) {
  if (global_id() < n) square[global_id() * (n + 1)] += value;
}
