// Brute force for wide rows: a matrix product estimates every key, and only rows that may be among the best get an
// exact key. ShortlistBound, in query/backend.h, bounds the estimates' error.
//
// Defines: those of best.cl.

#include "neighbors/gpu/best.cl"

// The centre is the mean of one point from each of up to 32 leaves; any centre is correct. A work-item per column.
TD_KERNEL(TD_GROUP_SIZE)
void find_center(TD_GLOBAL const real* leaves, i64 leaf_count, int cols, TD_GLOBAL real* center) {
  if (global_id() >= cols) return;
  const i64 count = smaller(leaf_count, 32);
  real sum = 0;
  for (i64 i = 0; i < count; ++i) sum += leaves[(i * (leaf_count / count) * cols + global_id()) * TD_TEAM_SIZE];
  center[global_id()] = sum / count;
}

// Writes the points as [col][pitch], with zeros after the last. A work-item per place.
TD_KERNEL(TD_GROUP_SIZE)
void center_points(TD_GLOBAL const real* TD_RESTRICT leaves, i64 rows, i64 pitch, int cols,
                   TD_GLOBAL const real* TD_RESTRICT center, TD_GLOBAL real* TD_RESTRICT centered,
                   TD_GLOBAL real* norms) {
  const i64 row = global_id();
  if (row >= pitch) return;
  TD_GLOBAL const real* point = leaves + row / TD_TEAM_SIZE * cols * TD_TEAM_SIZE + row % TD_TEAM_SIZE;
  real norm = 0;
#pragma unroll 8
  for (int col = 0; col < cols; ++col) {
    const real value = row < rows ? point[col * TD_TEAM_SIZE] - center[col] : 0;
    centered[col * pitch + row] = value;
    norm = fma(value, value, norm);
  }
  norms[row] = norm;
}

TD_FUNCTION real exact_key(TD_GLOBAL const real* query, TD_GLOBAL const real* leaves, u32 row, int cols) {
  if (row == NO_ROW) return REAL_INFINITY;
  TD_GLOBAL const real* point = leaves + (i64)(row / TD_TEAM_SIZE) * cols * TD_TEAM_SIZE + row % TD_TEAM_SIZE;
  real key = 0;
#pragma unroll 16
  for (int col = 0; col < cols; ++col) {
    const real gap = query[col] - point[col * TD_TEAM_SIZE];
    key = fma(gap, gap, key);
  }
  return key;
}

#define DEPTH 8  // The estimates that a lane has in flight.

// Estimates for DEPTH runs of 32 rows, each moved by its greatest error to make a bound. Returns the least.
TD_FUNCTION real estimate(Team team, real* key_bounds, TD_GLOBAL const real* products, TD_GLOBAL const real* norms,
                          i64 first, i64 rows, real query_part, real factor) {
  real least = REAL_INFINITY;
  TD_UNROLL
  for (int i = 0; i < DEPTH; ++i) {
    const i64 row = first + i * TD_TEAM_SIZE + team.lane;
    key_bounds[i] = row < rows ? fma((real)-2, products[row], fma(factor, norms[row], query_part)) : REAL_INFINITY;
    least = fmin(least, key_bounds[i]);
  }
  return least;
}

// A team per query. The k-th least upper bound limits the k-th key, so rows whose lower bound is above it are out.
// The rest are handed to the lanes, which take their exact keys 32 at a time.
TD_KERNEL(TEAM_GROUP_SIZE)
void pick(TD_GLOBAL const real* TD_RESTRICT leaves, i64 rows, i64 pitch, int cols,
          TD_GLOBAL const real* TD_RESTRICT norms, TD_GLOBAL const real* TD_RESTRICT queries,
          TD_GLOBAL const real* TD_RESTRICT centered_queries, TD_GLOBAL const real* TD_RESTRICT all_products,
          i64 query_count, real slack, real error_floor, TD_GLOBAL i64* indices, TD_GLOBAL real* keys, i64 k,
          i64 first_rank, int count, real limit, TD_GLOBAL const real* limits, i64 first_own_row,
          TD_GLOBAL const int* numbers, int has) {
  TD_TEAM(team, TEAM_GROUP_SIZE);
  const i64 number = team_id();
  if (is_spare_team(number >= query_count)) return;
  const Pass pass = {indices, keys, k, first_rank, count, limit, limits, first_own_row, numbers, has};
  TD_GLOBAL const real* products = all_products + number * pitch;
  real norm = 0;
  for (int col = team.lane; col < cols; col += TD_TEAM_SIZE) {
    norm = fma(centered_queries[number * cols + col], centered_queries[number * cols + col], norm);
  }
  norm = team_sum(team, norm);

  Best best;
  real key_bounds[DEPTH];
  start_best(team, &best, pass, number);
  for (i64 first = 0; first < rows; first += DEPTH * TD_TEAM_SIZE) {
    const real least =
        estimate(team, key_bounds, products, norms, first, rows, fma(1 + slack, norm, error_floor), 1 + slack);
    if (!team_any(team, least < best.worst)) continue;
    TD_ROLLED
    for (int i = 0; i < DEPTH; ++i) {
      offer(team, &best, fabs(key_bounds[0]), (u32)(first + i * TD_TEAM_SIZE + team.lane));
      TD_UNROLL
      for (int next = 1; next < DEPTH; ++next) key_bounds[next - 1] = key_bounds[next];
    }
  }

  const real threshold = best.worst;
  start_best(team, &best, pass, number);
  u32 pending_row = NO_ROW;
  int pending = 0;
  for (i64 first = 0; first < rows; first += DEPTH * TD_TEAM_SIZE) {
    const real least =
        estimate(team, key_bounds, products, norms, first, rows, fma(1 - slack, norm, -error_floor), 1 - slack);
    if (!team_any(team, least <= threshold)) continue;
    TD_ROLLED
    for (int i = 0; i < DEPTH; ++i) {
      for (u32 votes = team_ballot(team, key_bounds[0] <= threshold); votes != 0; votes &= votes - 1) {
        if (team.lane == pending) pending_row = (u32)(first + i * TD_TEAM_SIZE) + popcount(~votes & (votes - 1));
        if (++pending < TD_TEAM_SIZE) continue;
        offer(team, &best, exact_key(queries + number * cols, leaves, pending_row, cols), pending_row);
        pending_row = NO_ROW;
        pending = 0;
      }
      TD_UNROLL
      for (int next = 1; next < DEPTH; ++next) key_bounds[next - 1] = key_bounds[next];
    }
  }
  offer(team, &best, exact_key(queries + number * cols, leaves, pending_row, cols), pending_row);
  store_best(team, &best, pass, number);
}
