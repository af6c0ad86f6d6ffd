// Walks the tree of tree.h for each query, nearest box first.
//
// Work:    a team kernel, a team per query. At a node each lane bounds one box; at a leaf each takes one point.
// Defines: those of best.cl and norms.cl; FIXED_COLS, the column count if the query is to stay in registers, else 0;
//          LEVELS, at least those of the tree's inner nodes; ROTATED_COLS, the boxes' columns if the tree is rotated,
//          else 0; if it is, the members of RotationSlack as NEAR_SHRINK and so on;
//          WITHIN, to count or list all rows within the limit rather than keep the best.

#include "neighbors/gpu/best.cl"
#include "neighbors/gpu/norms.cl"

// After the first node of leaves the worst key hardly falls. With many columns, order then no longer repays its cost.
// PoCL would take many minutes to compile the further branches with barriers in them.
#define DROPS_ORDER (TD_ON_GPU && !WITHIN && (FIXED_COLS == 0 || FIXED_COLS > 4))

#if FIXED_COLS
#define COLS FIXED_COLS
#define FOR_COLUMNS TD_UNROLL
typedef const real* Query;
#else
#define COLS cols
#define FOR_COLUMNS
typedef TD_GLOBAL const real* Query;
#endif
#define EACH_COLUMN FOR_COLUMNS for (int col = 0; col < COLS; ++col)

#if ROTATED_COLS
#define BOX_COLS ROTATED_COLS
#define EACH_BOX_COLUMN \
  TD_UNROLL             \
  for (int col = 0; col < BOX_COLS; ++col)
typedef const real* Coordinates;
#else
#define BOX_COLS COLS
#define EACH_BOX_COLUMN EACH_COLUMN
typedef Query Coordinates;
#endif

// A query in the boxes' coordinates. In a rotated tree, least keys are lowered as RotationSlack says.
typedef struct {
  Coordinates at;
  real near_allowance, far_allowance;
} Probe;

TD_FUNCTION real min_key_of_box(Probe probe, TD_GLOBAL const real* bounds, u32 node, int lane, int cols,
                                TD_GLOBAL const real* periods) {
  TD_GLOBAL const real* low = bounds + lane + (u64)node * (u32)(2 * BOX_COLS * TD_TEAM_SIZE);
  TD_GLOBAL const real* high = low + BOX_COLS * TD_TEAM_SIZE;
  real key = 0;
  EACH_BOX_COLUMN key =
      with_gap(key, gap_to_box(probe.at[col], low[col * TD_TEAM_SIZE], high[col * TD_TEAM_SIZE], periods, col));
#if ROTATED_COLS
  const real near = fma(key, (real)NEAR_SHRINK, -probe.near_allowance);
  key = fmax(fmax(near, fma(key, (real)FAR_SHRINK, -probe.far_allowance)), (real)0);
#endif
  return key;
}

TD_FUNCTION real key_of_point(Query query, TD_GLOBAL const real* leaves, u32 leaf, int lane, int cols,
                              TD_GLOBAL const real* periods) {
  TD_GLOBAL const real* point = leaves + lane + (u64)leaf * (u32)(COLS * TD_TEAM_SIZE);
  real key = 0;
  EACH_COLUMN key = with_gap(key, gap_to_point(query[col], point[col * TD_TEAM_SIZE], periods, col));
  return key;
}

TD_FUNCTION void offer_leaf(Team team, Best* best, real key, TD_GLOBAL const u32* point_rows, u32 leaf) {
  if (team_any(team, key <= best->worst)) offer(team, best, key, point_rows[leaf * TD_TEAM_SIZE + team.lane]);
}

TD_FUNCTION u32 take_highest_bit(u32* bits) {
  const u32 place = 31 - clz(*bits);
  *bits ^= 1u << place;
  return place;
}

// Offers the points of a node's leaves, two leaves at a time and in no order. Each lane has one leaf's `min_key`.
TD_FUNCTION void offer_leaves(Team team, Best* best, real min_key, Query query, TD_GLOBAL const real* leaves,
                              TD_GLOBAL const u32* point_rows, u32 first, int cols, TD_GLOBAL const real* periods) {
  u32 near = team_ballot(team, min_key <= best->worst);
  while (near != 0) {
    const u32 leaf = first + take_highest_bit(&near);
    const real key = key_of_point(query, leaves, leaf, team.lane, cols, periods);
    u32 second_leaf = leaf;
    real second_key = REAL_INFINITY;
    if (near != 0) {
      second_leaf = first + take_highest_bit(&near);
      second_key = key_of_point(query, leaves, second_leaf, team.lane, cols, periods);
    }
    if (!team_any(team, fmin(key, second_key) <= best->worst)) continue;
    offer_leaf(team, best, key, point_rows, leaf);
    offer_leaf(team, best, second_key, point_rows, second_leaf);
    near &= team_ballot(team, min_key <= best->worst);
  }
}

