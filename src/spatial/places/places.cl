// Lists of places, and the points at them.

// Work: a work-item per entry.
TD_KERNEL(TD_GROUP_SIZE) void count_up(i64 count, TD_GLOBAL int* numbers) {
  if (global_id() < count) numbers[global_id()] = (int)global_id();
}

TD_KERNEL(TD_GROUP_SIZE) void widen(i64 count, TD_GLOBAL const int* numbers, TD_GLOBAL i64* wide) {
  if (global_id() < count) wide[global_id()] = numbers[global_id()];
}

// The next four make a prefix sum. Work: a work-item per run of 32 entries, which lie `stride` apart.
TD_KERNEL(TD_GROUP_SIZE)
void count_matches(i64 runs, TD_GLOBAL const int* values, i64 count, i64 stride, int wanted, TD_GLOBAL int* sums) {
  const i64 run = global_id();
  if (run >= runs) return;
  int sum = 0;
  for (i64 i = 32 * run; i < smaller(32 * run + 32, count); ++i) sum += values[i * stride] == wanted ? 1 : 0;
  sums[run] = sum;
}

TD_KERNEL(TD_GROUP_SIZE) void sum_runs(i64 runs, TD_GLOBAL const int* values, i64 count, TD_GLOBAL int* sums) {
  const i64 run = global_id();
  if (run >= runs) return;
  int sum = 0;
  for (i64 i = 32 * run; i < smaller(32 * run + 32, count); ++i) sum += values[i];
  sums[run] = sum;
}

// Replaces each value by the sum of all before it.
TD_KERNEL(TD_GROUP_SIZE) void spread_starts(i64 runs, TD_GLOBAL int* values, i64 count, TD_GLOBAL const int* starts) {
  const i64 run = global_id();
  if (run >= runs) return;
  int before = starts[run];
  for (i64 i = 32 * run; i < smaller(32 * run + 32, count); ++i) {
    const int value = values[i];
    values[i] = before;
    before += value;
  }
}

TD_KERNEL(TD_GROUP_SIZE)
void list_matches(i64 runs, TD_GLOBAL const int* values, i64 count, i64 stride, int wanted, TD_GLOBAL const int* starts,
                  TD_GLOBAL int* places) {
  const i64 run = global_id();
  if (run >= runs) return;
  int next = starts[run];
  for (i64 i = 32 * run; i < smaller(32 * run + 32, count); ++i) {
    if (values[i * stride] == wanted) places[next++] = (int)(i * stride);
  }
}

// Copies points out of a tree's leaves. Work: a work-item per point.
TD_KERNEL(TD_GROUP_SIZE)
void gather_points(i64 count, TD_GLOBAL const real* leaves, TD_GLOBAL const u32* places, i64 cols,
                   int swaps_last_columns, TD_GLOBAL real* points) {
  if (global_id() >= count) return;
  const u32 place = places[global_id()];
  for (i64 col = 0; col < cols; ++col) {
    const i64 from = swaps_last_columns != 0 && col >= cols - 2 ? 2 * cols - 3 - col : col;
    points[global_id() * cols + col] = leaves[(place / 32 * cols + from) * 32 + place % 32];
  }
}
