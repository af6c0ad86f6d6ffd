// Brute force: compares each query with every point.
//
// Work:     a team kernel. A team takes TILE_QUERIES queries through all the leaves, TILE_LEAVES at a time, so a
//           lane keeps a tile of sums in registers and each value loaded serves a whole side of it.
// Defines:  TILE_QUERIES, and those of best.cl and norms.cl.

#include "neighbors/gpu/best.cl"
#include "neighbors/gpu/norms.cl"

#define TILE_LEAVES 4

TD_KERNEL(TEAM_GROUP_SIZE)
void scan(TD_GLOBAL const real* TD_RESTRICT leaves, i64 leaf_count, int cols, TD_GLOBAL const real* TD_RESTRICT periods,
          TD_GLOBAL const real* TD_RESTRICT queries, i64 query_count, TD_GLOBAL i64* indices, TD_GLOBAL real* keys,
          i64 k, i64 first_rank, int count, real limit, TD_GLOBAL const real* limits, i64 first_own_row,
          TD_GLOBAL const int* numbers, int has) {
  TD_TEAM(team, TEAM_GROUP_SIZE);
  DECLARE_PASS(pass);
  const i64 first_query = team_id() * TILE_QUERIES;
  if (is_spare_team(first_query >= query_count)) return;

  // Past the end, a tile repeats the last query or leaf, and those results are dropped.
  Best best[TILE_QUERIES];
  TD_GLOBAL const real* query[TILE_QUERIES];
  TD_UNROLL
  for (int q = 0; q < TILE_QUERIES; ++q) {
    const i64 number = smaller(first_query + q, query_count - 1);
    query[q] = queries + number * cols;
    start_best(team, best + q, pass, number);
  }

  for (i64 first_leaf = 0; first_leaf < leaf_count; first_leaf += TILE_LEAVES) {
    TD_GLOBAL const real* point[TILE_LEAVES];
    real sums[TILE_QUERIES][TILE_LEAVES];
    TD_UNROLL
    for (int p = 0; p < TILE_LEAVES; ++p) {
      point[p] = leaves + smaller(first_leaf + p, leaf_count - 1) * cols * TD_TEAM_SIZE + team.lane;
      TD_UNROLL
      for (int q = 0; q < TILE_QUERIES; ++q) sums[q][p] = first_leaf + p < leaf_count ? 0 : REAL_INFINITY;
    }
#pragma unroll 4
    for (int col = 0; col < cols; ++col) {
      TD_UNROLL
      for (int q = 0; q < TILE_QUERIES; ++q) {
        TD_UNROLL
        for (int p = 0; p < TILE_LEAVES; ++p) {
          sums[q][p] = with_gap(sums[q][p], gap_to_point(query[q][col], point[p][col * TD_TEAM_SIZE], periods, col));
        }
      }
    }

    TD_UNROLL
    for (int q = 0; q < TILE_QUERIES; ++q) {
      real least = sums[q][0];
      TD_UNROLL
      for (int p = 1; p < TILE_LEAVES; ++p) least = fmin(least, sums[q][p]);
      if (!team_any(team, least <= best[q].worst)) continue;
      TD_ROLLED
      for (int p = 0; p < TILE_LEAVES; ++p) {
        offer(team, best + q, sums[q][0], (u32)(first_leaf + p) * TD_TEAM_SIZE + team.lane);
        TD_UNROLL
        for (int next = 1; next < TILE_LEAVES; ++next) sums[q][next - 1] = sums[q][next];
      }
    }
  }

  TD_UNROLL
  for (int q = 0; q < TILE_QUERIES; ++q) {
    if (first_query + q < query_count) store_best(team, best + q, pass, first_query + q);
  }
}
