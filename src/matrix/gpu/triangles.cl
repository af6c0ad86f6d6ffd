// The steps of a Cholesky factorisation that are not matrix products. The system is row-major with n columns, and a
// panel is `width` of them from `first` on.

#define PANEL 32
#define PITCH (PANEL + 1)

// A narrow last panel is completed with the identity.
TD_FUNCTION void load_corner(TD_LOCAL real* corner, TD_GLOBAL const real* system, i64 n, i64 first, int width) {
  for (int i = local_id(); i < PANEL * PANEL; i += TD_GROUP_SIZE) {
    const int row = i / PANEL, col = i % PANEL;
    corner[row * PITCH + col] =
        row < width && col <= row ? system[(first + row) * n + first + col] : (real)(row == col);
  }
  group_sync();
}

// Eliminates a panel's columns from this work-item's row, which it holds in registers. The first PANEL work-items take
// the diagonal block, and publish each of its columns in turn.
TD_FUNCTION void eliminate(TD_LOCAL real* columns, TD_GLOBAL real* own, int width, bool exists, bool is_stored) {
  const int count = exists ? min(width, local_id() + 1) : 0;
  real values[PANEL];
  TD_UNROLL
  for (int col = 0; col < PANEL; ++col) values[col] = col < count ? own[col] : (real)(col == local_id());
  TD_UNROLL
  for (int col = 0; col < PANEL; ++col) {
    TD_LOCAL real* column = columns + col * PANEL;
    if (local_id() < PANEL) column[local_id()] = values[col];
    group_sync();
    const real inverse = rsqrt(column[col]);
    values[col] *= inverse;
    const real factor = values[col] * inverse;
    TD_UNROLL
    for (int later = col + 1; later < PANEL; ++later) values[later] = fma(-factor, column[later], values[later]);
  }
  TD_UNROLL
  for (int col = 0; col < PANEL; ++col) {
    if (col < count && is_stored) own[col] = values[col];
  }
}

// Divides the rows below a panel's diagonal block by that block's factor. Work: a group per PANEL rows. Each factors
// the block for itself, so the block must stay as it is.
TD_KERNEL(2 * PANEL)
void divide_rows(TD_GLOBAL real* system, i64 rows, i64 n, i64 first, int width) {
  TD_SHARED real columns[PANEL * PANEL];
  const bool is_below = local_id() >= PANEL;
  const i64 row = first + local_id() + (is_below ? width + (group_id() - 1) * PANEL : 0);
  eliminate(columns, system + row * n + first, width, is_below ? row < rows : local_id() < width, is_below);
}

// Factors every diagonal block, which no later panel has needed. Work: a group for each.
TD_KERNEL(PANEL)
void factor_corners(TD_GLOBAL real* system, i64 n) {
  TD_SHARED real columns[PANEL * PANEL];
  const i64 first = group_id() * PANEL;
  eliminate(columns, system + global_id() * n + first, (int)smaller(PANEL, n - first), global_id() < n, true);
}

// Replaces y by y / L, a panel at a time from the last. Work: one group, with a work-item for each of a panel's values.
TD_KERNEL(TD_GROUP_SIZE)
void back_substitute(TD_GLOBAL const real* system, i64 n, TD_GLOBAL real* y) {
  TD_SHARED real corner[PANEL * PITCH];
  TD_SHARED real solved[PANEL];
  for (i64 first = (n - 1) / PANEL * PANEL; first >= 0; first -= PANEL) {
    const int width = (int)smaller(PANEL, n - first), own = local_id() % PANEL;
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