// Lists the lanes' points that are within the limit, and returns the next place. A pass with k = 0 only counts.
TD_FUNCTION i64 list_within(Team team, const Best* best, Pass pass, i64 place, real key, u32 row) {
  const bool is_within = key <= best->worst && row != best->own_row;
  const u32 votes = team_ballot(team, is_within);
  if (is_within && pass.k > 0) {
    const i64 own_place = place + popcount(votes & ((1u << team.lane) - 1));
    pass.indices[own_place] = row;
    pass.keys[own_place] = key;
  }
  return place + popcount(votes);
}

// A tree that is not split has no `first_leaf` and no `order`. It comes here only for WITHIN.
TD_KERNEL(TEAM_GROUP_SIZE)
void walk(TD_GLOBAL const real* TD_RESTRICT leaves, TD_GLOBAL const u32* TD_RESTRICT point_rows, u32 leaf_count,
          TD_GLOBAL const real* TD_RESTRICT bounds, TD_GLOBAL const u32* TD_RESTRICT lowest_rows, u32 first_leaf,
          int cols, TD_GLOBAL const real* TD_RESTRICT periods, TD_GLOBAL const real* TD_RESTRICT queries,
          TD_GLOBAL const real* TD_RESTRICT rotated_queries, TD_GLOBAL const u32* TD_RESTRICT order, i64 query_count,
          TD_GLOBAL i64* offsets, TD_GLOBAL i64* indices, TD_GLOBAL real* keys, i64 k, i64 first_rank, int count,
          real limit, TD_GLOBAL const real* limits, i64 first_own_row, TD_GLOBAL const int* numbers, int has) {
  TD_TEAM(team, TEAM_GROUP_SIZE);
  DECLARE_PASS(pass);
  if (is_spare_team(team_id() >= query_count)) return;
  const bool is_split = !WITHIN || first_leaf > 0;
  const i64 number = is_split ? order[team_id()] : team_id();
#if FIXED_COLS
  real query[COLS];
  EACH_COLUMN query[col] = queries[number * COLS + col];
#else
  Query query = queries + number * COLS;
#endif
#if ROTATED_COLS
  real rotated[BOX_COLS], squares = 0;
  EACH_BOX_COLUMN rotated[col] = rotated_queries[number * BOX_COLS + col];
  EACH_BOX_COLUMN squares = fma(rotated[col], rotated[col], squares);
  const Probe probe = {rotated, fma((real)NEAR_MARGIN, squares, (real)NEAR_FLOOR),
                       fma((real)FAR_MARGIN, squares, (real)FAR_FLOOR)};
#else
  const Probe probe = {query, 0, 0};
#endif
  Best best;
  start_best(team, &best, pass, number);
  i64 place = WITHIN && k > 0 ? offsets[number] : 0;

  // The least key of this lane's box in the current node, then in each ancestor; infinite once that box is done.
  // The stack shifts, since registers cannot be indexed.
  real min_keys[LEVELS] = {0};
  u32 node = 0, next_leaf = 0;
  bool is_settled = false;
  if (is_split) min_keys[0] = min_key_of_box(probe, bounds, node, team.lane, cols, periods);
  while (is_split || next_leaf < leaf_count) {
    u32 child = next_leaf++;
    if (is_split) {
      int lane;
      const real nearest = team_min(team, min_keys[0], &lane);
      if (nearest > best.worst) {
        if (node == 0) break;
        node = (node - 1) / TD_TEAM_SIZE;
        TD_UNROLL
        for (int level = 0; level + 1 < LEVELS; ++level) min_keys[level] = min_keys[level + 1];
        continue;
      }
      if (team.lane == lane) min_keys[0] = REAL_INFINITY;
      child = node * TD_TEAM_SIZE + 1 + lane;
      // At the worst key, only a lower row can get in. Without this, duplicates would make the walk visit them all.
      if (!WITHIN && nearest == best.worst && lowest_rows[child - 1] > worst_row(team, &best)) continue;
    }

    if (child >= first_leaf) {
      const u32 leaf = child - first_leaf;
      const real key = key_of_point(query, leaves, leaf, team.lane, cols, periods);
      if (!team_any(team, key <= best.worst)) continue;
#if WITHIN
      place = list_within(team, &best, pass, place, key, point_rows[leaf * TD_TEAM_SIZE + team.lane]);
#else
      offer(team, &best, key, point_rows[leaf * TD_TEAM_SIZE + team.lane]);
#endif
    } else {
      const real min_key = min_key_of_box(probe, bounds, child, team.lane, cols, periods);
      const u32 first_below = child * TD_TEAM_SIZE + 1;
      if (DROPS_ORDER && first_below >= first_leaf && is_settled) {
        offer_leaves(team, &best, min_key, query, leaves, point_rows, first_below - first_leaf, cols, periods);
        continue;
      }
      is_settled |= first_below >= first_leaf;
      node = child;
      TD_UNROLL
      for (int level = LEVELS - 1; level > 0; --level) min_keys[level] = min_keys[level - 1];
      min_keys[0] = min_key;
    }
  }
  if (!WITHIN) store_best(team, &best, pass, number);
  if (WITHIN && k == 0 && team.lane == 0) offsets[number] = place;
}
