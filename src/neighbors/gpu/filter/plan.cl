// Lists, for each tile, the queries that meet it in this pass: those whose bound reaches its box. It also measures
// them from the tile's centre, since it has their values at hand.
//
// Work:    a work-item takes a *run* of RUN consecutive queries against one tile. Consecutive tiles share their loads.
// Defines: RUN; QUERIES, the visitors in a job of screen.cl; and those of records.cl.

#include "device/dialect/group.cl"
#include "neighbors/gpu/filter/records.cl"

// One column of a run.
typedef struct TD_ALIGNED(16) {
  real at[RUN];
} Column;

// A work-item per run and column. The last run repeats the last query.
TD_KERNEL(TD_GROUP_SIZE)
void gather_runs(TD_GLOBAL const real* TD_RESTRICT queries, TD_GLOBAL const u32* TD_RESTRICT order, int query_count,
                 int cols, TD_GLOBAL Column* runs) {
  const int first = (int)(global_id() / cols) * RUN, col = global_id() % cols;
  if (first >= query_count) return;
  Column column;
  TD_UNROLL
  for (int q = 0; q < RUN; ++q) column.at[q] = queries[(i64)order[min(first + q, query_count - 1)] * cols + col];
  runs[global_id()] = column;
}

TD_FUNCTION bool is_in(Window window, int tile) { return (tile >= window.begin) & (tile < window.end); }

TD_FUNCTION bool is_due(TD_GLOBAL const Track* track, int tile) {
  return is_in(track->window, tile) & !is_in(track->done, tile) &
         ((u32)(tile % PARTS - track->first_part) < (u32)track->parts);
}

TD_FUNCTION void add_column(real* min_keys, real* squares, Column column, real low, real high, real center) {
  TD_UNROLL
  for (int q = 0; q < RUN; ++q) {
    const real gap = column.at[q] - fmin(fmax(column.at[q], low), high), offset = column.at[q] - center;
    min_keys[q] = fma(gap, gap, min_keys[q]);
    squares[q] = fma(offset, offset, squares[q]);
  }
}

TD_FUNCTION u32 count_near(const real* min_keys, const real* limits) {
  u32 count = 0;
  TD_UNROLL
  for (int q = 0; q < RUN; ++q) count += min_keys[q] <= limits[q];
  return count;
}

// `first_box` counts the children of all nodes before tile 0. It is negative if the only tile is the root, which has no
// box. `visitors` is [tile][query_count], and `query_squares` is [query][tile].
TD_KERNEL(RESIDENT(TD_GROUP_SIZE, 3))
void plan_visits(TD_GLOBAL const real* TD_RESTRICT bounds, i64 first_box,
                 TD_GLOBAL const real* TD_RESTRICT centers_by_column, int tiles, int cols,
                 TD_GLOBAL const Column* TD_RESTRICT runs, int query_count, TD_GLOBAL const Track* TD_RESTRICT tracks,
                 TD_GLOBAL u32* visitors, TD_GLOBAL u32* visitor_counts, TD_GLOBAL real* query_squares) {
  const int run = (u32)global_id() / (u32)tiles, tile = (u32)global_id() % (u32)tiles, first = run * RUN;
  // Most work-items of most passes end here.
  bool is_in_any = false;
  TD_UNROLL
  for (int q = 0; q < RUN; ++q) is_in_any |= is_in(tracks[min(first + q, query_count - 1)].window, tile);
  if (!is_in_any || first >= query_count) return;

  real limits[RUN], min_keys[RUN], squares[RUN];
  TD_UNROLL
  for (int q = 0; q < RUN; ++q) {
    TD_GLOBAL const Track* track = tracks + min(first + q, query_count - 1);
    limits[q] = (first + q < query_count) & is_due(track, tile) ? (first_box < 0 ? REAL_INFINITY : track->bound) : -1;
    min_keys[q] = squares[q] = 0;
  }
  const i64 box = first_box < 0 ? 0 : first_box + tile;
  TD_GLOBAL const real* low = bounds + box / TD_TEAM_SIZE * 2 * cols * TD_TEAM_SIZE + box % TD_TEAM_SIZE;
  TD_GLOBAL const real* high = low + cols * TD_TEAM_SIZE;
  TD_GLOBAL const real* center = centers_by_column + tile;
  TD_GLOBAL const Column* column = runs + (i64)run * cols;
  // Most boxes are out of reach after their first few columns.
  for (int col = 0; col < cols && count_near(min_keys, limits) > 0;) {
    const int end = min(cols, col + max(8, col / 2));
#pragma unroll 8
    for (; col < end; ++col, low += TD_TEAM_SIZE, high += TD_TEAM_SIZE, center += tiles, ++column) {
      add_column(min_keys, squares, *column, *low, *high, *center);
    }
  }
  const u32 near = count_near(min_keys, limits);
  if (near == 0) return;

  // The order of a tile's visitors differs from run to run, which changes no result.
  TD_GLOBAL u32* next = visitors + (i64)tile * query_count + atomic_add(visitor_counts + tile, near);
  TD_UNROLL
  for (int q = 0; q < RUN; ++q) {
    if (min_keys[q] > limits[q]) continue;
    *next++ = first + q;
    query_squares[(i64)(first + q) * tiles + tile] = squares[q];
  }
}

// One group cuts each tile's visitors into *jobs*. It numbers them tile by tile, so that a tile's points stay in the
// cache. job_starts[tiles] is the count of all.
TD_KERNEL(TD_GROUP_SIZE) void number_jobs(TD_GLOBAL const u32* visitor_counts, int tiles, TD_GLOBAL u32* job_starts) {
  TD_SHARED u32 scratch[TD_GROUP_SIZE];
  for (int tile = local_id(); tile <= tiles; tile += TD_GROUP_SIZE) {
    job_starts[tile] = tile < tiles ? CEIL_DIV(visitor_counts[tile], QUERIES) : 0;
  }
  group_sync();
  group_prefix_sums(scratch, job_starts, tiles + 1);
}
