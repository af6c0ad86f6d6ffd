// Lists, for each tile, the queries that meet it in this pass: those whose bound reaches its box.
//
// Work:    a work-item takes PLANNED_QUERIES consecutive queries against one tile. Consecutive tiles share their loads.
// Defines: PLANNED_QUERIES, and those of records.cl.

#include "neighbors/gpu/filter/records.cl"

TD_FUNCTION bool is_due(TD_GLOBAL const Track* track, int tile) {
  return (u32)(tile % PARTS - track->first_part) < (u32)track->parts && tile >= track->begin && tile < track->end &&
         (tile < track->done_begin || tile >= track->done_end);
}

// `first_box` counts the children of all nodes before tile 0. It is negative if the only tile is the root.
TD_KERNEL(TD_GROUP_SIZE)
void plan_visits(TD_GLOBAL const real* TD_RESTRICT bounds, i64 first_box,
                 TD_GLOBAL const real* TD_RESTRICT centers_by_column, i64 tiles, int cols,
                 TD_GLOBAL const real* TD_RESTRICT queries, TD_GLOBAL const u32* TD_RESTRICT order, int query_count,
                 TD_GLOBAL const Track* TD_RESTRICT tracks, TD_GLOBAL Visit* visits, TD_GLOBAL u32* visit_counts) {
  const int tile = (int)((u32)global_id() % (u32)tiles), first = (int)((u32)global_id() / (u32)tiles) * PLANNED_QUERIES;
  if (first >= query_count) return;
  TD_GLOBAL const real* query[PLANNED_QUERIES];
  real limits[PLANNED_QUERIES], min_keys[PLANNED_QUERIES], squares[PLANNED_QUERIES];
  int near = 0;
  TD_UNROLL
  for (int q = 0; q < PLANNED_QUERIES; ++q) {
    const int at = min(first + q, query_count - 1);
    query[q] = queries + (i64)order[at] * cols;
    limits[q] = at == first + q && is_due(tracks + at, tile) ? tracks[at].bound : -1;
    min_keys[q] = squares[q] = 0;
    near += limits[q] >= 0;
  }

  const i64 box = first_box < 0 ? 0 : first_box + tile;
  TD_GLOBAL const real* lows = bounds + box / TD_TEAM_SIZE * 2 * cols * TD_TEAM_SIZE + box % TD_TEAM_SIZE;
  // Most boxes are out of reach after their first few columns.
  for (int first_col = 0; first_col < cols && near > 0; first_col += 8) {
    TD_UNROLL
    for (int i = 0; i < 8; ++i) {
      const int col = first_col + i;
      if (col >= cols) break;
      const real low = lows[col * TD_TEAM_SIZE], high = lows[(cols + col) * TD_TEAM_SIZE];
      const real center = centers_by_column[col * tiles + tile];
      TD_UNROLL
      for (int q = 0; q < PLANNED_QUERIES; ++q) {
        const real value = query[q][col], gap = value - fmin(fmax(value, low), high);
        min_keys[q] = fma(gap, gap, min_keys[q]);
        squares[q] = fma(value - center, value - center, squares[q]);
      }
    }
    near = 0;
    TD_UNROLL
    for (int q = 0; q < PLANNED_QUERIES; ++q) {
      if (first_box < 0) min_keys[q] = 0;
      near += min_keys[q] <= limits[q];
    }
  }
  if (near == 0) return;

  // The order of a tile's visits differs from run to run, which changes no result.
  TD_GLOBAL Visit* next = visits + (i64)tile * query_count + atomic_add(visit_counts + tile, (u32)near);
  TD_UNROLL
  for (int q = 0; q < PLANNED_QUERIES; ++q) {
    const Visit visit = {squares[q], (u32)(first + q)};
    if (min_keys[q] <= limits[q]) *next++ = visit;
  }
}
