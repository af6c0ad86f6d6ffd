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

typedef struct TD_ALIGNED(16) {
  real at[4];
} Four;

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
  const int count = child < child_count ? WIDTH : 0;
  for (int i = 0; i < count && gathers; ++i) {
    const u32 row = child_rows[child * WIDTH + i];
    if (row == NO_ROW) break;
    low = fmin(low, lows[(i64)row * cols + col]);
    high = fmax(high, lows[(i64)row * cols + col]);
  }
  // Each work-item has a cache line of its own, so the loads are as wide as they can be.
  TD_GLOBAL const real* line = lows + child * (cols * WIDTH + to_highs) + col * WIDTH;
#pragma unroll 8
  for (int i = 0; i < count && !gathers; i += 4) {
    const Four least = *(TD_GLOBAL const Four*)(line + i), greatest = *(TD_GLOBAL const Four*)(line + to_highs + i);
    TD_UNROLL
    for (int j = 0; j < 4; ++j) {
      low = fmin(low, least.at[j]);
      if (is_finite(least.at[j])) high = fmax(high, greatest.at[j]);
    }
  }
  u32 lowest_row = NO_ROW;
  for (int i = 0; i < count && col == 0; ++i) lowest_row = min(lowest_row, child_rows[child * WIDTH + i]);
  bounds[(node * 2 * cols + col) * WIDTH + lane] = low;
  bounds[(node * 2 * cols + cols + col) * WIDTH + lane] = high;
  if (col == 0) lowest_rows[child] = lowest_row;
}
