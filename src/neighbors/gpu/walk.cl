// Finds each query's neighbours by walking the tree of tree.h, nearest box first.
//
// Work:     a team kernel, a team per query. At a node each lane bounds one box; at a leaf each takes one point.
// Defines:  SLOTS; FIXED_COLS, the column count if the query is to stay in registers, else 0.
// Numerics: see SearchBackend.

#include "neighbors/gpu/best.cl"

#define TALLEST_TREE 6  // Levels of inner nodes above 2^31 points.

#if FIXED_COLS
#define COLS FIXED_COLS
#define EACH_COLUMN \
  TD_UNROLL         \
  for (int col = 0; col < COLS; ++col)
typedef const real* Query;
#else
#define COLS cols
#define EACH_COLUMN for (int col = 0; col < COLS; ++col)
typedef TD_GLOBAL const real* Query;
#endif

TD_FUNCTION real distance_to_box(Query query, TD_GLOBAL const real* boxes, u32 node, int lane, int cols) {
  TD_GLOBAL const real* low = boxes + lane + (u64)node * (u32)(2 * COLS * TD_TEAM_SIZE);
  TD_GLOBAL const real* high = low + COLS * TD_TEAM_SIZE;
  real sum = 0;
  EACH_COLUMN {
    const real gap = query[col] - fmin(fmax(query[col], low[col * TD_TEAM_SIZE]), high[col * TD_TEAM_SIZE]);
    sum = fma(gap, gap, sum);
  }
  return sum;
}

TD_FUNCTION real distance_to_point(Query query, TD_GLOBAL const real* leaves, u32 leaf, int lane, int cols) {
  TD_GLOBAL const real* point = leaves + lane + (u64)leaf * (u32)(COLS * TD_TEAM_SIZE);
  real sum = 0;
  EACH_COLUMN {
    const real gap = query[col] - point[col * TD_TEAM_SIZE];
    sum = fma(gap, gap, sum);
  }
  return sum;
}

TD_KERNEL(TEAM_GROUP_SIZE)
void walk(TD_GLOBAL const real* TD_RESTRICT leaves, TD_GLOBAL const u32* TD_RESTRICT point_rows,
          TD_GLOBAL const real* TD_RESTRICT boxes, TD_GLOBAL const u32* TD_RESTRICT lowest_rows, u32 first_leaf,
          int cols, TD_GLOBAL const real* TD_RESTRICT queries, TD_GLOBAL const u32* TD_RESTRICT order, i64 query_count,
          TD_GLOBAL i64* indices, TD_GLOBAL real* squares, i64 k, i64 first_rank, int count, i64 first_own_row) {
  TD_TEAM(team, TEAM_GROUP_SIZE);
  if (team_id() >= query_count) return;
  const i64 number = order[team_id()];
#if FIXED_COLS
  real query[COLS];
  EACH_COLUMN query[col] = queries[number * COLS + col];
#else
  Query query = queries + number * COLS;
#endif
  const Pass pass = {indices, squares, k, first_rank, count, first_own_row};
  Best best;
  start_best(team, &best, pass, number);

  // This lane's bound in the current node, then in each ancestor; infinite once that box is done.
  // The stack shifts, since registers cannot be indexed.
  real bounds[TALLEST_TREE] = {0};
  u32 node = 0;
  bounds[0] = distance_to_box(query, boxes, node, team.lane, cols);
  while (true) {
    int lane;
    const real nearest = team_min(team, bounds[0], &lane);
    if (nearest > best.worst) {
      if (node == 0) break;
      node = (node - 1) / TD_TEAM_SIZE;
      TD_UNROLL
      for (int level = 0; level + 1 < TALLEST_TREE; ++level) bounds[level] = bounds[level + 1];
      continue;
    }

    if (team.lane == lane) bounds[0] = REAL_INFINITY;
    const u32 child = node * TD_TEAM_SIZE + 1 + lane;
    // At the worst distance, only a lower row can get in. Without this, twins would make the walk visit them all.
    if (nearest == best.worst && lowest_rows[child - 1] > worst_row(team, &best)) continue;

    if (child >= first_leaf) {
      const u32 leaf = child - first_leaf;
      const real distance = distance_to_point(query, leaves, leaf, team.lane, cols);
      if (team_any(team, distance <= best.worst)) {
        offer(team, &best, distance, point_rows[leaf * TD_TEAM_SIZE + team.lane]);
      }
    } else {
      node = child;
      TD_UNROLL
      for (int level = TALLEST_TREE - 1; level > 0; --level) bounds[level] = bounds[level - 1];
      bounds[0] = distance_to_box(query, boxes, node, team.lane, cols);
    }
  }
  store_best(team, &best, pass, number);
}
