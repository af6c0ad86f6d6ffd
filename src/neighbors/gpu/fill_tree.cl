// Fills the arrays of tree.h once the order of the rows is known.

#define NO_ROW 0xffffffffu
#define WIDTH TD_TEAM_SIZE

// A work-item per place.
TD_KERNEL(TD_GROUP_SIZE) void number_rows(TD_GLOBAL u32* order, i64 rows, i64 places) {
  if (global_id() < places) order[global_id()] = global_id() < rows ? (u32)global_id() : NO_ROW;
}

// A work-item per place.
TD_KERNEL(TD_GROUP_SIZE)
void fill_leaves(TD_GLOBAL const real* TD_RESTRICT points, int cols, TD_GLOBAL const u32* TD_RESTRICT order, i64 places,
                 TD_GLOBAL real* leaves) {
  const i64 place = global_id();
  if (place >= places) return;
  const u32 row = order[place];
  TD_GLOBAL real* point = leaves + place / WIDTH * cols * WIDTH + place % WIDTH;
  for (int col = 0; col < cols; ++col) {
    point[col * WIDTH] = row == NO_ROW ? REAL_INFINITY : points[(i64)row * cols + col];
  }
}

// The boxes of one level of nodes, from their children: leaves, or nodes whose `lows` and `highs` differ.
// A work-item per node, column and child. Pointers start at the first node and at the first child, but if it `gathers`,
// `lows` holds all the points by rows.
TD_KERNEL(TD_GROUP_SIZE)
void fill_nodes(TD_GLOBAL const real* lows, i64 to_highs, int gathers, TD_GLOBAL const u32* child_rows, i64 child_count,
                int cols, TD_GLOBAL real* bounds, TD_GLOBAL u32* lowest_rows) {
  const int lane = global_id() % WIDTH, col = global_id() / WIDTH % cols;
  const i64 node = global_id() / WIDTH / cols, child = node * WIDTH + lane;
  if (node * WIDTH >= child_count) return;

  real low = REAL_INFINITY, high = child < child_count ? -REAL_INFINITY : REAL_INFINITY;
  u32 lowest_row = NO_ROW;
  // No load waits for a branch: an absent point lies at infinity, or if it is gathered repeats the first.
#pragma unroll 16
  for (int i = 0; i < (child < child_count ? WIDTH : 0); ++i) {
    const u32 row = gathers || col == 0 ? child_rows[child * WIDTH + i] : 0;
    const i64 at = gathers ? (i64)(row == NO_ROW ? child_rows[child * WIDTH] : row) * cols + col
                           : child * (cols * WIDTH + to_highs) + col * WIDTH + i;
    const real least = lows[at], greatest = lows[at + to_highs];
    low = fmin(low, least);
    high = is_finite(least) ? fmax(high, greatest) : high;
    lowest_row = min(lowest_row, row);
  }
  bounds[(node * 2 * cols + col) * WIDTH + lane] = low;
  bounds[(node * 2 * cols + cols + col) * WIDTH + lane] = high;
  if (col == 0) lowest_rows[child] = lowest_row;
}
