// Rotates points onto a tree's principal axes, as tree/rotation.h describes.
//
// Work:    a work-item per point.
// Defines: COLS, BOX_COLS, PITCH.

TD_KERNEL(TD_GROUP_SIZE)
void rotate_points(TD_GLOBAL const real* TD_RESTRICT points, i64 count, TD_GLOBAL const real* TD_RESTRICT rotation,
                   TD_GLOBAL real* TD_RESTRICT rotated) {
  const i64 row = global_id();
  if (row >= count) return;
  real centered[COLS];
  TD_UNROLL
  for (int col = 0; col < COLS; ++col) centered[col] = points[row * COLS + col] - rotation[col];

  real along = 0, squares = 0;
  for (int axis = 0; axis < COLS; ++axis) {
    along = 0;
    TD_UNROLL
    for (int col = 0; col < COLS; ++col) along = fma(centered[col], rotation[(1 + col) * PITCH + axis], along);
    if (axis < BOX_COLS - 1) rotated[row * BOX_COLS + axis] = along;
    if (axis >= BOX_COLS - 1) squares = fma(along, along, squares);
  }
  rotated[row * BOX_COLS + BOX_COLS - 1] = BOX_COLS == COLS ? along : sqrt(squares);
}
