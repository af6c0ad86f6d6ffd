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

// Factors the panel's diagonal block. Work: one group. Columns stay unscaled until the end, so each takes one barrier.
TD_KERNEL(TD_GROUP_SIZE)
void factor_corner(TD_GLOBAL real* system, i64 n, i64 first, int width) {
  TD_SHARED real corner[PANEL * PITCH];
  load_corner(corner, system, n, first, width);
  for (int done = 0; done < PANEL; ++done) {
    for (int i = local_id(); i < PANEL * PANEL; i += TD_GROUP_SIZE) {
      const int row = i / PANEL, col = i % PANEL;
      if (col <= done || col > row) continue;
      corner[row * PITCH + col] -=
          corner[row * PITCH + done] * corner[col * PITCH + done] / corner[done * PITCH + done];
    }
    group_sync();
  }
  for (int i = local_id(); i < PANEL * PANEL; i += TD_GROUP_SIZE) {
    const int row = i / PANEL, col = i % PANEL;
    if (row >= width || col > row) continue;
    system[(first + row) * n + first + col] = corner[row * PITCH + col] / sqrt(corner[col * PITCH + col]);
  }
}

// Divides the rows below the diagonal block by its transpose. Work: a work-item per row, which it holds in registers.
TD_KERNEL(TD_GROUP_SIZE)
void divide_rows(TD_GLOBAL real* system, i64 rows, i64 n, i64 first, int width) {
  TD_SHARED real corner[PANEL * PITCH];
  load_corner(corner, system, n, first, width);
  const i64 row = first + width + global_id();
  if (row >= rows) return;
  TD_GLOBAL real* own = system + row * n + first;
  real values[PANEL];
  TD_UNROLL
  for (int col = 0; col < PANEL; ++col) {
    real value = col < width ? own[col] : 0;
    TD_UNROLL
    for (int done = 0; done < col; ++done) value = fma(-values[done], corner[col * PITCH + done], value);
    values[col] = value / corner[col * PITCH + col];
    if (col < width) own[col] = values[col];
  }
}

// Replaces y by y / L, a panel at a time from the last. Work: one group, whose first work-item solves each panel.
TD_KERNEL(TD_GROUP_SIZE)
void back_substitute(TD_GLOBAL const real* system, i64 n, TD_GLOBAL real* y) {
  TD_SHARED real corner[PANEL * PITCH];
  TD_SHARED real solved[PANEL];
  for (i64 first = (n - 1) / PANEL * PANEL; first >= 0; first -= PANEL) {
    const int width = (int)smaller(PANEL, n - first);
    if (local_id() < width) solved[local_id()] = y[first + local_id()];
    load_corner(corner, system, n, first, width);
    for (int col = local_id() == 0 ? width - 1 : -1; col >= 0; --col) {
      real value = solved[col];
      for (int later = col + 1; later < width; ++later) value = fma(-solved[later], corner[later * PITCH + col], value);
      y[first + col] = solved[col] = value / corner[col * PITCH + col];
    }
    group_sync();
    for (i64 i = local_id(); i < first; i += TD_GROUP_SIZE) {
      real value = y[i];
      for (int col = 0; col < width; ++col) value = fma(-solved[col], system[(first + col) * n + i], value);
      y[i] = value;
    }
    group_sync();
  }
}

// A work-item per row.
TD_KERNEL(TD_GROUP_SIZE)
void add_to_diagonal(TD_GLOBAL real* square, i64 n, real value) {
  if (global_id() < n) square[global_id() * (n + 1)] += value;
}
